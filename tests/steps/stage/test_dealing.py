import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe.core.dataset import Fit
from headframe.core.profiles import Profile
from headframe.core.splits import FOLD, Piece, Splits
from headframe.infra import mapreduce
from headframe.ingest import files
from headframe.steps.stage import chunks, scan
from headframe.steps.stage.split_count import default_splits
from tests.steps.stage.staged import staged

SORTED = pa.table({"x": np.arange(5_000), "y": np.arange(5_000) // 2_500})


def deal(sizes, count, alike):
    firsts = np.cumsum([0, *sizes]).tolist()
    return Splits([[Piece(str(index), firsts[index], 0, rows) for index, rows in enumerate(sizes)]], count, alike)


@given(st.lists(st.integers(1, 300), min_size=1, max_size=20), st.integers(1, 150), st.booleans())
def test_every_row_goes_to_one_of_equal_splits(sizes, count, shuffle):
    splits = deal(sizes, min(count, sum(sizes)), shuffle)
    rows = [
        piece.first_row + piece.start + row for split in splits for piece in split.pieces for row in range(piece.rows)
    ]
    assert (sorted(rows) if shuffle else rows) == list(range(sum(sizes)))
    assert max(split.rows for split in splits) - 1 <= min(split.rows for split in splits) > 0


def test_with_very_many_splits_each_still_spans_the_source():
    for split in deal([32_000] * 400, 200, alike=True):
        assert len(split.pieces) <= 65
        assert np.mean([piece.first_row < 200 * 32_000 for piece in split.pieces]) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(("rows", "expected"), [(150, 1), (50_000, 2), (10**6, 8), (5 * 10**7, 32), (10**9, 500)])
def test_the_default_count_follows_the_size(rows, expected):
    assert default_splits(dict.fromkeys("abcdefghij", Profile(rows))) == expected


@pytest.mark.usefixtures("small_chunks")
def test_splits_of_a_sorted_file_are_alike_and_mixed(tmp_path):
    for split in staged(tmp_path, SORTED, splits=8).splits:
        classes = np.array(split["y"].to_pylist(), int)
        assert len(classes) == 625
        assert classes.mean() == pytest.approx(0.5, abs=0.05)
        assert 0.2 < classes[:312].mean() < 0.8


@pytest.mark.usefixtures("small_chunks")
def test_without_shuffle_splits_are_blocks_in_file_order(tmp_path):
    splits = staged(tmp_path, SORTED, splits=5, shuffle=False).splits
    assert [split["x"].to_pylist() for split in splits] == np.arange(5_000).reshape(5, -1).tolist()


def test_no_split_is_empty(tmp_path):
    outcome = staged(tmp_path, SORTED.slice(0, 3), splits=8)
    assert [len(split) for split in outcome.splits] == [1, 1, 1]
    assert "3 rows cannot fill 8 splits" in outcome.run.step.notes[0]


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("shuffle", [True, False])
def test_profiles_are_exact_and_the_sample_is_uniform(tmp_path, shuffle):
    index = np.arange(30_000)
    table = pa.table({"x": np.where(index % 10, index, np.nan), "y": np.where(index < 100, "first", "rest")})
    record = staged(tmp_path, table, shuffle=shuffle).staged
    assert record.profiles == {
        "x": Profile(30_000, 3_000, 1, 29_999, pytest.approx(15_000), pytest.approx(27_000 * np.nanvar(table["x"]))),
        "y": Profile(30_000, 0, categories={"first": 100, "rest": 29_900}),
    }
    assert len(record.sample) == 20_000
    assert np.nanmean(record.sample["x"].to_numpy() % 700) == pytest.approx(350, abs=5)
    assert np.nanmedian(record.sample["x"].to_numpy()) == pytest.approx(15_000, abs=100)


def test_a_stretch_has_a_place_and_a_slice_of_every_file_has_none():
    assert [split.place.file for split in deal([100] * 40, 10, alike=False)] == [str(4 * n) for n in range(10)]
    assert not any(split.place for split in deal([100] * 40, 10, alike=True))


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("reducers", [False, True])
@pytest.mark.parametrize("evaluate", [{"holdout": 0.3}, {"folds": 3}])
def test_a_fit_is_profiled_on_its_training_rows_alone(tmp_path, monkeypatch, evaluate, reducers):
    monkeypatch.setattr(files, "SMALLEST_PART", 4000)
    for module in (mapreduce, scan, chunks):
        monkeypatch.setattr(module, "MAX_REDUCERS", 2 if reducers else 1000)
    x = np.random.default_rng(0).normal(size=3000)
    text = "x,y\n" + "".join(f"{value},{'ab'[int(value > 1)]}\n" for value in x)
    outcome = staged(tmp_path, text, evaluate=evaluate)
    assert outcome.values["x"] == x.tolist()
    assert {bool(job["shuffle_bytes"]) for job in outcome.run.step.jobs} == {reducers}
    known = x[outcome.rows[FOLD].to_numpy() != 0]
    found = outcome.run.dataset.profiles(Fit(0))
    assert (found["x"].rows, found["x"].ends) == (len(known), [known.min(), known.max()])
    assert (found["x"].mean, found["x"].std) == pytest.approx((known.mean(), known.std()))
    assert found["y"].categories == {"a": (known <= 1).sum(), "b": (known > 1).sum()}

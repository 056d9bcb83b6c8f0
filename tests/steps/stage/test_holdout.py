from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe import HeadframeError
from headframe.core.splits import FOLD
from headframe.steps.stage.holdout import stratified_folds
from tests.steps.stage.staged import staged


def table_of(rows):
    index = np.arange(rows)
    return pa.table({"a": index, "b": index % 7, "word": np.array(["p", "q", "r"])[index % 3], "y": index % 2})


def held_out(outcome):
    return {row["a"] for row in outcome.rows.to_pylist() if row[FOLD] == 0}


def test_a_row_keeps_its_side_however_the_data_changes(tmp_path):
    before = held_out(staged(tmp_path, table_of(2_000)))
    assert 340 < len(before) < 460
    grown = table_of(3_000).take(np.random.default_rng(0).permutation(3_000)).to_pylist()
    # Other rows, row order, column order, format, spelling, splits and labels.
    text = "word,b,a,y\n" + "".join(f"{row['word']}, {row['b']}.0,{row['a']},{1 - row['y']}\n" for row in grown)
    assert {a for a in held_out(staged(tmp_path, text, splits=5)) if a < 2_000} == before


def test_the_seed_chooses_the_rows_and_a_larger_share_only_adds(tmp_path):
    usual = held_out(staged(tmp_path, table_of(1_000)))
    assert usual < held_out(staged(tmp_path, table_of(1_000), evaluate={"holdout": 0.3}))
    assert len(usual & held_out(staged(tmp_path, table_of(1_000), seed=1))) < len(usual) / 2
    assert not held_out(staged(tmp_path, table_of(1_000), evaluate={"holdout": 0}))


@pytest.mark.parametrize(("kinds", "share"), [(2, 0.2), (8, 0.05), (45, 0.5)])
def test_each_of_a_few_distinct_rows_is_held_out_fairly(tmp_path, kinds, share):
    values = np.arange(9_000) % kinds
    tested = staged(tmp_path, pa.table({"x": values, "y": values % 2}), evaluate={"holdout": share}).rows[FOLD]
    assert all(
        (tested.to_numpy()[values == kind] == 0).mean() == pytest.approx(share, abs=0.02) for kind in range(kinds)
    )


@given(st.lists(st.integers(0, 4), min_size=1, max_size=200), st.integers(2, 10))
def test_folds_share_every_class_evenly(classes, count):
    folds = stratified_folds(np.arange(len(classes)), np.array(classes), count)
    for rows in [folds, *(folds[np.equal(classes, label)] for label in set(classes))]:
        assert np.ptp(np.bincount(rows, minlength=count)) <= 1


def test_staged_folds_are_stratified_even_with_a_class_of_one_row(tmp_path):
    table = pa.table({"x": range(151), "y": ["a"] * 100 + ["b"] * 50 + ["rare"]})
    rows = staged(tmp_path, table, evaluate={"folds": 10}).rows.to_pylist()
    assert Counter(Counter((row["y"], row[FOLD]) for row in rows).values()) == {10: 10, 5: 10, 1: 1}


def test_a_test_file_is_fold_0_and_teaches_nothing(tmp_path):
    (tmp_path / "test.csv").write_text("Y,word,b,a\n1,new,99,5\n")
    outcome = staged(tmp_path, table_of(10), evaluate={"test": str(tmp_path / "test.csv")}, splits=2)
    assert outcome.rows[FOLD].to_pylist() == [-1] * 10 + [0]
    assert outcome.values["word"][-1] == "new"
    assert (outcome.staged.profiles["b"].high, outcome.staged.test_profiles["b"].high) == (6, 99)
    assert len(outcome.staged.sample) == 10


@pytest.mark.parametrize(
    ("name", "message"),
    [("test.csv", "evaluate.test needs the column 'y'"), ("data", "in both source.path and evaluate.test")],
)
def test_a_wrong_test_file_is_refused(tmp_path, name, message):
    (tmp_path / "test.csv").write_text("a,b,word\n1,2,p\n")
    with pytest.raises(HeadframeError, match=message):
        staged(tmp_path, table_of(10), evaluate={"test": str(tmp_path / name)})

import shutil
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe.registry import Version
from headframe.schemas.errors import HeadframeError
from headframe.steps.validate.drift import repeats, stability_index
from headframe.steps.validate.step import validate
from tests.steps.validate.judging import failures_of, staged_run
from tests.support import published, train


def day(seed, rows=1000, **changed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    columns = {"x": x, "year": rng.integers(2000, 2020, rows), "plan": rng.choice(["a", "b", "c"], rows)}
    return pa.table({**columns, "y": x + rng.normal(size=rows), **changed})


def retrain(folder, table, **settings):
    return train(folder, "curve", table, source={"target": "y"}, **settings)


@pytest.fixture(scope="module")
def first_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("champion")
    retrain(folder, day(0))
    return folder / "store"


@pytest.fixture
def folder(tmp_path, first_store):
    """Its store has a champion trained on `day(0)`."""
    shutil.copytree(first_store, tmp_path / "store")
    return tmp_path


def changes(folder, table, **settings):
    return failures_of(staged_run(folder, table, "curve", **settings), "champion")


def test_another_day_like_the_first_raises_nothing(folder):
    assert changes(folder, day(1, 1100)) == {}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (day(1, 500), {("rows_lost", None): "stop"}),
        (day(1, 900), {("rows_lost", None): "warn"}),
        (pa.concat_tables([day(0), day(0)]), {("rows_gained", None): "warn"}),
        (day(1, x=pa.array(day(1)["x"].to_numpy(), mask=np.arange(1000) < 100)), {("missing_gained", "x"): "warn"}),
        (day(1, x=pa.array(day(1)["x"].to_numpy(), mask=np.arange(1000) < 500)), {("missing_gained", "x"): "stop"}),
        (day(1, x=pa.nulls(1000, pa.float64())), {("missing_gained", "x"): "stop", ("columns_changed", "x"): "warn"}),
        (day(1, plan=[*day(1)["plan"][20:].to_pylist(), *"d" * 20]), {("new_categories", "plan"): "warn"}),
        (day(1, plan=["a"] * 900 + ["b", "c"] * 50), {("shift", "plan"): "warn"}),
        (day(1, year=day(1)["year"].to_numpy() + 5), {("shift", "year"): "warn"}),
        (day(1, year=["old", "new"] * 500), {("columns_changed", "year"): "warn"}),
        (
            day(1).rename_columns({"year": "born"}),
            {("columns_changed", "year"): "warn", ("columns_changed", "born"): "warn"},
        ),
    ],
)
def test_each_kind_of_change_is_found_in_its_column(folder, table, expected):
    assert changes(folder, table) == expected


def test_a_half_delivered_file_stops_until_it_is_accepted(folder):
    with pytest.raises(
        HeadframeError, match=r"(?s)500 rows, where the champion's had 1,000 \(-50%\).*drift.accept=true"
    ):
        retrain(folder, day(1, 500))
    assert len(list((folder / "store/job/versions").iterdir())) == 1

    accepted = retrain(folder, day(1, 500), drift={"accept": True}, promote={"mode": "always"})
    [lost] = [row for row in published(accepted, "validation").to_pylist() if not row["success"]]
    assert (lost["rule"], lost["severity"], lost["observed"]) == ("rows_lost", "warn", 0.5)
    assert changes(folder, day(2, 500)) == {}


def test_accepting_drift_does_not_waive_expectations(folder):
    with pytest.raises(HeadframeError, match="failed 1 check"):
        retrain(folder, day(1, 500), drift={"accept": True}, expect=[{"expect_table_row_count_to_equal": {"value": 1}}])


def test_a_backfill_of_smaller_data_only_warns(folder):
    assert changes(folder, day(1, 300), when=datetime(2020, 1, 1, tzinfo=UTC)) == {("rows_lost", None): "warn"}


def test_thresholds_are_the_job_files(folder):
    drift = {"rows_lost": {"stop": None}, "shift": {"stop": 0.5}}
    table = day(1, 500, year=np.full(500, 1990))
    assert changes(folder, table, drift=drift) == {("rows_lost", None): "warn", ("shift", "year"): "stop"}


def test_a_lost_column_reaches_the_gate(folder):
    result = retrain(folder, day(1).drop_columns("year"))
    assert not result.promoted
    assert "cannot score the new data" in result.reason
    assert {row["column"]: row["change"] for row in published(result, "drift").to_pylist()}["year"] == "removed"


def test_a_damaged_profile_is_noted_and_stops_nothing(folder):
    [file] = folder.glob("store/job/versions/*/profile/*.parquet")
    file.write_bytes(b"not parquet")
    run = staged_run(folder, day(1), "curve")
    validate(run)
    assert "not compared with the champion's" in run.step.notes[0] and "is damaged" in run.step.notes[0]


def test_a_stop_that_lasts_for_three_runs_on_fresh_data_is_accepted(folder):
    def severity(seed, **changed):
        return changes(folder, day(seed, 500, **changed))["rows_lost", None]

    assert [severity(seed) for seed in (1, 1, 1, 2, 1, 3)] == ["stop"] * 5 + ["warn"]
    # Another fault on top is new, and stops the run.
    assert severity(4, x=pa.nulls(500, pa.float64())) == "stop"


def test_baskets_are_compared_by_their_items(tmp_path):
    (tmp_path / "old.csv").write_text("tea,jam\ntea\n" * 50)
    (tmp_path / "new.csv").write_text("tea,jam\ncocoa\n" * 50)
    train(tmp_path, "apriori", tmp_path / "old.csv", params={"min_support": 0.5})
    run = staged_run(tmp_path, tmp_path / "new.csv", "apriori")
    validate(run)
    [row] = Version(run.version, run.draft).table("drift").to_pylist()
    assert (row["new_categories"], row["new_share"]) == (["cocoa"], pytest.approx(1 / 3))


def test_the_index_is_the_textbook_one_on_large_counts():
    p, q = np.array([0.5, 0.3, 0.2]), np.array([0.3, 0.3, 0.4])
    assert stability_index(1e8 * p, 1e9 * q) == pytest.approx(0.2 * np.log(5 / 3) + 0.2 * np.log(2))


@given(st.integers(0, 2**32), st.integers(300, 5000))
def test_chance_alone_does_not_reach_the_default_warning(seed, rows):
    before, now = np.random.default_rng(seed).multinomial(rows, [0.1] * 10, size=2)
    assert 0 <= stability_index(before, now) < 0.2


def test_rows_delivered_twice_are_told_from_twice_as_many_rows():
    def profile(rows, yes, high):
        target = {"column": "y", "rows": rows, "missing": 0, "categories": ["yes", "no"], "counts": [yes, rows - yes]}
        return [{"column": "x", "rows": rows, "missing": 0, "low": 0.5, "high": high}, target]

    assert repeats(profile(200, 14, 9.5), profile(100, 7, 9.5))
    assert not repeats(profile(200, 14, 9.5), profile(100, 7, 9.25))
    assert not repeats(profile(200, 14, 9.5), profile(100, 8, 9.5))

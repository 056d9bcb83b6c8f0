from datetime import UTC, datetime, timedelta

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headframe
from headframe import HeadframeError
from headframe.jobs import load_job
from headframe.steps.score.scheduled import score_scheduled

NOW = datetime.now(UTC)


@pytest.fixture
def score(tmp_path, store):
    rows = pa.table({"x": range(60), "Score_Date": ["theirs"] * 60, "y": [2.0 * x + x % 3 for x in range(60)]})
    pq.write_table(rows, tmp_path / "rows.parquet")
    job = {"name": "line", "algorithm": "curve", "params": {"family": "linear"}}
    job["source"] = {"path": str(tmp_path / "rows.parquet"), "target": "y", "features": "x"}
    headframe.run(job, store=store)

    def scored(days_ago, key="a", accept=False, **scoring):
        settings, moment = load_job(job | {"score": scoring}), NOW - timedelta(days_ago)
        return score_scheduled(settings, moment, key, store=store, engine="local", accept=accept)

    return scored


def days_ago(folder):
    query = "SELECT score_date, count(*) FROM read_parquet(?) GROUP BY ALL"
    return {
        (NOW.date() - day).days: rows for day, rows in duckdb.execute(query, [f"{folder}/*/*/*.parquet"]).fetchall()
    }


def test_runs_make_one_table_by_date_and_a_retry_replaces_its_own(score, store):
    for back, key in [(400, "a"), (0, "b"), (0, "c"), (0, "c")]:
        scored = score(back, key)
    assert days_ago(store / "line/scores") == {400: 60, 0: 120}
    rows = pq.read_table(scored.path)
    assert rows["input_Score_Date"].unique().to_pylist() == ["theirs"]
    [scored_at] = rows["scored_at"].unique().to_pylist()
    assert NOW < scored_at < datetime.now(UTC)


def test_retention_removes_only_this_jobs_old_scores(score, tmp_path):
    output = tmp_path / "shared"
    for back in (9, 8, 7):
        score(back, output=str(output))
    theirs = output / f"score_date={NOW - timedelta(9):%Y-%m-%d}" / "score_run=other-20200101T000000-a"
    theirs.mkdir()
    (theirs / "_HEADFRAME_SCORES").touch()
    score(0, output=str(output), keep_days=7)
    assert days_ago(output) == {7: 60, 0: 60}
    assert theirs.exists() and len(list(output.iterdir())) == 3


@pytest.mark.parametrize("back", [100, -365])
def test_a_date_far_from_today_removes_no_recent_scores(score, store, back):
    score(1)
    score(back, keep_days=7)
    assert days_ago(store / "line/scores") == {1: 60, back: 60}


def test_drift_stops_it_until_it_is_accepted(score, tmp_path):
    pq.write_table(pa.table({"x": pa.nulls(50, pa.float64()), "id": range(50)}), new := tmp_path / "new.parquet")
    with pytest.raises(HeadframeError, match="'x' is missing"):
        score(0, path=str(new))
    assert score(0, accept=True, path=str(new)).rows == 50

"""`runs/` and `current/`, as a dashboard reads them."""

import shutil
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headframe
from headframe import HeadframeError
from headframe.infra.storage import locate
from headframe.mr_tasks.curve import phases
from headframe.registry import Registry
from tests.registry.drivers import assert_current_is_the_champions, line_job, registry_in
from tests.registry.small_store import KEPT, jobs


def runs(home):
    return pq.read_table(home / "runs").to_pylist()


def test_a_reader_meets_only_whole_tables_while_the_champion_changes(tmp_path, store):
    versions = [headframe.run(line_job(tmp_path), store=store).version for _ in range(2)]
    rows = len(pq.read_table(store / "job/current/metrics"))
    flipping = threading.Thread(target=lambda: [registry_in(store).promote(name) for name in versions * 10])
    flipping.start()
    seen = set()
    while flipping.is_alive():
        [file] = (store / "job/current/metrics").glob("*.parquet")
        table = pq.read_table(pa.BufferReader(file.read_bytes()))
        assert len(table) == rows and len(table["version"].unique()) == 1
        seen.add(table["version"][0].as_py())
    assert seen == set(versions)


def test_a_champion_of_another_algorithm_takes_its_own_tables(tmp_path, store):
    pq.write_table(pa.table({"x": range(200), "y": [int(x > 90) for x in range(200)]}), tmp_path / "line.parquet")
    for algorithm in ("curve", "chi"):
        version = headframe.run(line_job(tmp_path, algorithm=algorithm), store=store, promote=False).version
        headframe.promote("job", version, store=store)
        assert_current_is_the_champions(store)
    assert not (store / "job/current/coefficients").exists()
    headframe.rollback("job", store=store)
    assert_current_is_the_champions(store)


def test_runs_that_end_early_are_rows_and_do_not_disturb_the_gate(tmp_path, store, monkeypatch):
    job = line_job(tmp_path, keep=1)
    first = headframe.run(job, store=store)
    with pytest.raises(HeadframeError):
        headframe.run(job, store=store, overrides={"source.path": str(tmp_path / "absent.csv")})
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(phases, "fit", lambda run: bytearray(1 << 60))
        headframe.run(job, store=store)
    with pytest.raises(HeadframeError):
        expect = [{"type": "expect_table_row_count_to_be_between", "min_value": 1000}]
        headframe.run(job | {"expect": expect}, store=store)
    last = headframe.run(job, store=store)

    found = runs(store / "job")
    assert [row["outcome"] for row in found] == ["promoted", "stopped", "failed", "stopped", "promoted"]
    assert found[1]["reason"].startswith("stage: No file or folder matches")
    assert found[2]["reason"] == "fit: MemoryError()"
    assert [row["source_rows"] for row in found] == [200, None, None, 200, 200]
    assert [row["unreplaced"] for row in found] == [0, 0, 0, 1, 0]
    assert [row["value"] for row in found] == [first.metrics["rmse"], None, None, None, last.metrics["rmse"]]


@pytest.mark.parametrize("release", sorted(file.name for file in KEPT.iterdir()))
def test_an_earlier_releases_store_gains_both_even_from_a_run_that_stops(release, store, tmp_path):
    shutil.unpack_archive(KEPT / release, tmp_path)
    earlier = sorted(path.name for path in (store / "pumps/versions").iterdir())
    job = jobs(tmp_path)[-2]
    for _ in range(2):
        with pytest.raises(HeadframeError, match="No file"):
            headframe.run(job, store=store, overrides={"source.path": "absent.csv"})

    found = runs(store / "pumps")
    assert [row["outcome"] for row in found] == ["promoted", "promoted", "refused", "stopped", "stopped"]
    assert [row["version"] for row in found[:3]] == earlier
    assert found[2]["value"] > found[0]["value"] > found[1]["value"] > 0
    assert set(pq.read_table(store / "pumps/current/coefficients")["version"].to_pylist()) == {earlier[1]}


def test_a_past_run_without_test_rows_has_the_gates_figure(store, tmp_path):
    shutil.unpack_archive(KEPT / "format-2.zip", tmp_path)
    Registry(locate(store / "apriori")).catch_up()

    [row] = runs(store / "apriori")
    assert (row["metric"], row["value"], row["baseline"]) == ("hit_rate", 1.0, None)

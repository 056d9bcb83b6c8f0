import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from headframe import HeadframeError
from headframe.infra.local_engine import LocalEngine
from headframe.infra.storage import locate
from headframe.steps.stage import stage
from tests.steps.stage.staged import new_run, staged
from tests.support import ALL_ON_CLUSTER


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{row},{row % 2}\n" for row in range(100)))
    return tmp_path / "a.csv"


def entries(folder):
    return sorted(path.name for path in (folder / "store" / "job" / "_staged").iterdir())


def test_unchanged_input_is_not_staged_again(tmp_path, file):
    first, second = staged(tmp_path, file), staged(tmp_path, file, splits=4)
    assert (first.staged.reused, second.staged.reused) == (False, True)
    assert second.run.step.jobs == []
    assert len(second.splits) == 4
    assert second.rows == first.rows
    assert not staged(tmp_path, file, seed=1).staged.reused


def test_a_change_is_seen_though_size_and_modification_time_are_kept(tmp_path, file):
    staged(tmp_path, file)
    before = file.stat()
    file.write_text(file.read_text().replace("99", "77"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert staged(tmp_path, file).values["x"][-1] == 77


def test_old_entries_go_once_no_run_needs_them(tmp_path, file):
    old, new = staged(tmp_path, file), staged(tmp_path, file, seed=1)
    assert entries(tmp_path) == sorted([old.staged.key, new.staged.key])
    old.run.work.delete()
    staged(tmp_path, file, seed=1)
    assert entries(tmp_path) == [new.staged.key]


@pytest.mark.parametrize(("name", "content"), [("_record", b"\x93damaged"), ("*.arrow", b"cut"), ("*.arrow", None)])
def test_a_damaged_entry_is_staged_afresh(tmp_path, file, name, content):
    first = staged(tmp_path, file)
    [victim] = (tmp_path / "store").glob(f"job/_staged/*/{name}")
    victim.unlink()
    if content:
        victim.write_bytes(content)
    assert staged(tmp_path, file).rows == first.rows


def test_runs_at_the_same_time_all_get_their_rows(tmp_path, file):
    with ThreadPoolExecutor(6) as pool:
        outcomes = list(pool.map(lambda index: staged(tmp_path, file, seed=index % 2), range(6)))
    assert all(outcome.values["x"] == list(range(100)) for outcome in outcomes)
    assert len(entries(tmp_path)) == 2


@pytest.mark.parametrize("change", ["grow", "vanish"])
def test_a_source_that_changes_while_it_is_read_is_refused(tmp_path, file, change):
    class Meddling(LocalEngine):
        def run(self, *arguments):
            file.write_text(file.read_text() + "100,0\n") if change == "grow" else file.unlink()
            return super().run(*arguments)

    with pytest.raises(HeadframeError, match=r"a\.csv changed while it was being read"):
        stage(replace(new_run(tmp_path, file), engine=Meddling()))
    assert not (tmp_path / "store" / "job" / "_staged").exists()


@pytest.mark.hadoop
def test_data_on_hdfs_is_converted_by_cluster_jobs_to_the_same_rows(tmp_path, hadoop_store):
    rows = (f'{row}.25,"word\n{row % 5}",{row % 2}\n' for row in range(400_000))
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.csv").write_text("x,w,y\n" + "".join(rows) + "oops,a,1\n")
    (tmp_path / "in" / "b.jsonl").write_text('{"x": 1, "w": "z", "y": 0}\n')
    remote = locate(hadoop_store) / "input data"
    for path in (tmp_path / "in").iterdir():
        (remote / path.name).write_bytes(path.read_bytes())
    local = staged(tmp_path, tmp_path / "in", source={"max_rejected": 1})
    source = {"path": f"{remote}/*", "max_rejected": 1}
    cluster = staged(
        tmp_path, tmp_path / "in", source=source, store=hadoop_store, engine="hadoop", hadoop=ALL_ON_CLUSTER
    )
    assert [job["id"].startswith("application_") for job in cluster.run.step.jobs] == [True, True]
    assert cluster.splits == local.splits
    assert "line 800,002" in cluster.run.step.notes[0]
    driver = staged(tmp_path, tmp_path / "in", source=source, store=f"{hadoop_store}/again", engine="hadoop")
    assert [job["id"] for job in driver.run.step.jobs] == [None, None] and driver.splits == local.splits

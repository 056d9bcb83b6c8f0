"""Faults on a cluster of two DataNodes and two NodeManagers."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from unittest.mock import patch

import numpy as np
import psutil
import pyarrow as pa
import pytest

from headframe.core.splits import Piece, Split
from headframe.infra.cluster.daemon import Daemon
from headframe.infra.hadoop.job_folder import JobFolder
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from tests.hadoop_fixtures import hadoop, locate_with, run_job, temporary_cluster, wait_for
from tests.infra.sample_jobs import Echo, Held
from tests.support import published, train

pytestmark = pytest.mark.hadoop

TASKS = [1, 10]


@pytest.fixture(scope="module")
def two_nodes(tmp_path_factory):
    with temporary_cluster(tmp_path_factory.mktemp("two-nodes"), nodes=2) as cluster:
        yield cluster


@pytest.fixture
def cluster(two_nodes):
    """Whole again, whatever the last test did to it."""
    two_nodes.start()
    return two_nodes


@pytest.fixture
def folder(cluster):
    return locate(cluster.store) / uuid.uuid4().hex


def crash(cluster, name):
    """As if its machine had lost power: containers go with their NodeManager."""
    process = Daemon(cluster.folder, name).process()
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    wait_for(lambda: not Daemon(cluster.folder, name).process())


def attempts(folder):
    return [entry.location.name for entry in (folder / "started").children() if entry.location.name[0] != "."]


@contextmanager
def mid_job(folder, **properties):
    """Yields a running task's process once every task has emitted. The job must then still give the right sum."""
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_job, folder, Held, folder, TASKS, uber=False, properties=properties)
        try:
            wait_for(lambda: (running.done() and running.result()) or len(attempts(folder)) >= len(TASKS))
            yield psutil.Process(int(attempts(folder)[0].partition("-")[2]))
        finally:
            (folder / "go").write_bytes(b"")
        assert running.result().pairs == [("sum", sum(TASKS))]


@pytest.mark.long
def test_a_killed_task_is_retried_and_counted_once(folder):
    with mid_job(folder) as task:
        task.kill()
    assert len(attempts(folder)) == len(TASKS) + 1


def test_safe_mode(cluster, folder):
    hadoop(cluster, "dfsadmin", "-safemode", "enter")
    try:
        with pytest.raises(HeadframeError, match=r"NameNode is in safe mode.*-safemode leave"):
            run_job(folder, Echo, None, [1])
    finally:
        hadoop(cluster, "dfsadmin", "-safemode", "leave")


@pytest.mark.long
def test_a_datanode_dies(cluster, folder):
    with mid_job(folder):
        crash(cluster, "datanode-1")


def test_no_datanode_answers(cluster, folder):
    (folder / "file").write_bytes(b"data")
    for name in ("datanode-1", "datanode-2"):
        crash(cluster, name)
    with pytest.raises(HeadframeError, match=r"DataNode at \S+:\d+ .*not answer"):
        locate_with(folder / "file", timeout=2).read_bytes()


@pytest.mark.long
def test_the_namenode_restarts(cluster, folder):
    with mid_job(folder):
        crash(cluster, "namenode")
        cluster.start()


@pytest.mark.long
@pytest.mark.parametrize("with_master", [False, True])
def test_a_nodemanager_dies(cluster, folder, with_master):
    with mid_job(folder):
        for daemon in cluster.daemons()[-2:]:
            commands = " ".join(" ".join(child.cmdline()) for child in daemon.process().children(recursive=True))
            if ("MRAppMaster" in commands) == with_master:
                assert with_master or "YarnChild" in commands
                crash(cluster, daemon.name)


@pytest.mark.long
def test_a_speculative_attempt_is_counted_once(folder):
    with mid_job(folder, **{"mapreduce.map.speculative": True}) as straggler:
        straggler.suspend()
        (folder / "go").write_bytes(b"")
    assert len(attempts(folder)) == len(TASKS) + 1


@pytest.mark.long
@pytest.mark.parametrize(
    ("victims", "message"),
    [
        (["resourcemanager"], "YARN does not answer|did not answer"),
        (["nodemanager-1", "nodemanager-2"], "no working Node"),
    ],
)
def test_losing_yarn_fails_clearly_and_a_retry_succeeds(cluster, folder, victims, message):
    with pytest.raises(HeadframeError, match=message), mid_job(locate_with(folder, timeout=10)):
        for name in victims:
            crash(cluster, name)
        if "resourcemanager" in victims:
            crash(cluster, "nodemanager-1"), crash(cluster, "nodemanager-2")
    cluster.start()
    assert run_job(folder, Held, folder, TASKS).pairs == [("sum", sum(TASKS))]


@pytest.mark.long
def test_tasks_placed_by_their_data_give_the_same_answer_and_their_input_is_copied(folder):
    files = [folder / "data" / str(number) for number in range(3)]
    for file in files:
        file.write_bytes(b"rows")
    tasks = [Split(0, [Piece(file, 0, 0, 1)]) for file in files] + ["nowhere"]
    client = folder.client
    with patch.object(client, "set_copies", wraps=client.set_copies) as copying:
        assert run_job(folder, Echo, "key", tasks).pairs == [("key", task) for task in tasks]
    assert {call.args[1] for call in copying.call_args_list} == {2}


@pytest.mark.long
def test_a_job_whose_placed_input_dies_with_its_datanode_starts_again(cluster, folder, monkeypatch, caplog):
    def crash_the_holder(job_folder):
        for file in job_folder._single_copies[:1]:
            port = int(file.client.datanode_of(file.path, 0).partition(":")[2])
            crash(cluster, next(daemon.name for daemon in cluster.daemons() if port in daemon.ports()))

    monkeypatch.setattr(JobFolder, "replicate_input", crash_the_holder)
    (folder / "data").write_bytes(b"rows")
    tasks = [Split(index, [Piece(folder / "data", 0, 0, 1)]) for index in range(2)]
    assert run_job(folder, Echo, "key", tasks).pairs == [("key", task) for task in tasks]
    assert "starts again" in caplog.text


@pytest.fixture
def table():
    x, y = np.random.default_rng(0).random((2, 2000))
    return pa.table({"x": x, "y": y, "side": np.where(x > y, "right", "left")})


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_a_run_that_loses_a_node_gives_the_undisturbed_model(cluster, folder, table, tmp_path):
    job = {"source": {"target": "side"}, "splits": 4, "params": {"labels": 3}}
    with ThreadPoolExecutor() as pool:
        running = pool.submit(train, tmp_path, "chi", table, store=folder.uri, engine="hadoop", **job)
        wait_for(lambda: running.done() or Daemon(cluster.folder, "nodemanager-2").process().children())
        crash(cluster, "nodemanager-2"), crash(cluster, "datanode-2")
        disturbed = running.result()
    undisturbed = train(tmp_path, "chi", table, **job)

    assert published(disturbed, "model/rules") == published(undisturbed, "model/rules")
    assert disturbed.metrics == undisturbed.metrics

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from signal import SIGINT, SIGKILL

import numpy as np
import psutil
import pyarrow as pa
import pytest

from headframe.infra import parquet
from headframe.infra.engines import open_engine
from headframe.infra.hadoop import environment
from headframe.infra.hadoop.engine import job_tag
from headframe.infra.local_engine import LocalEngine
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from headframe.schemas.resources import Resources
from tests.hadoop_fixtures import locate_with, run_job, wait_for, yarn_of
from tests.infra.sample_jobs import Divide, Echo, Gather, Held, Hoard, Refuse, Sleep, Variable, Whereabouts
from tests.support import ROOT, published, train

pytestmark = pytest.mark.hadoop

DRIVER = """
import signal, sys
from headframe.infra.storage import locate
from tests.hadoop_fixtures import locate_with
from tests.hadoop_fixtures import run_job
from tests.infra.sample_jobs import Held
signal.signal(signal.SIGINT, signal.default_int_handler)
run_job(sys.argv[1], Held, locate(sys.argv[1]), [1])
"""


@pytest.fixture
def folder(hadoop_store):
    return locate(hadoop_store)


@contextmanager
def held_driver(folder):
    """Another process, whose job has started and will wait. Gives the process and its application."""
    with subprocess.Popen([sys.executable, "-c", DRIVER, folder.uri], cwd=ROOT) as driver:
        try:
            wait_for((folder / "started").children)
            [application] = yarn_of(folder).unfinished(job_tag(folder / "scratch"))
            yield driver, application
        finally:
            driver.kill()


def state_of(folder, application):
    return yarn_of(folder).application(application)["state"]


def test_no_tasks_need_no_job(folder):
    result = run_job(folder, Echo, None, [])
    assert (result.pairs, result.job_id, result.url) == ([], None, None)


def test_map_output_keeps_task_order_under_an_odd_path(folder):
    tasks = [*range(20), "tab\tand\nnewline", bytes(3 << 20)]
    result = run_job(folder / "a b,'{c}' é%+#@$(d)", Echo, "key", tasks)

    assert result.pairs == [("key", task) for task in tasks]
    assert result.url.endswith(result.job_id)
    assert all("_environments" in entry.location.uri for entry in folder.files())


def test_a_shuffle_between_containers_gives_what_the_local_engine_does(folder):
    large = np.random.default_rng(0).bytes(40 << 20)
    tasks = [[(key, (task, key)) for key in (1, "1", (1, "a"), -7)] + [(1, task)] for task in range(12)]
    tasks[3].append(("large", large))
    result = run_job(folder, Gather, None, tasks, reducers=2, uber=False)
    assert dict(result.pairs) == dict(LocalEngine().run(Gather, None, tasks, folder, 2).pairs)


@pytest.mark.long
def test_tasks_inherit_the_choice_of_blas_kernels_and_no_other_variable(folder, monkeypatch):
    given = {"OPENBLAS_CORETYPE": "Nehalem", "OPENBLAS_L2_SIZE": "1 OTHER=2", "OTHER": "3"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    found = dict(run_job(folder, Variable, None, list(given)).pairs)
    assert found == dict.fromkeys(given) | {"OPENBLAS_CORETYPE": "Nehalem"}


def test_a_headframe_error_arrives_as_itself_and_stops_the_job(folder):
    with pytest.raises(HeadframeError) as raised:
        run_job(folder, Refuse, folder / "attempts", ["age"], uber=False, properties={"mapreduce.map.maxattempts": 9})

    assert str(raised.value) == "Column 'age' is empty. Drop it."
    assert len((folder / "attempts").children()) < 3
    assert not yarn_of(folder).unfinished(job_tag(folder / "scratch"))


def test_a_traceback_reaches_the_user(folder):
    with pytest.raises(
        HeadframeError, match=r"(?s)A task of Divide failed.*1 / task.*ZeroDivisionError.*Its logs: http"
    ):
        run_job(folder, Divide, None, [1, 0])


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ({"queue": "no such; queue"}, "YARN refused the queue"),
        ({"memory_mb": 10**7}, "bigger container than YARN allows"),
    ],
)
@pytest.mark.long
def test_yarns_refusals_are_explained(folder, resources, message):
    with pytest.raises(HeadframeError, match=message):
        run_job(folder, Echo, None, [1], **resources)


@pytest.mark.parametrize(("suffix", "message"), [(None, "needs a store on HDFS"), ("${user.name}", "for a variable")])
def test_unusable_stores(folder, tmp_path, suffix, message):
    with pytest.raises(HeadframeError, match=message):
        open_engine("hadoop", folder / suffix if suffix else locate(tmp_path), Resources())


def test_cancel_kills_the_application(folder):
    engine, submitted = open_engine("hadoop", folder, Resources()), []
    engine.on_submit = lambda application, url: submitted.append(application)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(engine.run, Held, folder, [1], folder / "scratch", 1)
        wait_for(lambda: submitted)
        engine.cancel()
        assert state_of(folder, submitted[0]) == "KILLED"
        with pytest.raises(HeadframeError, match="The run was cancelled"):
            running.result()


@pytest.mark.parametrize("signal", [SIGINT, SIGKILL], ids=["ctrl-c", "kill"])
@pytest.mark.long
def test_the_application_does_not_outlive_its_driver(folder, signal):
    with held_driver(folder) as (driver, application):
        driver.send_signal(signal)
        driver.wait()
        wait_for(lambda: state_of(folder, application) == "KILLED", seconds=0 if signal == SIGINT else 60)


@pytest.mark.long
def test_a_retry_first_kills_what_a_lost_machine_left_running(folder):
    with held_driver(folder) as (driver, application):
        for process in [*psutil.Process(driver.pid).children(), driver]:
            process.send_signal(SIGKILL)
        assert state_of(folder, application) == "RUNNING"

        result = run_job(folder, Echo, "key", [1])

    first, second = map(yarn_of(folder).application, (application, result.job_id))
    assert (first["state"], result.pairs) == ("KILLED", [("key", 1)])
    assert first["finishedTime"] <= second["startedTime"]


@pytest.fixture
def foreign_store(folder, hadoop_cluster, monkeypatch, tmp_path):
    """The cluster as one that we did not start: known by its settings alone, its Python without our libraries."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("HADOOP_HOME", str(hadoop_cluster.folder))
    monkeypatch.setenv("HADOOP_CONF_DIR", str(hadoop_cluster.folder / "conf"))
    monkeypatch.setenv("HEADFRAME_STREAMING_JAR", str(hadoop_cluster.folder / "hadoop-streaming.jar"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    monkeypatch.setenv("HEADFRAME_TASK_PYTHON", str(tmp_path / "bare/bin/python"))
    return locate(f"hdfs://{folder.path}") / "a b"


@pytest.mark.long
def test_the_environment_is_shipped_once_and_a_warm_task_compiles_nothing(foreign_store, monkeypatch):
    # Without Hadoop's native library YARN runs chmod once for each file, so leave out what this job does not import.
    monkeypatch.setattr(environment, "DRIVER_ONLY", {*environment.DRIVER_ONLY, "great-expectations", "scipy"})
    cold = dict(run_job(foreign_store, Whereabouts, None, [0]).pairs)
    archives = (foreign_store / "_environments").children()
    warm = dict(run_job(foreign_store, Whereabouts, None, [0]).pairs)

    assert [Path(file).parents[1].name for file in cold["files"]] == [entry.location.name for entry in archives][::-1]
    assert (foreign_store / "_environments").children() == archives
    assert (cold["compiled"], warm["compiled"], warm["files"]) == (1, 0, cold["files"])


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_a_whole_run_in_the_shipped_environment(foreign_store, tmp_path):
    x = np.random.default_rng(0).random(500)
    source = foreign_store / "data.parquet"
    parquet.write_file(source, pa.table({"x": x, "high": x > 0.5}))
    expect = [{"type": "expect_column_values_to_be_unique", "column": "x"}]
    job = {"source": {"target": "high"}, "expect": expect, "splits": 2, "params": {"labels": 3}}

    shipped = train(tmp_path, "chi", source.uri, store=foreign_store.uri, engine="hadoop", **job)
    assert published(shipped, "model/rules") == published(train(tmp_path, "chi", source.uri, **job), "model/rules")


@pytest.mark.parametrize("python", ["/no/such/python", None])
@pytest.mark.long
def test_a_python_that_cannot_run_tasks(foreign_store, python):
    store = locate_with(foreign_store, preinstalled=True, **({"task_python": python} if python else {}))
    with pytest.raises(HeadframeError, match="could not start the task's Python"):
        run_job(store, Echo, None, [1])


@pytest.mark.long
@pytest.mark.parametrize("uber", [True, False])
def test_a_task_out_of_memory(folder, uber):
    properties = {"mapreduce.map.maxattempts": 1, "mapreduce.am.max-attempts": 1}
    with pytest.raises(HeadframeError, match=r"ran out of memory\. Raise `hadoop: \{memory_mb"):
        run_job(folder, Hoard, None, [2200], memory_mb=512, uber=uber, properties=properties)


@pytest.mark.long
def test_a_silent_task_outlasts_hadoops_timeout(folder):
    properties = {"mapreduce.task.timeout": 20_000, "mapreduce.task.timeout.check-interval-ms": 1000}
    result = run_job(folder, Sleep, None, [45], uber=False, properties=properties | {"mapreduce.map.maxattempts": 1})
    assert result.pairs == [("slept", 45)]

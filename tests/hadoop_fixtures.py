"""Real HDFS and YARN for tests.

The session starts a cluster of its own, unless HEADFRAME_TEST_CLUSTER names the folder of a running one.
"""

import os
import shutil
import subprocess
import time
import uuid
from contextlib import contextmanager

import pytest

from headframe.infra.cluster import Cluster
from headframe.infra.engines import open_engine
from headframe.infra.hadoop.settings import ClusterSettings, settings_for
from headframe.infra.hadoop.yarn import Yarn
from headframe.infra.location import Connection
from headframe.infra.storage import locate
from headframe.schemas.resources import Resources
from tests.support import require


def require_hadoop():
    has_java = shutil.which("java") or os.environ.get("JAVA_HOME")
    require(has_java and (shutil.which("mvn") or os.environ.get("HADOOP_HOME")), "Hadoop needs Java and Maven")


@contextmanager
def temporary_cluster(folder, nodes=1):
    require_hadoop()
    cluster = Cluster(folder)
    try:
        cluster.start(nodes)
        yield cluster
    finally:
        cluster.destroy()


@pytest.fixture(scope="session")
def hadoop_cluster(tmp_path_factory):
    if folder := os.environ.get("HEADFRAME_TEST_CLUSTER"):
        assert Cluster(folder).running(), f"HEADFRAME_TEST_CLUSTER is {folder}, where no cluster is running"
        yield Cluster(folder)
    else:
        with temporary_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
            yield cluster


@pytest.fixture
def hadoop_store(hadoop_cluster):
    """The URI of an empty store."""
    store = f"{hadoop_cluster.store}/test-{uuid.uuid4().hex[:8]}"
    yield store
    locate(store).delete()


def wait_for(condition, seconds=180):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)
    return value


def hadoop(cluster, *arguments):
    """Run the cluster's `hadoop` command, and return what it prints."""
    return subprocess.run(
        [cluster.folder / "bin/hadoop", *arguments], check=True, capture_output=True, text=True
    ).stdout


def locate_with(uri, **settings):
    return locate(str(uri), Connection(ClusterSettings(**settings)))


def yarn_of(store):
    return Yarn(settings_for(str(store), locate(store).connection.settings).resource_managers())


def run_job(store, job, config, tasks, reducers=1, **resources):
    store = locate(store)
    return open_engine("hadoop", store, Resources(**resources)).run(job, config, tasks, store / "scratch", reducers)

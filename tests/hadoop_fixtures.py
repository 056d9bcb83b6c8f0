"""Real HDFS and YARN for tests.

The session starts a cluster of its own, unless HEADFRAME_TEST_CLUSTER names the folder of a running one.
"""

import os
import shutil
import uuid
from contextlib import contextmanager

import pytest

from headframe.infra.cluster import Cluster
from headframe.infra.storage import locate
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

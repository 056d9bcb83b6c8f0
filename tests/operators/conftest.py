"""One `headframe up` serves every test in this folder."""

import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.operators.session import Airflow
from tests.support import ROOT


@pytest.fixture(scope="package")
def airflow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("up")
    (folder / "jobs").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("headframe"), "up", "jobs", "--port", str(port), "--store", "store"]
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("PYTHONPATH", str(ROOT))  # For the tests' own DAG files.
        up = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    try:
        printed = dict(re.split(r"\s+", up.stdout.readline().strip(), maxsplit=1) for _ in range(5))
        yield Airflow(folder, printed, psutil.Process(up.pid))
    finally:
        family = psutil.Process(up.pid).children(recursive=True)
        up.send_signal(signal.SIGTERM)
        up.communicate(timeout=120)
    assert up.returncode == 0
    _, left = psutil.wait_procs(family, timeout=10)
    assert not [process for process in left if process.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture
def cluster_connection(airflow, hadoop_store):
    """The id of a connection to a real cluster."""
    conn_id = hadoop_store.rpartition("/")[2]
    extra = f'{{"store": "{hadoop_store}"}}'
    airflow.call("POST", "connections", connection_id=conn_id, conn_type="generic", password="tr0ub4dor", extra=extra)
    return conn_id

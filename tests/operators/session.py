"""A running Airflow, as a user of its REST API sees it."""

import html
import json
import re
import signal
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np
import psutil
import pyarrow as pa
import pytest
import requests
from pyarrow.csv import write_csv
from requests.adapters import HTTPAdapter, Retry

from headframe.registry import Registry
from headframe.store import job_home
from tests.support import ROOT

NEWEST = Path(sys.executable).with_name("headframe")
MARKUP = "<img src=x onerror=alert(1)>"
THREE_LINES = """
# Airflow DAGs for Headframe's job files.
from headframe.dags import load_dags
globals().update(load_dags("{folder}", conn_id="{conn_id}"))
"""


def wait_for(what, look, seconds=400):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)
    return found


def write_points(path, noise=0.0, rows=600):
    """Two classes on either side of a line, with a share of the labels flipped."""
    random = np.random.default_rng(0)
    x, y = random.random((2, rows))
    above = (y > x) ^ (random.random(rows) < noise)
    write_csv(pa.table({MARKUP: x, "y": y, "side": np.where(above, "above", "below")}), path)


def write_chi_job(file, data, **settings):
    source = {"path": str(data), "target": "side"}
    file.parent.mkdir(exist_ok=True)
    job = {"name": file.stem, "algorithm": "chi", "source": source, "params": {"select": False}, **settings}
    file.write_text(json.dumps(job))
    return file


def write_curve_job(file, data, source=None, **settings):
    """The job with the fewest tasks."""
    source = {"path": str(data), "target": "y", **(source or {})}
    job = {"name": file.stem, "algorithm": "curve", "source": source, "params": {"family": "linear"}, **settings}
    file.write_text(json.dumps(job))
    return file


def write_line(path, seed=0, noise=0.1, rows=400):
    random = np.random.default_rng(seed)
    x = random.random(rows)
    write_csv(pa.table({"x": x, "y": 3 * x + noise * random.normal(size=rows)}), path)


@contextmanager
def running_airflow(folder, headframe=NEWEST):
    """`headframe up`, which must stop cleanly and leave no process behind."""
    (folder / "jobs").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [headframe, "up", "jobs", "--port", str(port), "--store", "store"]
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


class Airflow:
    def __init__(self, folder, printed, process):
        self.jobs, self.store, self.home = folder / "jobs", folder / "store", folder / ".headframe" / "airflow"
        self.url, self.user, self.password = printed["Airflow"], printed["User"], printed["Password"]
        self.process = process
        self.web = requests.Session()
        self.web.trust_env = False
        # Airflow answers 503 when the scheduler has its SQLite database locked.
        retries = Retry(status=8, status_forcelist=[503], allowed_methods=None, backoff_factor=0.2)
        self.web.mount(self.url, HTTPAdapter(max_retries=retries))
        login = self.web.post(f"{self.url}/auth/token", json={"username": self.user, "password": self.password})
        self.web.headers["Authorization"] = f"Bearer {login.json()['access_token']}"

    def request(self, method, path, **body):
        return self.web.request(method, f"{self.url}/api/v2/{path}", json=body or None, timeout=120)

    def call(self, method, path, **body):
        response = self.request(method, path, **body)
        assert response.ok, response.text
        return response.json()

    def stop_server(self, name):
        """`headframe up` starts it again."""
        [server] = [child for child in self.process.children() if name in " ".join(child.cmdline())]
        server.terminate()

    def registry(self, name):
        return Registry(job_home(name, self.store))

    def add_dag_file(self, name, text):
        (self.home / "dags" / f"{name}.py").write_text(textwrap.dedent(text))

    def unpause(self, dag_id):
        wait_for(f"{dag_id} to load", lambda: self.request("PATCH", f"dags/{dag_id}", is_paused=False).ok)

    def trigger(self, dag_id, conf=None, logical_date=None):
        self.unpause(dag_id)
        run = self.call("POST", f"dags/{dag_id}/dagRuns", logical_date=logical_date, conf=conf or {})
        return DagRun(self, dag_id, run["dag_run_id"])

    def runs(self, dag_id):
        return self.call("GET", f"dags/{dag_id}/dagRuns?order_by=id")["dag_runs"]

    def page(self, path, **query):
        return self.web.get(f"{self.url}/headframe/{path}", params=query)

    def nth_run(self, dag_id, number):
        wait_for(f"{dag_id} to load", lambda: self.request("GET", f"dags/{dag_id}").ok)
        later = wait_for(f"run {number} of {dag_id}", lambda: self.runs(dag_id)[number - 1 :])
        return DagRun(self, dag_id, later[0]["dag_run_id"])


@dataclass
class DagRun:
    airflow: Airflow
    dag_id: str
    run_id: str

    @property
    def path(self):
        return f"dags/{self.dag_id}/dagRuns/{quote(self.run_id)}"

    def get(self, part=""):
        return self.airflow.call("GET", self.path + part)

    def ends_in(self, state):
        wait_for(self.path, lambda: self.get()["state"] in ("success", "failed"))
        assert self.get()["state"] == state, (self.tasks("state"), self.log()[-5000:])
        return self

    def tasks(self, field):
        return {task["task_id"]: task[field] for task in self.get("/taskInstances")["task_instances"]}

    def result(self, task_id="finish"):
        return self.get(f"/taskInstances/{task_id}/xcomEntries/return_value?deserialize=true")["value"]

    def link(self, task_id, name):
        return self.get(f"/taskInstances/{task_id}/links")["extra_links"].get(name)

    def log(self):
        files = (self.airflow.home / "logs" / f"dag_id={self.dag_id}" / f"run_id={self.run_id}").rglob("*.log")
        return "".join(file.read_text() for file in sorted(files, key=lambda file: file.stat().st_mtime))

    def report(self):
        return html.unescape(self.airflow.page(f"{self.dag_id}/report", run_id=self.run_id).text)

    def clear(self, task_id):
        options = {"dry_run": False, "only_failed": False, "include_downstream": True, "reset_dag_runs": True}
        self.airflow.call(
            "POST", f"dags/{self.dag_id}/clearTaskInstances", dag_run_id=self.run_id, task_ids=[task_id], **options
        )
        return self

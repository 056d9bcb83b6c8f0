"""How long small things take, against what they cannot do without."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.harness import HEADFRAME, PUBLIC_DATA, Bench

TRIES = 5
IRIS = {"path": str(PUBLIC_DATA / "classification" / "iris.data"), "target": -1}
JOBS: dict[str, dict[str, Any]] = {
    "chi": {"source": IRIS},
    "cpbpnn": {"source": IRIS},
    "ebat": {"source": IRIS},
    "curve": {"source": {**IRIS, "target": 0}},
    "apriori": {"source": {"path": str(PUBLIC_DATA / "baskets" / "groceries.csv")}, "params": {"min_support": 0.01}},
}
EMPTY_CHAIN = """
from airflow.sdk import DAG, chain, task

with DAG("empty"):
    chain(*(task(task_id=f"task_{{number}}")(lambda: None)() for number in range({tasks})))
"""


def commands(bench: Bench) -> None:
    """Whole processes, the best of five: help, a mistake, and each algorithm on iris or groceries into a new store."""
    typo = bench.scratch / "typo.yaml"
    typo.write_text(json.dumps({"name": "typo", "algorithm": "chi", "source": IRIS, "sead": 1}))
    libraries = "import numpy, pyarrow.parquet, numba, mrjob.job, great_expectations"
    # Spark is here only as a peer, and would slow this import.
    importing = [sys.executable, "-c", f"import sys; sys.modules['pyspark'] = None; {libraries}"]
    rows = [
        ["headframe --help", _quickest([HEADFRAME, "--help"], 0)],
        ["a job file with an unknown key", _quickest([HEADFRAME, "run", str(typo)], 1)],
        [libraries, _quickest(importing, 0)],
    ]
    for name, job in JOBS.items():
        runs = [bench.headframe(name, {"algorithm": name, **job}) for _ in range(TRIES)]
        cold = bench.headframe(name, {"algorithm": name, **job}, cold=True)
        rows.append([f"headframe run, {name}", min(run.seconds for run in runs), cold.seconds])
    bench.table("Seconds", ["", "warm", "first ever"], [[*row, ""][:3] for row in rows])


def dags(bench: Bench) -> None:
    """The same jobs under `headframe up`, against a chain of Python tasks that do nothing: the median of three."""
    from tests.operators.session import running_airflow

    rows = []
    with running_airflow(bench.scratch) as airflow:
        for name, job in JOBS.items():
            (airflow.jobs / f"{name}.yaml").write_text(json.dumps({"name": name, "algorithm": name, **job}))
        airflow.add_dag_file("empty", EMPTY_CHAIN.format(tasks=12))
        rows.append(["the first run after a start", *_time_dag(airflow, "chi")])
        rounds = [{name: _time_dag(airflow, name) for name in [*JOBS, "empty"]} for _ in range(3)]
    rows += [[name, *sorted((each[name] for each in rounds), key=lambda row: row[1])[1]] for name in rounds[0]]
    bench.table("A DAG run", ["", "tasks", "seconds", "seconds a task", "seconds in steps up to the gate"], rows)


CASES = [commands, dags]


def _time_dag(airflow: Any, name: str) -> list[float]:
    run = airflow.trigger(name).ends_in("success")
    seconds, tasks = run.get()["duration"], run.get("/taskInstances")["task_instances"]
    return [
        len(tasks),
        seconds,
        seconds / len(tasks),
        sum(step["seconds"] for step in _steps(run)) if name in JOBS else 0.0,
    ]


def _steps(run: Any) -> list[dict[str, Any]]:
    return json.loads(Path(run.result()["path"], "manifest.json").read_text())["steps"]


def _quickest(command: list[str], status: int) -> float:
    times = []
    for _ in range(TRIES):
        started = time.perf_counter()
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode != status:
            raise RuntimeError(done.stderr)
        times.append(time.perf_counter() - started)
    return min(times)

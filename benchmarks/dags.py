"""What job files cost Airflow to parse."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.harness import ROOT, Bench, agree

JOBS = [
    {"algorithm": "chi", "schedule": "0 3 * * *"},
    {"algorithm": "apriori", "params": {"min_support": 0.01}, "schedule": "@daily"},
    {"algorithm": "cpbpnn", "schedule": "hdfs://namenode/events"},
    {"algorithm": "ebat"},
    {"algorithm": "curve", "source": {"path": "events/{{ ds }}/*.csv", "target": "y"}},
]
DAGS_PER_JOB = 3


def parse(bench: Bench) -> None:
    """200 job files, which make 600 DAGs, against 200 DAGs with no task."""
    count = bench.scaled(200)
    jobs = bench.scratch / "jobs"
    ours, separate, together = (bench.scratch / name / "dags" for name in ("ours", "separate", "together"))
    for folder in (jobs, ours, separate, together):
        folder.mkdir(parents=True)
    shutil.copy(ROOT / "dags" / "headframe_jobs.py", ours)
    empty = "from airflow.sdk import DAG\ndag_{0} = DAG('empty_{0}')\n".format
    for number in range(count):
        job = {"name": f"job_{number}", "source": {"path": "data.csv", "target": "y"}, **JOBS[number % len(JOBS)]}
        (jobs / f"job_{number}.yaml").write_text(json.dumps(job))
        (separate / f"empty_{number}.py").write_text(empty(number))
    (together / "empty.py").write_text("".join(map(empty, range(count))))

    contenders = {"job files": ours, "empty DAGs, a file each": separate, "empty DAGs in one file": together}
    for title, measure in (
        ("One pass of Airflow's DAG processor, into its database", dag_processor),
        ("A process that fills a DagBag and serialises it", dag_bag),
    ):
        results = [bench.call(name, measure, folder.parent, jobs) for name, folder in contenders.items()]
        agree("the DAGs parsed", [result.answer["dags"] for result in results], [count * DAGS_PER_JOB, count, count])
        bench.compare(f"{title}: {count} files", *results, show=list(results[0].answer))


def dag_processor(home: str, jobs: str) -> dict[str, Any]:
    import sqlite3

    _configure(home, jobs)
    airflow = [sys.executable, "-m", "airflow"]
    subprocess.run([*airflow, "db", "migrate"], check=True, capture_output=True)
    started = time.perf_counter()
    subprocess.run([*airflow, "dag-processor", "--num-runs", "1"], check=True, capture_output=True)
    seconds = time.perf_counter() - started
    (dags,) = sqlite3.connect(Path(home) / "airflow.db").execute("select count(*) from serialized_dag").fetchone()
    return {"seconds": seconds, "dags": dags}


def dag_bag(home: str, jobs: str) -> dict[str, Any]:
    _configure(home, jobs)
    from airflow.dag_processing.dagbag import DagBag
    from airflow.serialization.serialized_objects import DagSerialization

    started = time.perf_counter()
    dags = DagBag().dags.values()
    for dag in dags:
        DagSerialization.to_dict(dag)
    return {
        "dags": len(dags),
        "tasks": sum(len(dag.tasks) for dag in dags),
        "seconds after importing Airflow": time.perf_counter() - started,
    }


def _configure(home: str, jobs: str) -> None:
    for name in [name for name in os.environ if name.startswith("AIRFLOW_")]:
        del os.environ[name]
    os.environ.update(AIRFLOW_HOME=home, HEADFRAME_JOBS=jobs, AIRFLOW__CORE__LOAD_EXAMPLES="False")


CASES = [parse]

"""A week in a model's life, through the command, Python and a DAG, on a table that nothing was tuned on."""

import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.harness import HEADFRAME, Bench
from benchmarks.tables import loans_file

ROWS = 1_000_000
FIRST, NEXT, UNCHANGED, SCORE = "First run", "Next run, with a champion", "Run on unchanged data", "Score to Parquet"


def week(bench: Bench) -> None:
    """Compact Chi with `where`, `derive`, segments and expectations: seconds of each task through each interface."""
    rows = bench.scaled(ROWS)
    files = [loans_file(bench, rows, seed) for seed in (0, 1)]
    bench.headframe("warm-up", _job(loans_file(bench, 10_000)))
    columns = {
        "command": _commands(bench, files),
        "Python, warm": bench.call("Python", in_python, files, loans_file(bench, 10_000), bench.scratch).answer,
        "DAG": _dags(bench, files),
    }
    tasks = dict.fromkeys(task for column in columns.values() for task in column)
    table = [[task, *(column.get(task, "") for column in columns.values())] for task in tasks]
    bench.table(f"{rows:,} loans", ["", *columns], table)


CASES = [week]


def _job(path: Path | str) -> dict[str, Any]:
    return {
        "name": "loans",
        "algorithm": "chi",
        "source": {
            "path": str(path),
            "target": "defaulted",
            "where": "amount > 500",
            "derive": {"load": "amount / income"},
        },
        "params": {"rule_base": "compact"},
        "evaluate": {"segments": ["home"]},
        "expect": [
            {"type": "expect_column_values_to_be_between", "column": "credit_score", "min_value": 300},
            {"type": "expect_column_values_to_match_regex", "column": "state", "regex": "^state_"},
        ],
        # So that there is a version to roll back to. The gate still does all its work.
        "promote": {"mode": "always"},
    }


def _commands(bench: Bench, files: list[Path]) -> dict[str, float]:
    job, store = bench.scratch / "loans.yaml", ["--store", str(bench.scratch / "commands")]
    job.write_text(json.dumps(_job(files[0])))
    again = ["run", str(job), "--set", f"source.path={files[1]}"]
    commands = {
        FIRST: ["run", str(job)],
        NEXT: again,
        UNCHANGED: again,
        SCORE: ["score", "loans", str(files[0]), "--output", str(bench.scratch / "scores")],
        "Roll back": ["rollback", "loans"],
        "Export as SQL": ["export", "loans", "--format", "sql", "--dialect", "spark", "--table", "loans"],
    }
    quiet = ["sh", "-c", '"$@" >/dev/null', "sh", HEADFRAME]
    return {task: bench.process(task, [*quiet, *words, *store]).seconds for task, words in commands.items()}


def in_python(files: list[str], warm_up: str, scratch: str) -> dict[str, float]:
    import pyarrow.csv

    import headframe

    store, frame = f"{scratch}/python", pyarrow.csv.read_csv(files[0])
    headframe.run(_job(warm_up), store=f"{scratch}/warm")
    return _timed(
        {
            FIRST: lambda: headframe.run(_job(files[0]), store=store),
            NEXT: lambda: headframe.run(_job(files[1]), store=store),
            UNCHANGED: lambda: headframe.run(_job(files[1]), store=store),
            SCORE: lambda: headframe.score("loans", files[0], f"{scratch}/python-scores", store=store),
            "Roll back": lambda: headframe.rollback("loans", store=store),
            "First run on a frame": lambda: headframe.run(_job(files[0]), data=frame, store=f"{scratch}/frame"),
            "Predict a frame": lambda: headframe.load("loans", store=store).predict(frame),
        }
    )


def _dags(bench: Bench, files: list[Path]) -> dict[str, float]:
    from tests.operators.session import running_airflow

    (folder := bench.scratch / "airflow").mkdir()
    with running_airflow(folder) as airflow:
        source = airflow.jobs / "loans.csv"
        job = {**_job(source), "score": {"path": str(files[0])}}
        (airflow.jobs / "loans.yaml").write_text(json.dumps(job))
        seconds = {}
        for number, (task, file) in enumerate([(FIRST, files[0]), (NEXT, files[1]), (UNCHANGED, None)], 1):
            if file:
                shutil.copy(file, source)
            seconds[task] = airflow.trigger("loans").ends_in("success").get()["duration"]
            # Each promotion starts the scoring DAG.
            seconds[SCORE] = airflow.nth_run("loans.score", number).ends_in("success").get()["duration"]
        seconds["Roll back"] = airflow.trigger("loans.champion").ends_in("success").get()["duration"]
    return seconds


def _timed(tasks: dict[str, Callable[[], object]]) -> dict[str, float]:
    seconds = {}
    for task, work in tasks.items():
        started = time.perf_counter()
        work()
        seconds[task] = time.perf_counter() - started
    return seconds

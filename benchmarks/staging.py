"""Staging and validating a large CSV, against DuckDB with the same checks as SQL."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, agree, finished
from benchmarks.inputs import repeated

ROWS = 4_000_000
"""About 500 MB."""
STEP = 200_000
MEASURES = [f"measure_{index}" for index in range(10)]
COUNTS = [f"count_{index}" for index in range(5)]
WORDS = [f"word_{index}" for index in range(5)]
REGIONS = ["north", "south", "east", "west", "central"]

# Two rules a column. Headframe answers these from the profiles that staging takes, with no further pass.
RULES: list[tuple[str, dict[str, Any]]] = [
    *(("expect_column_values_to_not_be_null", {"column": name}) for name in MEASURES + COUNTS + WORDS),
    *(("expect_column_values_to_be_between", {"column": name, "min_value": -10, "max_value": 10}) for name in MEASURES),
    *(("expect_column_values_to_be_between", {"column": name, "min_value": 0, "max_value": 999}) for name in COUNTS),
    *(("expect_column_values_to_be_in_set", {"column": name, "value_set": REGIONS}) for name in WORDS),
]


def csv(bench: Bench) -> None:
    """Whole processes. Both write the typed rows. Headframe also counts values, holds rows out and shuffles."""
    path = _file(bench, bench.scaled(ROWS))
    ours = bench.call("Headframe: stage and validate", stage_and_validate, path, bench.scratch)
    peer = bench.call("DuckDB", convert_and_check, path, bench.scratch / "rows.parquet")
    agree("rows and rules passed", *((each.answer["rows"], each.answer["passed"]) for each in finished(ours, peer)))
    bench.compare(f"{bench.scaled(ROWS):,} rows of CSV", ours, peer, show=["rows", "passed"])


def stage_and_validate(path: str, store: str) -> dict[str, Any]:
    from datetime import UTC, datetime

    from headframe.infra.parquet import read_table
    from headframe.jobs import load_job
    from headframe.pipeline import open_run
    from headframe.steps.stage import stage
    from headframe.steps.validate.step import validate
    from headframe.store import open_store

    expect = [{"type": rule, **arguments} for rule, arguments in RULES]
    job = load_job({"name": "bench", "algorithm": "chi", "source": {"path": path, "target": -1}, "expect": expect})
    run = open_run(job, "v1", open_store(store), "local", datetime.now(UTC))
    stage(run)
    validate(run)
    findings = read_table(run.draft / "validation").to_pylist()
    return {"rows": run.dataset.rows, "passed": sum(each["success"] for each in findings if each["suite"] == "expect")}


def convert_and_check(path: str, output: str) -> dict[str, Any]:
    import duckdb

    def condition(arguments: dict[str, Any]) -> str:
        if "value_set" in arguments:
            return f"IN {tuple(arguments['value_set'])}"
        return "BETWEEN {min_value} AND {max_value}".format(**arguments) if "min_value" in arguments else "IS NOT NULL"

    duckdb.read_csv(f"{path}/*.csv" if Path(path).is_dir() else path).write_parquet(output)
    checks = ", ".join(f"bool_and({arguments['column']} {condition(arguments)})" for _, arguments in RULES)
    [(rows, *passed)] = duckdb.read_parquet(output).aggregate(f"count(*), {checks}").fetchall()
    return {"rows": rows, "passed": sum(passed)}


def _file(bench: Bench, rows: int) -> Path:
    times, rows = math.ceil(rows / ROWS), min(rows, ROWS)
    return repeated(bench, bench.file(f"mixed-{rows}.csv", partial(_write, rows=rows)), times)


def _write(path: Path, rows: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, STEP):
            size = min(STEP, rows - start)
            columns = {
                **{name: random.normal(size=size).round(4) for name in MEASURES},
                **{name: random.integers(1_000, size=size) for name in COUNTS},
                **{name: pa.array(REGIONS).take(random.integers(len(REGIONS), size=size)) for name in WORDS},
                "label": random.integers(2, size=size),
            }
            options = pyarrow.csv.WriteOptions(include_header=not start, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns), file, options)


CASES = [csv]

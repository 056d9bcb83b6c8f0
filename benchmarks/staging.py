"""Staging and validating a large CSV, against pandas with Great Expectations."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, agree, finished
from benchmarks.inputs import repeated

ROWS = 16_000_000
"""About 2 GB."""
STEP = 200_000
MEASURES = [f"measure_{index}" for index in range(10)]
COUNTS = [f"count_{index}" for index in range(5)]
WORDS = [f"word_{index}" for index in range(5)]
REGIONS = ["north", "south", "east", "west", "central"]

# Two rules a column, which both sides apply to every row.
RULES: list[tuple[str, dict[str, Any]]] = [
    *(("expect_column_values_to_not_be_null", {"column": name}) for name in MEASURES + COUNTS + WORDS),
    *(("expect_column_values_to_be_between", {"column": name, "min_value": -10, "max_value": 10}) for name in MEASURES),
    *(("expect_column_values_to_be_between", {"column": name, "min_value": 0, "max_value": 999}) for name in COUNTS),
    *(("expect_column_values_to_be_in_set", {"column": name, "value_set": REGIONS}) for name in WORDS),
]


def csv(bench: Bench) -> None:
    """Whole processes. Headframe also shuffles the rows, holds some out and writes them, which pandas does not."""
    path = _file(bench, bench.scaled(ROWS))
    ours = bench.call("Headframe: stage and validate", stage_and_validate, path, bench.scratch)
    peers = [
        bench.call(
            f"pandas ({engine} engine) and Great Expectations",
            read_and_validate,
            path,
            engine,
            limit=bench.patience(ours),
        )
        for engine in ("c", "pyarrow")
    ]
    agree("rows and rules passed", *((each.answer["rows"], each.answer["passed"]) for each in finished(ours, *peers)))
    bench.compare(f"{bench.scaled(ROWS):,} rows of CSV", ours, *peers, show=["rows", "passed"])


def stage_and_validate(path: str, store: str) -> dict[str, Any]:
    from datetime import UTC, datetime

    from headframe.infra.parquet import read_table
    from headframe.jobs import load_job
    from headframe.pipeline import open_run
    from headframe.steps.stage import stage
    from headframe.steps.validate.step import validate

    expect = [{"type": rule, **arguments} for rule, arguments in RULES]
    job = load_job({"name": "bench", "algorithm": "chi", "source": {"path": path, "target": -1}, "expect": expect})
    run = open_run(job, "v1", store, "local", datetime.now(UTC))
    stage(run)
    validate(run)
    findings = read_table(run.draft / "validation").to_pylist()
    return {"rows": run.dataset.rows, "passed": sum(each["success"] for each in findings if each["suite"] == "expect")}


def read_and_validate(path: str, engine: str) -> dict[str, Any]:
    import os
    import sys

    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    # Spark is here only as another benchmark's peer, and would slow this one's import.
    sys.modules["pyspark"] = None
    import great_expectations as gx
    import pandas as pd

    files = sorted(Path(path).glob("*.csv"))
    frame = pd.concat(pd.read_csv(file, engine=engine) for file in files) if files else pd.read_csv(path, engine=engine)
    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("csv").add_dataframe_asset("rows")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    rules = [gx.expectations.registry.get_expectation_impl(rule)(**arguments) for rule, arguments in RULES]
    results = batch.validate(gx.ExpectationSuite("rules", rules)).results
    return {"rows": len(frame), "passed": sum(result.success for result in results)}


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

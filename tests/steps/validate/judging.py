"""Staging and validating without training."""

from datetime import UTC, datetime

import pyarrow.parquet as pq

from headframe.core.run import StepRecord
from headframe.jobs import load_job
from headframe.pipeline import open_run
from headframe.registry import Version
from headframe.schemas.errors import HeadframeError
from headframe.steps import new_version
from headframe.steps.stage import stage
from headframe.steps.validate.step import validate


def staged_run(folder, data, algorithm="chi", *, source=None, store=None, engine="local", when=None, **settings):
    """A run of the job named `job`, as in `tests.support.train`, that has got as far as validation."""
    if hasattr(data, "schema"):
        pq.write_table(data, folder / "data.parquet")
        data = folder / "data.parquet"
    if algorithm == "apriori":
        settings["params"] = {"min_support": 0.5}
    else:
        source = {"target": "y", **(source or {})}
    job = load_job({"name": "job", "algorithm": algorithm, "source": {"path": str(data), **(source or {})}, **settings})
    run = open_run(job, new_version(), store or folder / "store", engine, when or datetime.now(UTC))
    stage(run)
    run.step = StepRecord("validate")
    return run


def findings_of(run, suite):
    """The rows of `validation`, whether or not the run stops."""
    folder = run.draft
    try:
        validate(run)
    except HeadframeError:
        folder = run.home / "_failed" / run.version
        if not folder.exists():
            raise
    return [row for row in Version(run.version, folder).table("validation").to_pylist() if row["suite"] == suite]


def failures_of(run, suite):
    return {(row["rule"], row["column"]): row["severity"] for row in findings_of(run, suite) if not row["success"]}

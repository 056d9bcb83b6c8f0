"""Helpers that many tests share."""

import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import headframe
from headframe.infra import parquet
from headframe.infra.storage import locate

ROOT = Path(__file__).resolve().parents[1]
PUBLIC_DATA = ROOT.parent / "shared" / "data"
ALL_ON_CLUSTER = {"driver_mb": 0}
"""For `hadoop`, so that even a little data is staged and checked by cluster jobs."""


def require(condition, reason):
    """Skip where something optional is absent, except in CI, which must have everything."""
    if not condition:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def public(relative):
    require(PUBLIC_DATA.is_dir(), "the public data sets are not in ../shared/data")
    return PUBLIC_DATA / relative


def train(folder, algorithm, data, *, store=None, engine="local", source=None, **settings):
    """Run a job named `job` on a file, or on an Arrow table, with its store in `folder`."""
    if not isinstance(data, str | Path):
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(data, folder / "data.parquet")
        data = folder / "data.parquet"
    job = {"name": "job", "algorithm": algorithm, "source": {"path": str(data), **(source or {})}, **settings}
    return headframe.run(job, store=store or folder / "store", engine=engine)


def published(result, table):
    """One of a version's tables, without its `version` column."""
    return parquet.read_table(locate(result.path) / table).drop_columns("version")

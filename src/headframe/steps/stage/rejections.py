"""What happens when rows are rejected."""

from typing import Any

import pyarrow as pa

from headframe.core.run import Run
from headframe.infra import parquet
from headframe.ingest.convert import NO_TARGET
from headframe.ingest.rejections import describe, examples, is_tolerated
from headframe.schemas.errors import HeadframeError


def judge_rejected(run: Run[Any], rejected: pa.Table, rows_staged: int) -> None:
    """Publish the rejected rows if the job allows so many; otherwise keep them beside the versions, and fail."""
    if is_tolerated(len(rejected), rows_staged, run.job.source):
        run.add_table("rejected", rejected)
        if len(rejected):
            counted = f"Rejected {len(rejected):,} of {len(rejected) + rows_staged:,} rows"
            run.note(f"{counted}, listed in the table rejected/. First: {examples(rejected)[0]}.")
        return
    folder = run.home / "rejected"
    parquet.write_table(folder / run.version, rejected.append_column("version", pa.repeat(run.version, len(rejected))))
    for old in folder.children()[: -run.job.keep]:
        old.location.delete()
    may_be_pending = run.job.evaluate.time is None and NO_TARGET in rejected["reason"].unique().to_pylist()
    raise HeadframeError(
        f"{describe(rejected, rows_staged)}\nAll are listed in {folder / run.version}. Correct them, or set "
        "source.missing (words that mean no value), "
        "source.categorical (columns that are not numbers) or source.max_rejected (rows to do without)."
        + " If the newest rows have no target yet, set evaluate.time."
        * may_be_pending
    )

"""What happens when rows are rejected."""

from typing import Any

import pyarrow as pa

from headframe.core.run import Run
from headframe.infra import parquet
from headframe.ingest.limits import MAX_REJECTED_ROWS
from headframe.ingest.reader import Fault
from headframe.schemas.errors import HeadframeError
from headframe.steps.stage.convert import too_many_rejected

SHOWN = 3


def judge_rejected(run: Run[Any], rejected: pa.Table, rows_staged: int) -> None:
    """Publish the rejected rows if the job allows so many; otherwise keep them beside the versions, and fail."""
    count, allowed = len(rejected), run.job.source.max_rejected
    rows_read = count + rows_staged
    examples = [f"{row.pop('file')}, {Fault(**row)}" for row in rejected.slice(0, SHOWN).to_pylist()]
    if count > MAX_REJECTED_ROWS:
        raise too_many_rejected(examples[0])
    if rows_staged and count <= (allowed if allowed >= 1 else allowed * rows_read):
        run.add_table("rejected", rejected)
        if count:
            run.note(f"Rejected {count:,} of {rows_read:,} rows, listed in the table rejected/. First: {examples[0]}.")
        return
    folder = run.home / "rejected"
    parquet.write_table(folder / run.version, rejected.append_column("version", pa.repeat(run.version, count)))
    for old in folder.children()[: -run.job.keep]:
        old.location.delete()
    raise HeadframeError(
        "\n  ".join([f"Rejected {count:,} of {rows_read:,} rows:", *examples])
        + f"\nAll are listed in {folder / run.version}. Correct them, or set source.missing (words that mean "
        "no value), source.categorical (columns that are not numbers) or source.max_rejected (rows to do without)."
    )

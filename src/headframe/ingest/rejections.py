"""How many rejected rows are too many, in training and in scoring alike."""

import pyarrow as pa

from headframe.ingest.formats.reader import Fault
from headframe.ingest.limits import MAX_REJECTED_ROWS
from headframe.schemas.errors import HeadframeError
from headframe.schemas.source import Source

SHOWN = 3


def is_tolerated(rejected: int, kept: int, source: Source) -> bool:
    allowed = source.max_rejected
    return kept > 0 and rejected <= (allowed if allowed >= 1 else allowed * (kept + rejected))


def refuse_past_limit(rejected: pa.Table) -> None:
    if len(rejected) > MAX_REJECTED_ROWS:
        raise HeadframeError(
            f"Over {MAX_REJECTED_ROWS:,} rows are rejected, the limit. One is {examples(rejected)[0]}. "
            "Correct the export, or see source.missing and source.categorical."
        )


def describe(rejected: pa.Table, kept: int) -> str:
    return "\n  ".join([f"Rejected {len(rejected):,} of {len(rejected) + kept:,} rows:", *examples(rejected)])


def examples(rejected: pa.Table) -> list[str]:
    return [f"{row.pop('file')}, {Fault(**row)}" for row in rejected.slice(0, SHOWN).to_pylist()]

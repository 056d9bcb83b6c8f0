"""What reading finds beside the rows: the rows that it set aside, and what each column holds."""

import math
from dataclasses import dataclass, field
from typing import Self

import pyarrow as pa

from headframe.ingest.convert import new_counts
from headframe.ingest.counts import ValueCounts
from headframe.ingest.formats.reader import Fault
from headframe.ingest.sql.rows import SqlAccount
from headframe.ingest.types import Types

REJECTED = pa.schema(
    [("file", pa.string()), ("line", pa.int64()), *((name, pa.string()) for name in ("column", "value", "reason"))]
)
"""A row per rejected row. In a file without lines, `line` counts rows from 1."""


@dataclass
class RangeRows:
    """What became of the lines of one range."""

    part: int
    file: str
    lines: int = 0
    rows: int = 0
    skipped: int = 0
    faults: list[Fault] = field(default_factory=list)
    """Their lines count from the start of the range."""


@dataclass
class Account:
    """What reading has found. Each task keeps one, and they are merged."""

    ranges: list[RangeRows] = field(default_factory=list)
    rejected: int = 0
    """Counts on past `MAX_REJECTED_ROWS`, where the ranges stop keeping `faults`."""
    pending: int = 0
    oldest_pending: float = math.inf
    counts: dict[str, ValueCounts] = field(default_factory=dict)
    declared: Types = field(default_factory=Types)
    """Every column of the files, with the widest type that they state."""
    needed: Types = field(default_factory=Types)
    """In scoring, the types that keep every value as it came."""
    sql: SqlAccount = field(default_factory=SqlAccount)
    labels: list[pa.Table] = field(default_factory=list)
    """How often each item has each label."""

    @property
    def skipped(self) -> int:
        return sum(span.skipped for span in self.ranges)

    def merge(self, other: Self) -> None:
        self.ranges += other.ranges
        self.rejected, self.pending = self.rejected + other.rejected, self.pending + other.pending
        self.oldest_pending = min(self.oldest_pending, other.oldest_pending)
        self.sql.merge(other.sql)
        self.labels += other.labels
        self.needed.widen(other.needed.by_name)
        self.declared.widen(other.declared.by_name)
        for name, counts in other.counts.items():
            self.counts.setdefault(name, new_counts(name)).merge(counts)

    def rejected_rows(self) -> pa.Table:
        lines: dict[str, int] = {}
        rows = []
        for span in sorted(self.ranges, key=lambda span: span.part):
            before = lines.get(span.file, 0)
            rows += [{**fault._asdict(), "file": span.file, "line": before + fault.line} for fault in span.faults]
            lines[span.file] = before + span.lines
        return pa.Table.from_pylist(rows, REJECTED)

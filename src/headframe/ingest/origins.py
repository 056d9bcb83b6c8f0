"""From a row's place among the rows that were read to its file and line."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import Self

from headframe.ingest.account import Account
from headframe.ingest.parts import Part
from headframe.ingest.ranges import FileRange
from headframe.ingest.spec import ReadSpec
from headframe.ingest.table import Table


@dataclass(frozen=True)
class Origins:
    """Keeping each row's line would cost every run, so the range that holds a row is read again when it is wanted."""

    spec: ReadSpec
    counted: list[str]
    ranges: list[tuple[FileRange, int, int]]
    """Each with the rows that it gave, and the lines that it spans."""

    @classmethod
    def of(cls, table: Table, spec: ReadSpec, counted: list[str], account: Account) -> Self:
        spans = chain.from_iterable(table.ranges)
        read = sorted(account.ranges, key=lambda each: each.part)
        ranges = [(span, met.rows, met.lines) for span, met in zip(spans, read, strict=True)]
        return cls(spec, counted, ranges)

    @property
    def rows(self) -> int:
        return sum(rows for _, rows, _ in self.ranges)

    @property
    def file_rows(self) -> dict[str, int]:
        """How many rows each file gave, by its URI."""
        counts = Counter[str]()
        for span, rows, _ in self.ranges:
            counts[span.file.location.uri] += rows
        return counts

    def places(self, wanted: list[int]) -> dict[int, str]:
        """Such as "line 12 of /data/a.csv", for rows that count from 0."""
        places, first_row, lines_before = {}, 0, 0
        for span, rows, lines in self.ranges:
            lines_before = lines_before if span.start else 0
            if within := sorted(row - first_row for row in wanted if 0 <= row - first_row < rows):
                for row, line in self._lines(span, within).items():
                    places[first_row + row] = f"line {lines_before + line:,} of {span.file.location}"
            first_row, lines_before = first_row + rows, lines_before + lines
        return places

    def _lines(self, span: FileRange, wanted: list[int]) -> dict[int, int]:
        found, first = dict[int, int](), 0
        for batch in Part(0, [span], self.spec, self.counted).batches(Account()):
            end = first + len(batch.values)
            if batch.lines and (here := [row for row in wanted if first <= row < end]):
                lines = batch.lines()
                found |= {row: int(lines[row - first]) for row in here}
            if (first := end) > wanted[-1]:
                break
        return found

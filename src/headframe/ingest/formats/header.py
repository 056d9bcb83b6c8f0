"""Where a delimited file's table starts, and what its columns are called."""

import re
from collections.abc import Collection, Iterable
from itertools import pairwise

from headframe.ingest.formats.dialect import Dialect, Row, usual_width
from headframe.ingest.formats.reader import Layout, UnclearLayout
from headframe.ingest.names import loose
from headframe.ingest.values import MISSING, MISSING_NUMBERS

MAX_TITLE_ROWS = 30
NUMBER_OR_DATE = re.compile(r"(?i)[-+\u2212($€£ ]*(\.?\d[-\d.,:/' \u00a0\u202f]*(e[-+]?\d+)?[)%$€£ ]*|inf)")


def find_layout(
    head: bytes, dialect: Dialect, header: bool | None, known: Collection[str], fallback: bool | None
) -> Layout:
    """Tell titles from the header, and the header from data.

    `known` are names that a header would hold. `fallback` stands in for `header` where nothing decides it.
    """
    rows = dialect.rows(head)
    if not rows:
        return Layout("text", has_header=False, dialect=dialect)
    grid = _Grid(rows, known)
    top = grid.likeliest_header()
    if fallback is None and len(rows) == 1:
        # An export with no rows.
        fallback = True
    header = next((each for each in (header, grid.is_header(top), fallback) if each is not None), None)
    if header is None:
        raise UnclearLayout(
            f"line {top.line} ({', '.join(top.cells)[:80]}) may be a header or a row of data. "
            "Set source.header to true or false."
        )
    top = top if header else grid.first_untitled()
    names = grid.names_in(top) if header else [""] * grid.width
    width = len(names)
    while width > 1 and not names[width - 1] and _is_empty(grid.full, width - 1):
        if not _is_empty(dialect.rows(head, limit=len(head)), width - 1):
            break
        width -= 1
    columns = [name or f"column_{index}" for index, name in enumerate(names[:width])]
    skip = top.last_line if header else top.line - 1
    preamble = b"".join(line + b"\n" for line in head.split(b"\n", skip)[:skip])
    return Layout("text", columns, header, None, dialect, len(names) - width, preamble, rows.index(top))


class _Grid:
    """A file's first rows."""

    def __init__(self, rows: list[Row], known: Collection[str]) -> None:
        self.rows, self.width = rows, usual_width(rows)
        self.full = [row for row in rows if len(row.cells) == self.width]
        self._known = {loose(name) for name in known}
        body = (self.full[1:] or self.full)[-20:]
        self._numeric = [index for index in range(self.width) if _mostly_numbers(row.cells[index] for row in body)]

    def first_untitled(self) -> Row:
        return next((row for row in self.rows if not self._is_title(row)), self.rows[0])

    def likeliest_header(self) -> Row:
        """Of the rows above the first numbers, the one with most known names, and then with most words."""
        above = []
        for row in self.rows[:MAX_TITLE_ROWS]:
            if self._is_title(row) and not self._known_words(row):
                continue
            is_full = len(row.cells) == self.width
            if is_full and self._numeric and not self._words_for_numbers(row):
                break
            above.append(row)
            if is_full and not self._numeric and row.filled == self.width:
                break

        def likeness(row: Row) -> tuple[int, bool, int]:
            return self._known_words(row), len(row.cells) == self.width, _count_words(row.cells)

        return max(above, key=likeness, default=self.first_untitled())

    def is_header(self, row: Row) -> bool | None:
        """None where it could be either."""
        below = [other.cells for other in self.full if other.line > row.line]
        texts = {index: [cells[index] for cells in below] for index in range(self.width) if index not in self._numeric}
        recurs = any(cell and cell in texts.get(index, ()) for index, cell in enumerate(row.cells))
        all_known = row.filled > 1 and len({loose(cell) for cell in row.cells} & self._known) == row.filled
        if all_known or (self._known_words(row) and not recurs):
            return True
        # A word that a column of a few repeated values never repeats is likely its name.
        stands_out = not recurs and bool(below) and all(5 * len(set(cells)) <= len(below) for cells in texts.values())
        if not self._numeric:
            return False if recurs else stands_out or None
        words = self._words_for_numbers(row)
        if not words:
            return None if stands_out and _counts_up(row.cells, below) else False
        present = len(_present(row.cells[index] for index in self._numeric if index < len(row.cells)))
        return words == present > 1 or (2 * words > present and not recurs) or None

    def names_in(self, header: Row) -> list[str]:
        names = header.cells
        if len(names) == self.width - 1 and _is_empty(self.full, len(names)):
            names = [*names, ""]
        if any(names[self.width :]) or len(names) < self.width:
            raise UnclearLayout(
                f"the header on line {header.line} has {len(names)} fields, but most rows have {self.width}. "
                "Name every column and quote values that hold the separator, or set source.delimiter."
            )
        return names[: self.width]

    def _is_title(self, row: Row) -> bool:
        """A lone piece of text, a comment, or a short line such as `Exported:,Monday`."""
        first = next(filter(None, row.cells))
        if self.width == 1 or not _count_words([first]):
            return False
        if len(row.cells) == self.width:
            return row.filled == 1 and (self.width > 2 or bool(row.cells[0]))
        return first.startswith(("#", "sep=")) or 2 * row.filled <= self.width

    def _known_words(self, row: Row) -> int:
        return _count_words(cell for cell in row.cells if self._known and loose(cell) in self._known)

    def _words_for_numbers(self, row: Row) -> int:
        return _count_words(row.cells[index] for index in self._numeric if index < len(row.cells))


def _counts_up(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row runs like 2025, 2026, 2027, or the 0, 1, 2 that pandas gives, as the next row does not."""

    def runs(row: list[str]) -> bool:
        numbers = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 10]
        return len(numbers) >= max(3, len(row) - 1) and all(b == a + 1 for a, b in pairwise(numbers))

    return runs(cells) and not any(map(runs, below))


def _is_empty(rows: list[Row], index: int) -> bool:
    return not any(row.cells[index] for row in rows if index < len(row.cells))


def _mostly_numbers(cells: Iterable[str]) -> bool:
    present = _present(cells)
    return 2 * _count_words(present) < len(present)


def _count_words(cells: Iterable[str]) -> int:
    return sum(not NUMBER_OR_DATE.fullmatch(cell) for cell in _present(cells))


def _present(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if cell not in MISSING and cell not in MISSING_NUMBERS]

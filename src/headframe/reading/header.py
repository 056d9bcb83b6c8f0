"""Where a delimited file's table starts, and what its columns are called."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import pyarrow as pa

from headframe.reading.conform import loose
from headframe.reading.dialect import Dialect, Row, find_dialect, usual_width
from headframe.reading.values import MISSING, MISSING_NUMBERS
from headframe.schemas.errors import HeadframeError

MAX_TITLE_ROWS = 30

_NUMBER_OR_DATE = re.compile(r"(?i)[-+\u2212($€£ ]*(\.?\d[-\d.,:/' \u00a0\u202f]*(e[-+]?\d+)?[)%$€£ ]*|inf)")
_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\{|\w+)""")
_ARFF_TYPES = {"{": pa.string(), "string": pa.string(), "date": pa.timestamp("s")}


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: list[str]
    """One for each field; empty where the file has no name for it."""
    skip: int
    """The lines before the first data row."""
    has_header: bool
    titles: int = 0
    declared: dict[str, pa.DataType] = field(default_factory=dict)


def is_arff(head: bytes) -> bool:
    return re.match(rb"(?i)(\s++|%[^\n]*+)*+@(relation|attribute)\s", head) is not None


def arff_layout(head: bytes, delimiter: str | None) -> Layout:
    """ARFF and KEEL, which declare their columns above `@data`."""
    data = re.search(rb"(?im)^[ \t]*@data[^\n]*\n", head)
    if data is None:
        raise HeadframeError("it declares ARFF columns, but no @data line follows them. Have it delivered again.")
    attributes = [found for line in head[: data.end()].decode().splitlines() if (found := _ATTRIBUTE.match(line))]
    types = {each[1] or each[2] or each[3]: _ARFF_TYPES.get(each[4].lower(), pa.float64()) for each in attributes}
    rows = re.sub(rb"(?m)^%.*\n", b"", head[data.end() :])
    if rows.lstrip().startswith(b"{"):
        raise HeadframeError("it is sparse ARFF. Save it as ordinary ARFF or as CSV.")
    dialect = find_dialect(rows, delimiter or ("," if b"," in rows else None), "'" if b'"' not in rows else None)
    dialect = Dialect(dialect.delimiter, dialect.quote, "\\" if b"\\" in rows else None, dialect.gap, "%")
    return Layout(dialect, list(types), head.count(b"\n", 0, data.end()), True, declared=types)


def find_layout(
    sample: bytes, dialect: Dialect, header: bool | None, known: Collection[str], fallback: bool | None
) -> Layout:
    """Tell titles from the header, and the header from data.

    `known` are names that a header would hold. `fallback` stands in for `header` where nothing decides it.
    """
    rows = dialect.rows(sample)
    if not rows:
        return Layout(dialect, [], 0, False)
    width = usual_width(rows)
    table = [row for row in rows if len(row.cells) == width]
    numeric = [index for index in range(width) if _mostly_numbers([row.cells[index] for row in table[1:] or table])]
    top = _header_candidate(rows, width, numeric, {loose(name) for name in known})
    if header is None:
        header = _is_header(top, [row for row in table if row.line > top.line], numeric, known, fallback)
    if not header:
        first = next((row for row in rows if not _is_title(row, width)), top)
        return Layout(dialect, [""] * width, first.line - 1, False, rows.index(first))
    names = top.cells
    if len(names) == width - 1 and not any(row.cells[-1] for row in table):
        names = [*names, ""]
    if any(names[width:]) or len(names) < width:
        raise HeadframeError(
            f"the header on line {top.line} has {len(names)} fields, but most rows have {width}. "
            "Name every column and quote values that hold the separator, or set source.delimiter."
        )
    return Layout(dialect, names[:width], top.last_line, True, rows.index(top))


def _header_candidate(rows: list[Row], width: int, numeric: list[int], known: set[str]) -> Row:
    """The row above the first numbers that holds most known names, and then most text."""
    above = []
    for row in rows[:MAX_TITLE_ROWS]:
        full = len(row.cells) == width
        if full and not _is_title(row, width) and numeric and not _words(row, numeric):
            break
        above.append(row)
        if full and not numeric and row.filled == width:
            break
    above = [row for row in above if not _is_title(row, width) or _named(row, known)]
    first = next((row for row in rows if not _is_title(row, width)), rows[0])
    return max(above, key=lambda row: (_named(row, known), len(row.cells) == width, row.filled), default=first)


def _is_header(row: Row, below: list[Row], numeric: list[int], known: Collection[str], fallback: bool | None) -> bool:
    cells = row.cells
    recurs = any(
        cell and any(other.cells[index : index + 1] == [cell] for other in below)
        for index, cell in enumerate(cells)
        if index not in numeric
    )
    if _named(row, {loose(name) for name in known if not _NUMBER_OR_DATE.fullmatch(name)}) and not recurs:
        return True
    counted = [cell for cell in cells if cell.isdigit()]
    # pandas numbers the columns that have no names.
    if len(counted) >= max(4, len(cells) - 2) and counted == [str(index) for index in range(len(counted))]:
        return True
    if numeric:
        words = _words(row, numeric)
        if not words or (2 * words > len(numeric) and not recurs):
            return bool(words)
        if set(cells) <= set(known) or words == len(numeric) > 1:
            return True
    elif recurs:
        return False
    elif all(
        len({other.cells[index] for other in below}) * 5 <= len(below)
        for index in range(len(below[0].cells) if below else 0)
    ):
        return True
    if fallback is None:
        raise HeadframeError(
            f"line {row.line} ({', '.join(cells)[:80]}) may be a header or a row of data. "
            "Set source.header to true or false."
        )
    return fallback


def _is_title(row: Row, width: int) -> bool:
    """A lone piece of text, a comment, or a short `label: value` line."""
    first = next(cell for cell in row.cells if cell)
    if width == 1 or _NUMBER_OR_DATE.fullmatch(first) or first in MISSING:
        return False
    return (row.filled == 1 and (width > 2 or len(row.cells) == 1 or bool(row.cells[0]))) or (
        len(row.cells) != width and (first.startswith(("#", "sep=")) or 2 * row.filled <= width)
    )


def _named(row: Row, known: set[str]) -> int:
    return sum(loose(cell) in known for cell in row.cells) if known else 0


def _words(row: Row, columns: list[int]) -> int:
    cells = [row.cells[index] for index in columns if index < len(row.cells)]
    return sum(not _NUMBER_OR_DATE.fullmatch(cell) for cell in _present(cells))


def _mostly_numbers(cells: list[str]) -> bool:
    present = _present(cells[-20:])
    return 2 * sum(bool(_NUMBER_OR_DATE.fullmatch(cell)) for cell in present) > len(present)


def _present(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell not in MISSING and cell not in MISSING_NUMBERS]

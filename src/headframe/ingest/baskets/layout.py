"""What separates the items in a file with a basket a line, and which of its first lines are not baskets.

Ragged rows have no steady width to judge by, as a table's have. What gives a title or a header away is that
none of its words turns up again.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile

from headframe.ingest.formats.dialect import HIVE, SAMPLE_ROWS, Dialect, Row, stated_separator
from headframe.ingest.formats.reader import UnclearLayout
from headframe.ingest.values import FALSE, HIVE_ITEMS, MISSING, TRUE

MAX_TOP_ROWS = 10
# On a tie the earlier wins: names hold commas far more often than tabs.
PUNCTUATION = f"{HIVE_ITEMS}{HIVE}\t;|,"
FLAGS = {*TRUE, *FALSE, *MISSING}

_NUMBER = re.compile(r"-?\d+")
_COLUMN_NAME = re.compile(
    r"(?i)((item|product|article|basket|transaction|order|invoice|receipt|sku)(s|\(s\))?|t?id)[ _]?(id|no|name|list)?"
)


@dataclass(frozen=True)
class LineLayout:
    separator: str
    skip: int = 0
    """The lines above the first basket."""


def find_line_layout(
    head: bytes, delimiter: str | None, header: bool | None, known: Collection[str] = ()
) -> LineLayout:
    """`known` are items met elsewhere. None of them is a heading, and if some hold spaces, spaces separate nothing."""
    head = b"\n".join(head.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS])
    if re.match(rb"\s*(```|\[\s*['\"\d])", head):
        raise UnclearLayout(
            "it starts with a bracketed list or a code fence. "
            'Write nothing but a basket a line, as tea,jam or as {"items": ["tea", "jam"]}.'
        )
    told = stated_separator(head)
    separator = delimiter or told or _find_separator(head, known)
    rows = [row for row in Dialect(separator).rows(head) if not (told and row.line == 1)]
    if header is False or not rows:
        return LineLayout(separator, int(bool(told)))
    seen = Counter(cell for row in rows for cell in set(row.cells))
    top = list(takewhile(lambda row: _is_strange(row, seen, known), rows[: min(MAX_TOP_ROWS, len(rows) - 1)]))
    if top and header is None and _heads_a_table(top[-1], rows[len(top) :]):
        raise UnclearLayout(
            f"it looks like a table with the columns {', '.join(top[-1].cells)[:200]}. If it has an item a row, "
            "name its columns in source.basket and source.item. If each row is a basket and each cell an item, "
            "set source.header to true; or to false if the first row is a basket too."
        )
    if header is None and _is_an_item_a_row(rows):
        raise UnclearLayout(
            "it seems to have an item a row, after its basket's id. "
            "If so, set source.basket to 0 and source.item to 1. "
            "If each row is a basket of two items, set source.header to false."
        )
    # Whatever stands above a heading is a title too.
    headings = [row for index, row in enumerate(top) if _is_heading(row, rows[index + 1 :])]
    if header and not headings and not any(cell in known for cell in rows[0].cells):
        headings = rows[:1]
    return LineLayout(separator, headings[-1].last_line if headings else int(bool(told)))


def matrix_header(head: bytes, delimiter: str | None) -> bool | None:
    """Whether a matrix, with a flag for each item, has a header. None if this is no matrix."""
    sample = head[: 1 << 16].decode(errors="replace")
    rows = Dialect(delimiter or max(f"{PUNCTUATION} ", key=sample[len(sample) // 2 :].count)).rows(head)
    body = list(takewhile(lambda row: {cell.lower() for cell in row.cells[1:]} <= FLAGS, reversed(rows)))
    widths, above = {len(row.cells) for row in body}, rows[: len(rows) - len(body)]
    if len(widths) != 1 or len(above) > MAX_TOP_ROWS or not any(any(row.cells[1:]) for row in body):
        return None
    if above:
        return True if {len(above[-1].cells)} == widths else None
    return False if min(widths) > 2 else None


def has_hive_arrays(head: bytes) -> bool:
    """Whether they are one of several columns."""
    lines = head.split(b"\n", SAMPLE_ROWS)[:-1]
    return HIVE_ITEMS.encode() in head and any(all(mark in line for line in lines) for mark in PUNCTUATION[1:].encode())


def _find_separator(head: bytes, known: Collection[str]) -> str:
    text = re.sub(r'"[^"\n]*"', "0", head.decode(errors="replace"))
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    # Titles come first, and may be punctuated in any way.
    lines = lines[min(len(lines) // 4, MAX_TOP_ROWS) :] if len(lines) > 12 else lines
    mark = max(PUNCTUATION, key=lambda mark: sum(mark in line for line in lines))
    marked = [line for line in lines if mark in line]
    spaced = [line for line in lines if mark not in line and " " in line]
    if not marked:
        in_top = next((mark for mark in PUNCTUATION if mark in text), ",")
        return in_top if not spaced or any(" " in name for name in known) else " "
    if len(spaced) > len(marked) and all(_NUMBER.fullmatch(word) for line in spaced[-20:] for word in line.split()):
        return " "
    if len(spaced) > 4 * len(marked) and not any(" " in name for name in known):
        raise UnclearLayout(
            f"it may have its items separated by {mark!r}, as in {marked[0][:60]!r}, or by spaces, as in "
            f"{spaced[0][:60]!r}. Set source.delimiter."
        )
    return mark


def _is_strange(row: Row, seen: Counter[str], known: Collection[str]) -> bool:
    """Whether none of its words turns up again. Numbers say nothing: a title may hold a year."""
    words = [cell for cell in row.cells if cell and not _NUMBER.fullmatch(cell)] or list(filter(None, row.cells))
    return all(seen[word] == 1 and word not in known for word in words)


def _is_heading(row: Row, below: list[Row]) -> bool:
    cells = list(filter(None, row.cells))
    items = [cell for other in below[len(below) // 4 :] for cell in other.cells if cell]
    if all(map(_NUMBER.fullmatch, items)):
        return len(below) > 2 and 2 * len(list(filter(_NUMBER.fullmatch, cells))) <= len(cells)
    if _names_items(cells) and len(row.cells) >= max(len(other.cells) for other in below):
        return True
    if cells[0][0] in "#%@":
        return not any(item[0] == cells[0][0] for item in items)
    stands_apart = below[0].line > row.last_line + 1 and below[-1].line - below[0].line < len(below)
    is_wordy = len(below) >= 20 and len(cells[0].split()) > max(len(item.split()) for item in items) + 1
    return len(cells) == 1 and (bool(_COLUMN_NAME.fullmatch(cells[0])) or stands_apart or is_wordy)


def _names_items(cells: list[str]) -> bool:
    """Such as `Item 1, Item 2`, or the `0, 1, 2` of pandas."""
    if len(cells) > 1 and _COLUMN_NAME.fullmatch(cells[0]) and cells[0].lower().startswith("item"):
        cells = cells[1:]
    stem = cells[0].rstrip("0123456789")
    return len(cells) > 1 and any(cells == [f"{stem}{first + n}" for n in range(len(cells))] for first in (0, 1, 2))


def _heads_a_table(row: Row, below: list[Row]) -> bool:
    """A header over columns that are not all items: ids or dates, say."""
    cells = list(filter(None, row.cells))
    if len(cells) < 2 or _names_items(cells) or all(map(_NUMBER.fullmatch, cells)):
        return False
    widths = Counter(len(other.cells) for other in below)
    is_even = widths[len(row.cells)] == len(below)
    names_a_column = any(map(_COLUMN_NAME.fullmatch, cells))
    if is_even:
        return names_a_column or (len(below) >= 20 and all(other.filled == len(cells) for other in below[:20]))
    return bool(_COLUMN_NAME.fullmatch(cells[0])) and all(_COLUMN_NAME.match(cell) for cell in cells)


def _is_an_item_a_row(rows: list[Row]) -> bool:
    """Two columns, the first of which counts up in short runs."""
    if len(rows) < 20 or any(len(row.cells) != 2 or not _NUMBER.fullmatch(row.cells[0]) for row in rows[1:]):
        return False
    ids = [int(row.cells[0]) for row in rows[1:]]
    return ids == sorted(ids) and 5 <= len(set(ids)) < len(ids)

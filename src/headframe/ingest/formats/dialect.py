"""How a text file separates and quotes its fields. Where there is a choice, CleverCSV makes it."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from headframe.schemas.source import Source

SAMPLE_ROWS = 100
SAMPLE_BYTES = 1 << 14
HIVE = "\x01"
NO_ROW = r"[-+=]{2,}([-+= \t,;|]*)|\(\d+ rows?( affected)?\)"
"""The rule below the header, and the count of rows, that SQL clients print."""


class Row(NamedTuple):
    line: int
    """Its first line, from 1."""
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    quote: str | None = '"'
    escape: str | None = None
    gap: str | None = None
    """A pattern for separators that vary, such as runs of spaces. `tidy` replaces it with the delimiter."""
    comment: str | None = None

    def tidy(self, block: bytes) -> bytes:
        """Make the separators uniform, as Arrow's parser needs them. Lines stay lines."""
        if not self.gap:
            return block
        text = pa.array([block], pa.binary())
        if self.delimiter in " \t":
            text = pc.replace_substring_regex(text, r"(?m)^[ \t]+|[ \t\r]+$", "")
            return pc.replace_substring_regex(text, self.gap, self.delimiter)[0].as_py()
        return pc.replace_substring_regex(text, self.gap, f"{self.delimiter}{self.quote}")[0].as_py()

    def rows(self, block: bytes, limit: int = SAMPLE_ROWS) -> list[Row]:
        """The first rows that are not blank, up to any with a field too long for the `csv` module."""
        lines = io.StringIO(self.tidy(_first_lines(block, limit)).decode(errors="replace").replace("\r", ""))
        reader = csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote, escapechar=self.escape)
        rows, line = [], 1
        with suppress(csv.Error):
            for cells in islice(reader, limit):
                rows.append(Row(line, reader.line_num, [cell.strip() for cell in cells]))
                line = reader.line_num + 1
        return [row for row in rows if row.filled and not re.fullmatch(NO_ROW, "".join(row.cells))]

    @cached_property
    def record(self) -> re.Pattern[bytes]:
        """Matches one row as Arrow's parser does, through any quoted or escaped line ends."""
        field = f"(?:{self.quoted}|(?!{self.quote})){self._until(self.delimiter)}+" if self.quote else self._until("")
        comment = f"{self.comment}[^\n]*+\n|" if self.comment else ""
        return re.compile(f"(?s){comment}{field}(?:{re.escape(self.delimiter)}{field})*+\n".encode())

    @property
    def quoted(self) -> str:
        """A pattern for a field in quotes."""
        inside = rf"[^{self.quote}\\]|\\." if self.escape else f"[^{self.quote}]"
        return f"{self.quote}(?:{inside}|{self.quote}{self.quote})*{self.quote}"

    def _until(self, ends: str) -> str:
        return rf"(?:[^{re.escape(ends)}\n\\]|\\.)*" if self.escape else f"[^{re.escape(ends)}\n]*"


_ALIGNED = [Dialect("\t", gap=r"[ \t]{2,}|\t"), Dialect(" ", gap=r"[ \t]+")]


def find_dialect(head: bytes, source: Source, usual: Dialect | None = None) -> Dialect:
    """`usual` is the dialect of earlier data. `source.quote` and `source.escape` hold only for its delimiter."""
    sample = _first_lines(head, SAMPLE_ROWS).decode(errors="replace").replace("\r", "")
    stated = source.delimiter or stated_separator(head)
    marks = [stated] if stated else [mark for mark in {*"\t;|,", usual.delimiter if usual else ","} if mark in sample]
    marks = [HIVE] if HIVE in sample and not stated else sorted(marks)
    if (
        not stated
        and 2 * sum(any(mark in line for mark in marks) for line in sample.split("\n")) < len(sample.split("\n")) - 6
    ):
        marks.append(" ")
    dialect = Dialect(marks[0] if marks else " ")
    # The library takes a sixth of a second to import, and most files leave it nothing to choose.
    if len(marks) > 1 or re.search(rf"""(?m)(^|[{re.escape(dialect.delimiter)}]) *'|\\[\W]""", sample):
        from clevercsv import Detector

        text = sample[:SAMPLE_BYTES].rpartition("\n")[0] or sample[:SAMPLE_BYTES]
        if found := Detector().detect(text, delimiters=marks or [" "]):
            delimiter = next((mark for mark in marks if mark == found.delimiter), dialect.delimiter)
            # An apostrophe that opens a field and is not closed on its line shows that they are not quotes.
            single = found.quotechar == "'" and not re.search(rf"(?m)(^|{re.escape(delimiter)}) *'[^'\n]*$", sample)
            dialect = Dialect(delimiter, "'" if single else '"', "\\" if found.escapechar == "\\" else None)
    if dialect.delimiter == " ":
        aligned = [replace(each, quote=dialect.quote) for each in _ALIGNED[bool(stated) :]]
        dialect = max(aligned, key=lambda each: _steadiness(each.rows(head)))
        dialect = dialect if stated or _steadiness(dialect.rows(head))[0] >= 0.6 else Dialect()
    elif dialect.delimiter == HIVE:
        dialect = replace(dialect, quote=None)
    if not usual or usual.delimiter == dialect.delimiter:
        quote, escape = _stated(source.quote, dialect.quote), _stated(source.escape, dialect.escape)
        dialect = replace(dialect, quote=quote, escape=escape)
    return _with_padding(dialect, sample)


def _with_padding(dialect: Dialect, sample: str) -> Dialect:
    """Spaces before an opening quote are padding. Within quotes, a comma and a space are text."""
    if not dialect.quote or dialect.delimiter in (" ", "\t", HIVE):
        return dialect
    mark, quote = re.escape(dialect.delimiter), dialect.quote
    padded, within = f"{mark} +{quote}", f"(?m)(^|{mark}){quote}[^{quote}\n]*"
    is_padded = re.search(padded, sample) and not re.search(within + padded, sample)
    return replace(dialect, gap=padded) if is_padded else dialect


def _stated(setting: str | None, found: str | None) -> str | None:
    return None if setting == "none" else setting or found


def stated_separator(head: bytes) -> str | None:
    """Excel's first line, `sep=;`."""
    return told[1].decode() if (told := re.match(rb'"?sep=([\t -~])"?\r?\n', head)) else None


def usual_width(rows: list[Row]) -> int:
    """The commonest number of fields, not counting titles and footnotes."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    if 2 * widths.total() < min(len(rows), 20) - 6:
        return 1
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _first_lines(block: bytes, count: int) -> bytes:
    """At least `count` lines, and enough text that a cell of many lines is unlikely to be all there is."""
    if count >= len(block):
        return block
    rest = block.split(b"\n", count)[-1]
    return block[: block.find(b"\n", max(len(block) - len(rest) - 1, SAMPLE_BYTES)) + 1 or None]


def _steadiness(rows: list[Row]) -> tuple[float, int]:
    """The share of rows with the usual width, and that width."""
    width = usual_width(rows)
    return (sum(len(row.cells) == width for row in rows) / len(rows), width) if width > 1 else (0, 0)

"""How a text file separates its fields.

Each candidate is tried with the `csv` module, and the one that gives the steadiest rows wins. Ready-made
sniffers take `1,5;2,5` for three comma-separated fields, and know nothing of columns aligned with spaces.
"""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from headframe.ingest.limits import MAX_LINE_BYTES

SAMPLE_ROWS = 100
SAMPLE_BYTES = 1 << 14

csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE_BYTES))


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
    quote: str = '"'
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
        return pc.replace_substring_regex(text, self.gap, self.delimiter + self.quote)[0].as_py()

    def rows(self, block: bytes, limit: int = SAMPLE_ROWS) -> list[Row]:
        """The first rows that are not blank."""
        lines = io.StringIO(self.tidy(_first_lines(block, limit)).decode(errors="replace").replace("\r", ""))
        reader = csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote, escapechar=self.escape)
        rows, line = [], 1
        for cells in islice(reader, limit):
            rows.append(Row(line, reader.line_num, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
        return [row for row in rows if row.filled]

    @cached_property
    def record(self) -> re.Pattern[bytes]:
        """Matches one row as Arrow's parser does, through any quoted line ends."""
        delimiter = re.escape(self.delimiter)
        field = f"(?:{self._quoted_field}|(?!{self.quote}))[^{delimiter}\n]*+"
        comment = f"{self.comment}[^\n]*+\n|" if self.comment else ""
        return re.compile(f"{comment}{field}(?:{delimiter}{field})*+\n".encode(), re.DOTALL)

    def strict_row(self, width: int) -> bytes:
        """A pattern for a row of `width` fields that has no quote out of place."""
        delimiter = re.escape(self.delimiter)
        field = f"(?:{self._quoted_field}|[^{self.quote}{delimiter}\n]*+)"
        return f"[\r\n]*+{field}(?:{delimiter}{field}){{{width - 1}}}\r?\n".encode()

    @property
    def _quoted_field(self) -> str:
        quote = self.quote
        inside = rf"[^{quote}\\]++|\\." if self.escape else f"[^{quote}]++"
        return f"{quote}(?:{inside}|{quote}{quote})*+{quote}"


SPACES = Dialect(" ", gap=r"[ \t]+")
WIDE_SPACES = Dialect("\t", gap=r"[ \t]{2,}|\t")
# On a tie the earlier wins: a comma turns up in semicolon files far more often than the reverse. Hive's is first.
CANDIDATES = [*map(Dialect, "\x01\t;|,"), WIDE_SPACES, SPACES]
NUMBER_OR_DATE = re.compile(r"(?i)[-+\u2212($€£ ]*(\.?\d[-\d.,:/' \u00a0\u202f]*(e[-+]?\d+)?[)%$€£ ]*|inf)")


def find_dialect(head: bytes, delimiter: str | None = None, quote: str | None = None) -> Dialect:
    sample = _first_lines(head, SAMPLE_ROWS)
    delimiter = delimiter or stated_separator(sample)
    candidates = CANDIDATES if delimiter is None else [SPACES if delimiter == " " else Dialect(delimiter)]
    scores = {quoted: _steadiness(quoted, sample) for each in candidates for quoted in [_quoted(each, sample, quote)]}
    best = max(scores, key=scores.__getitem__)
    return best if delimiter or scores[best][0] else Dialect()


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


def _quoted(dialect: Dialect, sample: bytes, quote: str | None) -> Dialect:
    """The dialect with the quoting that the sample shows."""
    delimiter = re.escape(dialect.delimiter)

    def has(pattern: str) -> bool:
        return re.search(pattern.encode(), sample, re.MULTILINE) is not None

    single = b"'" in sample and has(f"(^|{delimiter}) *'[^'\n]*'({delimiter}|\r?$)")
    quote = "'" if single and not has(f"(^|{delimiter}) *(\"|'[^'\n]*$)") else quote or '"'
    escaped = has(rf"\\{quote}[^{delimiter}{quote}\r\n]") and not has(f"{quote}{quote}[^{delimiter}\r\n]")
    padded = f"{delimiter} +{quote}"
    gap = dialect.gap or (padded if dialect.delimiter != "\t" and has(padded) else None)
    return replace(dialect, quote=quote, escape="\\" if escaped else None, gap=gap)


def _steadiness(dialect: Dialect, sample: bytes) -> tuple[float, int]:
    """The share of rows with the usual width, and then the width if spaces separate, or else how few numbers
    are left stuck to other text."""
    aligned = dialect.gap in (SPACES.gap, WIDE_SPACES.gap)
    if dialect.delimiter.encode() not in sample and not aligned:
        return 0, 0
    rows = dialect.rows(sample)
    width = usual_width(rows)
    share = sum(len(row.cells) == width for row in rows) / max(len(rows), 1)
    if width == 1 or (aligned and share < 0.6):
        return 0, 0
    if aligned:
        # Spaces are the last resort, since text and padded commas are full of them.
        return share / 2, width
    return share, -sum(
        cell[:1].isdigit() and not NUMBER_OR_DATE.fullmatch(cell) for row in rows[-3:] for cell in row.cells
    )

"""From a file to the reader for its format."""

from collections import Counter
from dataclasses import dataclass, field

from headframe.infra.location import Entry
from headframe.reading.delimited import DelimitedReader
from headframe.reading.dialect import find_dialect
from headframe.reading.files import format_of
from headframe.reading.header import arff_layout, find_layout, is_arff
from headframe.reading.jsonl import JsonLinesReader
from headframe.reading.limits import MAX_COLUMNS
from headframe.reading.parquet import ParquetReader
from headframe.reading.reader import Reader
from headframe.reading.text import HEAD_BYTES, whole_text
from headframe.reading.workbook import read_sheet
from headframe.schemas.errors import HeadframeError
from headframe.schemas.source import Source

SAMPLE_LINES = 20


@dataclass(frozen=True)
class Hints:
    """What helps to open a file: the user's settings, and what other files have shown."""

    source: Source
    names: list[str] = field(default_factory=list)
    """Names that a header would hold."""
    header: bool | None = None
    """What to assume where a file leaves its first row ambiguous; None refuses the file."""


def open_reader(file: Entry, hints: Hints) -> Reader:
    try:
        reader = _open(file, hints)
    except OSError as error:
        raise HeadframeError(
            f"Cannot read {file.location}: {error.strerror or error}. Check that it is still there, and its permissions."
        ) from error
    if len(reader.names) > MAX_COLUMNS:
        raise HeadframeError(
            f"{file.location} has {len(reader.names):,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Export fewer; or if that is not its true width, set source.delimiter."
        )
    if repeated := [name for name, count in Counter(reader.names).items() if count > 1]:
        raise HeadframeError(
            f"{file.location} has two columns named {repeated[0]!r}. Rename one; "
            "or if its first row is data, set source.header to false."
        )
    return reader


def _open(file: Entry, hints: Hints) -> Reader:
    source, kind = hints.source, format_of(file)
    if kind == "parquet":
        return ParquetReader(file)
    text = read_sheet(file, source.sheet) if kind == "xlsx" else whole_text(file, source.encoding)
    head = next(text.blocks(), b"")
    if kind == "text" and head.lstrip().startswith((b"{", b"[{", b"[\n", b"[\r")):
        return JsonLinesReader(text, head)
    # Enough whole lines to judge by, however wide they are.
    sample = head[: head.find(b"\n", max(HEAD_BYTES // 4, SAMPLE_LINES * head.find(b"\n"))) + 1 or None]
    try:
        if is_arff(head):
            layout = arff_layout(head, source.delimiter)
        else:
            dialect = find_dialect(sample, "," if kind == "xlsx" else source.delimiter)
            layout = find_layout(sample, dialect, source.header, hints.names, hints.header)
    except HeadframeError as error:
        raise HeadframeError(f"{file.location}: {error}") from None
    return DelimitedReader(text, layout, head)

"""From a file to the reader for its format."""

from collections import Counter
from dataclasses import dataclass, field

from headframe.infra.location import Entry
from headframe.ingest.arff import is_arff, read_arff
from headframe.ingest.delimited import DelimitedReader
from headframe.ingest.dialect import find_dialect
from headframe.ingest.files import format_of, held_if_small
from headframe.ingest.header import Layout, find_layout
from headframe.ingest.jsonl import JsonLinesReader, is_json
from headframe.ingest.limits import MAX_COLUMNS
from headframe.ingest.parquet import ParquetReader
from headframe.ingest.reader import Reader
from headframe.ingest.text import TextRange, whole_text
from headframe.ingest.workbook import read_sheet
from headframe.schemas.errors import HeadframeError
from headframe.schemas.source import Source


@dataclass(frozen=True)
class Hints:
    """What helps to open a file: the user's settings, and what the table's first file has shown."""

    source: Source
    names: list[str] = field(default_factory=list)
    """Names that a header would hold."""
    header: bool | None = None
    """What to assume where a file leaves its first row ambiguous; None refuses the file."""
    layout: Layout | None = None
    preamble: bytes = b""
    """The lines above the first file's data. A file that starts with them shares its `layout`."""

    def after(self, first: Reader) -> "Hints":
        """Only the first file may have a header, as when `split` has cut one export into many."""
        names = first.names if first.has_header else []
        if isinstance(first, DelimitedReader) and not first.declared:
            return Hints(self.source, names, False, first.layout, first.preamble)
        return Hints(self.source, names, False)


def open_reader(file: Entry, hints: Hints) -> Reader:
    try:
        reader = _open(held_if_small(file), hints)
    except OSError as error:
        raise HeadframeError(
            f"Cannot read {file.location}: {error.strerror or error}. Check that it is there and readable."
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
    if kind == "text" and is_json(head):
        return JsonLinesReader(text, head)
    try:
        return _open_delimited(text, head, hints, "," if kind == "xlsx" else source.delimiter)
    except HeadframeError as error:
        raise HeadframeError(f"{file.location}: {error}") from None


def _open_delimited(text: TextRange, head: bytes, hints: Hints, delimiter: str | None) -> Reader:
    if is_arff(head):
        return DelimitedReader(text, head, *read_arff(head, delimiter))
    if hints.layout and head.startswith(hints.preamble):
        rows = hints.layout.dialect.rows(head[len(hints.preamble) :], limit=1)
        if rows and len(rows[0].cells) == len(hints.layout.fields):
            return DelimitedReader(text, head, hints.layout, {})
    layout = find_layout(head, find_dialect(head, delimiter), hints.source.header, hints.names, hints.header)
    return DelimitedReader(text, head, layout, {})

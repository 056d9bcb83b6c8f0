"""From a file to the reader for its format. Libraries parse; a reader gives the values as they came."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from headframe.ingest.files import SourceFile, held_if_small
from headframe.ingest.formats.arff import is_arff, open_arff
from headframe.ingest.formats.binary import HEAD_BYTES, open_binary
from headframe.ingest.formats.delimited import DelimitedReader
from headframe.ingest.formats.dialect import HIVE, Dialect, find_dialect
from headframe.ingest.formats.header import find_layout
from headframe.ingest.formats.jsonl import JsonLinesReader, is_json
from headframe.ingest.formats.reader import Layout, Reader, UnclearLayout
from headframe.ingest.formats.text import TextRange, whole_text
from headframe.ingest.formats.workbook import read_sheet
from headframe.ingest.limits import MAX_COLUMNS
from headframe.schemas.errors import HeadframeError
from headframe.schemas.source import Source

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_reader(file: SourceFile, source: Source, like: Layout | None = None, decimal: str | None = None) -> Reader:
    """`like` is the layout of earlier data, which settles what this file leaves open."""
    opened = open_file(file, source, decimal)
    with naming(file):
        reader = opened if isinstance(opened, Reader) else _open_text(opened, source, like)
    names = reader.layout.names
    if len(names) > MAX_COLUMNS:
        raise HeadframeError(
            f"{file.location} has {len(names):,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Export fewer; or if that is not its true width, set source.delimiter."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise HeadframeError(
            f"{file.location} has two columns named {repeated[0]!r}. Rename one; "
            "or if its first row is data, set source.header to false."
        )
    return reader


def open_file(file: SourceFile, source: Source, decimal: str | None = None) -> Reader | TextRange:
    """By content, since Hive's files have no extension and Excel's often have the wrong one."""
    try:
        file = held_if_small(file)
        head = file.location.read_bytes(0, HEAD_BYTES)
        if reader := open_binary(file, head):
            return reader
        return read_sheet(file, source.sheet, decimal) if head[:4] in _WORKBOOKS else whole_text(file, source.encoding)
    except OSError as error:
        raise HeadframeError(
            f"Cannot read {file.location}: {error.strerror or error}. Check that it is there and readable."
        ) from error


@contextmanager
def naming(file: SourceFile) -> Iterator[None]:
    try:
        yield
    except UnclearLayout as error:
        raise HeadframeError(f"{file.location}: {error}") from None


def _open_text(text: TextRange, source: Source, like: Layout | None) -> Reader:
    head, trust_quotes = text.head(), text.is_sheet or source.quote is not None
    if is_json(head) and not text.is_sheet:
        return JsonLinesReader(text, head)
    if is_arff(head):
        return open_arff(text, head, source.delimiter)
    if like and like.dialect and like.format == "text" and not text.is_sheet and head.startswith(like.preamble):
        rows = like.dialect.rows(head[len(like.preamble) :], limit=1)
        if rows and len(rows[0].cells) == len(like.names) + like.padding:
            return DelimitedReader(text, like, trust_quotes)
    dialect = Dialect() if text.is_sheet else find_dialect(head, source, like.dialect if like else None)
    mentioned = [source.target, source.basket, source.item, *(source.features or []), *source.ignore]
    known = like.names if like and like.has_header else [name for name in mentioned if isinstance(name, str)]
    # Only the first file need have a header, as when `split` has cut one export into many.
    layout = find_layout(head, dialect, source.header, known, False if like or dialect.delimiter == HIVE else None)
    layout = replace(layout, format="workbook" if text.is_sheet else "text", encoding=text.encoding or "utf-8")
    return DelimitedReader(text, layout, trust_quotes)

"""Text and worksheets with a basket a line."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pyarrow as pa

from headframe.core.dataset import ITEMS
from headframe.infra.location import Entry
from headframe.infra.mapreduce import Place
from headframe.ingest.baskets_layout import LineLayout, find_line_layout
from headframe.ingest.baskets_split import TextFault, split_lines
from headframe.ingest.files import format_of
from headframe.ingest.parts import Segment, cut_into_parts
from headframe.ingest.text import TextRange, range_starts, whole_text
from headframe.ingest.values import Spelling
from headframe.ingest.workbook import read_sheet
from headframe.schemas.errors import HeadframeError
from headframe.schemas.source import Source

BATCH_BYTES = 8 << 20
SAMPLED_FILES = 5


@dataclass(frozen=True)
class LinesPart:
    segments: list[Segment]
    source: Source
    known: list[str]
    """Items that help to read a file too short to speak for itself."""

    @property
    def place(self) -> Place:
        return self.segments[0].place

    def batches(self) -> Iterator[pa.RecordBatch]:
        spelling, known = Spelling.of(self.source), set(self.known)
        for file, start, stop in self.segments:
            text, layout = open_lines(file, self.source, known)
            skip = 0 if start else layout.skip
            for block in _gathered(replace(text, start=start, stop=stop).blocks()):
                with _naming(file):
                    baskets = split_lines(block.split(b"\n", skip)[-1] if skip else block, layout.separator, spelling)
                skip = 0
                if len(baskets):
                    yield pa.record_batch({ITEMS: baskets})


def line_parts(files: list[Entry], source: Source, known: list[str]) -> list[LinesPart]:
    if len(files) > 1 and not known:
        known = _spaced_names(sorted(files, key=lambda file: -file.size)[:SAMPLED_FILES], source)
    groups = cut_into_parts(files, lambda file, offset: range_starts(_text_of(file, source), offset))
    return [LinesPart(segments, source, known) for segments in groups]


def open_lines(file: Entry, source: Source, known: set[str]) -> tuple[TextRange, LineLayout]:
    text = _text_of(file, source)
    delimiter = "," if format_of(file) == "xlsx" else source.delimiter
    with _naming(file):
        return text, find_line_layout(next(text.blocks(), b""), delimiter, source.header, known)


def _text_of(file: Entry, source: Source) -> TextRange:
    return read_sheet(file, source.sheet) if format_of(file) == "xlsx" else whole_text(file, source.encoding)


def _spaced_names(files: list[Entry], source: Source) -> list[str]:
    """A name with a space in it, so that a file holding only `whole milk` is not read as two items."""
    for file in files:
        text, layout = open_lines(file, source, set())
        with _naming(file):
            head = split_lines(next(text.blocks(), b"").split(b"\n", layout.skip)[-1], layout.separator, Spelling())
        if spaced := [name for name in head.values.dictionary.to_pylist() if " " in name]:
            return spaced[:1]
    return []


def _gathered(blocks: Iterator[bytes]) -> Iterator[bytes]:
    held: list[bytes] = []
    for block in blocks:
        held.append(block)
        if sum(map(len, held)) >= BATCH_BYTES:
            yield b"".join(held)
            held = []
    if held:
        yield b"".join(held)


@contextmanager
def _naming(file: Entry) -> Iterator[None]:
    try:
        yield
    except TextFault as fault:
        raise HeadframeError(f"{file.location} {fault}") from None

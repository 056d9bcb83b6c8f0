"""Text and worksheets with a basket a line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from headframe.core.dataset import ITEMS
from headframe.infra.mapreduce import Place
from headframe.ingest.account import Account
from headframe.ingest.baskets.layout import LineLayout, find_line_layout
from headframe.ingest.baskets.split import split_lines
from headframe.ingest.files import SourceFile
from headframe.ingest.formats import naming, open_file
from headframe.ingest.formats.reader import Layout
from headframe.ingest.formats.text import TextRange, range_starts
from headframe.ingest.parts import Batch, Readable
from headframe.ingest.ranges import FileRange, cut_into_parts
from headframe.ingest.spec import ReadSpec, value_format
from headframe.ingest.table import Table
from headframe.ingest.types import Types
from headframe.ingest.values import ValueFormat
from headframe.schemas.errors import HeadframeError
from headframe.schemas.source import Source

BATCH_MEGABYTES = 8
SAMPLED_FILES = 5


@dataclass(frozen=True)
class LinesPart:
    ranges: list[FileRange]
    spec: ReadSpec
    known: list[str]

    @property
    def place(self) -> Place:
        return self.ranges[0].place

    def batches(self, account: Account) -> Iterator[Batch]:
        known = set(self.known)
        for file, start, stop in self.ranges:
            text, layout = open_lines(file, self.spec.source, known)
            skip = 0 if start else layout.skip
            for block in replace(text, start=start, stop=stop).blocks(BATCH_MEGABYTES):
                with naming(file):
                    baskets = split_lines(block.split(b"\n", skip)[-1], layout.separator, self.spec.values)
                skip = 0
                if len(rows := pa.record_batch({ITEMS: baskets})):
                    yield Batch(rows, rows.select([]))


@dataclass(frozen=True)
class Lines(Table):
    """A table without columns."""

    known: list[str]
    """Items met elsewhere. They help to find the separator and the header of a short file."""

    @classmethod
    def open(cls, files: list[SourceFile], source: Source, known: list[str]) -> "Lines":
        text, found = open_lines(files[0], source, set(known))
        name = f"a basket a line, split at {found.separator!r}"
        layout = Layout(name, has_header=False, encoding=text.encoding or "utf-8", titles=found.skip)
        if len(files) > 1 and not known:
            known = _spaced_names(sorted(files, key=lambda file: -file.size)[:SAMPLED_FILES], source)
        return cls(files, ReadSpec(source, layout, value_format(source)), Types(), known)

    @property
    def notes(self) -> list[str]:
        skipped = (
            f"The first {self.spec.layout.titles} line(s) of {self.files[0].location} are a title or header, not "
            "baskets. If they are baskets, set source.header to false."
        )
        return [skipped] if self.spec.layout.titles and not self.spec.source.header else []

    def first_batch(self, spec: ReadSpec) -> None:
        return None

    def head_account(self) -> Account:
        return Account()

    def parts(self, spec: ReadSpec, counted: Sequence[str] = (), carried: Sequence[str] = ()) -> Sequence[Readable]:
        groups = cut_into_parts(self.files, lambda file, offset: range_starts(_text_of(file, spec.source), offset))
        return [LinesPart(ranges, spec, self.known) for ranges in groups]


def open_lines(file: SourceFile, source: Source, known: set[str]) -> tuple[TextRange, LineLayout]:
    text = _text_of(file, source)
    with naming(file):
        return text, find_line_layout(text.head(), "," if text.is_sheet else source.delimiter, source.header, known)


def _text_of(file: SourceFile, source: Source) -> TextRange:
    if not isinstance(text := open_file(file, source), TextRange):
        raise HeadframeError(f"{file.location} is not text, as the other files of baskets are. Leave it out.")
    return text


def _spaced_names(files: list[SourceFile], source: Source) -> list[str]:
    """A name with a space in it, so that a file holding only `whole milk` is not read as two items."""
    for file in files:
        text, layout = open_lines(file, source, set())
        with naming(file):
            head = split_lines(text.head().split(b"\n", layout.skip)[-1], layout.separator, ValueFormat())
        if spaced := [name for name in head.values.dictionary.to_pylist() if " " in name]:
            return spaced[:1]
    return []

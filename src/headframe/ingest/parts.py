"""One task's share of a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from headframe.infra.location import Entry
from headframe.infra.mapreduce import Place
from headframe.ingest.conform import find_name
from headframe.ingest.files import part_bytes, partition_values
from headframe.ingest.formats import Hints, open_reader
from headframe.ingest.reader import Block, Fault, Reader, Types
from headframe.ingest.values import CATEGORY, Spelling, as_text, is_number
from headframe.schemas.errors import HeadframeError

FILE_COST = 16 << 10
"""Opening a file takes about as long as reading this many bytes."""


class Segment(NamedTuple):
    """A file, or the rows that start in a range of its bytes."""

    file: Entry
    start: int = 0
    stop: int | None = None

    @property
    def place(self) -> Place:
        """Its middle, since its start is often the end of an HDFS block."""
        return Place(self.file.location, min((self.start + (self.stop or self.file.size)) // 2, self.file.size - 1))


def cut_into_parts(files: list[Entry], starts_of: Callable[[Entry, int], list[int]]) -> list[list[Segment]]:
    """Cut large files, at `starts_of(file, offset in the input)`, and gather small ones. The order is kept."""
    parts: list[list[Segment]] = []
    offset = room = 0
    for file in files:
        starts = [0] if file.size <= part_bytes(offset) else starts_of(file, offset)
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            if len(starts) > 1 or room < file.size:
                parts.append([])
                room = part_bytes(offset)
            parts[-1].append(Segment(file, start, stop))
            room -= file.size + FILE_COST
        offset += file.size + FILE_COST
    return parts


@dataclass(frozen=True)
class Form:
    """What all the files of a table share."""

    hints: Hints
    spelling: Spelling
    columns: pa.Table
    """No rows: only the names and the types."""
    positions: list[str]
    """The names for a file that has no header."""

    def blocks(self, reader: Reader, segment: Segment, types: Types) -> Iterator[Block]:
        """A segment's blocks with the table's names for their columns, in the order of `types`."""
        if not reader.names:
            return
        folders = partition_values(segment.file.location, self.hints.source.path)
        own = {name: self._name_in(reader, name) for name in types}
        if lacking := [name for name, found in own.items() if found is None and name not in folders]:
            raise HeadframeError(
                f"{segment.file.location} has no column {lacking[0]!r}, which the rest of the data has. "
                "Give every file the same columns, or narrow the path so that it leaves this file out."
            )
        asked = {found: types[name] for name, found in own.items() if found} or {reader.names[0]: pa.string()}
        for block in reader.blocks(asked, self.spelling, segment.start, segment.stop):
            columns = {
                name: block.rows.column(found) if found else _constant(folders[name], len(block.rows))
                for name, found in own.items()
            }
            yield replace(block, rows=pa.record_batch(columns))

    def _name_in(self, reader: Reader, name: str) -> str | None:
        if reader.has_header or not self.positions:
            return find_name(name, reader.names)
        if len(reader.names) != len(self.positions):
            raise HeadframeError(
                f"{reader.file.location} has no header and {len(reader.names)} columns, where the rest of the data "
                f"has {len(self.positions)}. Give it the same columns, or narrow the path so that it is left out."
            )
        return reader.names[self.positions.index(name)] if name in self.positions else None


@dataclass(frozen=True)
class Part:
    index: int
    segments: list[Segment]
    form: Form

    @property
    def place(self) -> Place:
        return self.segments[0].place

    def readers(self) -> Iterator[tuple[Reader, Segment]]:
        for segment in self.segments:
            yield open_reader(segment.file, self.form.hints), segment

    def batches(self, types: Types | None = None) -> Iterator[pa.RecordBatch]:
        """Every row in exactly the given types, by default the table's; or an error naming the file and line."""
        types = types or {column.name: column.type for column in self.form.columns.schema}
        for reader, segment in self.readers():
            lines_read = 0
            for block in self.form.blocks(reader, segment, types):
                faults = list(block.faults)
                columns = {
                    name: self._cast(block, name, kind, faults, not reader.delimiter) for name, kind in types.items()
                }
                if faults:
                    fault = min(faults, key=lambda fault: fault.line)
                    fault = fault._replace(line=reader.lines_before(segment.start) + lines_read + fault.line)
                    raise HeadframeError(f"{segment.file.location}, {fault}. Correct or remove that row.")
                lines_read += block.length
                if len(block.rows):
                    yield pa.record_batch(columns)

    def _cast(self, block: Block, name: str, kind: pa.DataType, faults: list[Fault], typed: bool) -> pa.Array:
        values, spelling = block.rows.column(name), self.form.spelling
        if kind == CATEGORY:
            return spelling.categories(values)
        if kind == pa.string():
            return as_text(values) if typed else pc.if_else(pc.not_equal(values, ""), values, None)
        if kind == pa.float64() and not is_number(values.type):
            numbers, stray = spelling.numbers(values)
            if len(stray):
                faults.append(Fault(block.lines()[stray[0]], name, str(values[int(stray[0])]), "is not a number"))
            return numbers
        if values.type == pa.string() and kind in (pa.int64(), pa.bool_()):
            values = spelling.text(values)
            values = spelling.plain(values) if kind == pa.int64() else values
        try:
            return values.cast(kind, safe=kind != pa.float64())
        except pa.ArrowException as error:
            faults.append(Fault(1, name, None, f"or a later row does not fit the type {kind} ({error})"))
            return values


def _constant(value: str | None, rows: int) -> pa.Array:
    return pa.repeat(pa.scalar(value, pa.string()), rows)

"""The job that converts a table: parse, type, reject, profile and write, all in one pass."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.infra.mapreduce import Pair
from headframe.ingest.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_REJECTED_ROWS
from headframe.ingest.parts import Part
from headframe.ingest.reader import Block, Fault
from headframe.ingest.spec import ColumnSpec
from headframe.ingest.values import CATEGORY, Spelling, as_text, positions
from headframe.schemas.errors import HeadframeError
from headframe.steps.stage.chunks import ChunkWriter, chunk_rows
from headframe.steps.stage.gathering import Conversion, report

MAX_SHOWN_CHARACTERS = 200


@dataclass(frozen=True)
class Outcome:
    """What became of one segment of a file."""

    file: str
    lines: int
    rows: int
    faults: list[Fault]
    """Their lines count from the start of the segment."""


class ConvertTable(Conversion[tuple[list[ColumnSpec], ChunkWriter]]):
    """It reports each chunk that it writes, and the `Outcome` of each segment."""

    def mapper(self, _: None, part: Part) -> Iterator[Pair]:
        columns, writer = self.config
        types = {column.name: pa.float64() if _is_numeric(column) else CATEGORY for column in columns}
        buffer, rejected = _Buffer(columns, writer, part.index), 0
        for reader, segment in part.readers():
            lines, rows, faults = 0, 0, []
            for block in part.form.blocks(reader, segment, types):
                good, bad = convert_block(block, columns, part.form.spelling)
                faults += [fault._replace(line=lines + fault.line) for fault in bad]
                lines, rows, rejected = lines + block.length, rows + len(good), rejected + len(bad)
                if rejected > MAX_REJECTED_ROWS:
                    first = (faults or bad)[0]
                    first = first._replace(line=reader.lines_before(segment.start) + first.line)
                    raise too_many_rejected(f"{segment.file.location}, {first}")
                yield from buffer.add(good)
            yield ("outcome", part.index), Outcome(segment.file.location.uri, lines, rows, faults)
        yield from buffer.flush()


def convert_block(block: Block, columns: list[ColumnSpec], spelling: Spelling) -> tuple[pa.RecordBatch, list[Fault]]:
    """The good rows in their staged types, and the first fault of each other row."""
    arrays: dict[str, pa.Array] = {}
    bad: dict[int, tuple[str, str | None, str]] = {}

    def reject(name: str, rows: np.ndarray, reason: str) -> None:
        for row, value in zip(rows.tolist(), as_text(block.rows.column(name).take(rows)).to_pylist(), strict=True):
            bad.setdefault(row, (name, value or None, reason))

    for column in columns:
        values = block.rows.column(column.name)
        if _is_numeric(column):
            arrays[column.name], stray = spelling.numbers(values, column.source_type)
        else:
            arrays[column.name] = spelling.categories(values, column.source_type)
            stray = _stray_classes(arrays[column.name], column)
        if len(stray) and column.role != "ignored":
            reject(
                column.name,
                stray,
                "is not true or false" if column.source_type == "boolean" else "is not a finite number",
            )
        if column.role == "target" and arrays[column.name].null_count:
            reject(column.name, positions(arrays[column.name].is_null()), "is missing, and a row needs its target")
    rows, faults = pa.record_batch(arrays), block.faults
    if bad:
        lines, keep = block.lines(), np.ones(len(rows), bool)
        keep[list(bad)] = False
        rows, faults = rows.filter(keep), [*faults, *(Fault(int(lines[row]), *why) for row, why in bad.items())]
    shortened = [fault._replace(value=fault.value and fault.value[:MAX_SHOWN_CHARACTERS]) for fault in faults]
    return rows, sorted(shortened, key=lambda fault: fault.line)


def check_categories(column: ColumnSpec, count: int) -> None:
    if column.role == "target" and count > MAX_CLASSES:
        raise HeadframeError(
            f"The target {column.name!r} has over {MAX_CLASSES:,} classes, the limit. Check source.target; "
            "to predict a quantity, use the algorithm curve."
        )
    if column.role == "feature" and count > MAX_CATEGORIES:
        raise HeadframeError(
            f"Column {column.name!r} has over {MAX_CATEGORIES:,} categories, the limit. "
            "Add it to source.ignore, or group its values."
        )


def too_many_rejected(example: str) -> HeadframeError:
    return HeadframeError(
        f"Over {MAX_REJECTED_ROWS:,} rows are rejected, the limit, so the data is not what its first rows suggest. "
        f"One is {example}. Correct the export, or see source.missing and source.categorical."
    )


def _is_numeric(column: ColumnSpec) -> bool:
    """An ignored column is staged for validation alone, where a long whole number must keep every digit."""
    return column.kind == "numeric" and not (column.role == "ignored" and column.source_type == "integer")


def _stray_classes(values: pa.DictionaryArray, column: ColumnSpec) -> np.ndarray:
    """A word among numbered classes is a fault, not one more class."""
    if column.role != "target" or column.source_type == "text":
        return np.empty(0, np.int64)
    if column.source_type == "boolean":
        strays = [index for index, word in enumerate(values.dictionary.to_pylist()) if word not in ("true", "false")]
    else:
        strays = Spelling().numbers(values.dictionary)[1].tolist()
    return positions(pc.is_in(values.indices, pa.array(strays, pa.int32())))


class _Buffer:
    """Gathers batches into chunks."""

    def __init__(self, columns: list[ColumnSpec], writer: ChunkWriter, part: int) -> None:
        self._columns, self._writer, self._part = columns, writer, part
        self._batches: list[pa.RecordBatch] = []
        self._rows = self._written = 0

    def add(self, rows: pa.RecordBatch) -> Iterator[Pair]:
        while len(rows):
            room = chunk_rows(len(self._columns)) - self._rows
            self._batches.append(rows.slice(0, room))
            self._rows += len(self._batches[-1])
            if len(rows) >= room:
                yield from self.flush()
            rows = rows.slice(min(room, len(rows)))

    def flush(self) -> Iterator[Pair]:
        if not self._rows:
            return
        arrays = {
            column.name: pa.chunked_array(batch[column.name] for batch in self._batches) for column in self._columns
        }
        self._batches, self._rows, self._written = [], 0, self._written + 1
        for column in self._columns:
            if not _is_numeric(column):
                arrays[column.name] = arrays[column.name].unify_dictionaries()
                check_categories(column, len(arrays[column.name].chunk(0).dictionary))
        target = next(column.name for column in self._columns if column.role == "target")
        extras = tuple(column.name for column in self._columns if column.role == "ignored")
        yield from report(self._part, *self._writer.write(f"{self._part:05d}-{self._written}", arrays, target, extras))

"""ORC files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.orc

from headframe.core.splits import BATCH_CELLS, BATCH_ROWS
from headframe.ingest.files import SourceFile, hive_transactional, part_bytes
from headframe.ingest.formats.reader import Block, TypedReader, Wanted, damaged
from headframe.ingest.snapshots.fields import children, map_fields
from headframe.ingest.values import as_text

_IS_RECENT_ARROW = hasattr(pyarrow.orc.ORCFile, "iter_batches")
_ACID_COLUMNS = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"]


class OrcReader(TypedReader):
    """Arrow does not tell where stripes lie, so their positions are spread evenly over the file."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        with self._open() as orc:
            # Parquet has no unions, so their values become text.
            fields = [each.with_type(pa.string()) if _holds(pa.types.is_union, each) else each for each in orc.schema]
            self.declare("orc", pa.schema(map_fields(each, _as_meant) for each in fields))
            self._positions = [stripe * file.size // orc.nstripes for stripe in range(orc.nstripes)]
        if self.schema.names == _ACID_COLUMNS:
            raise hive_transactional(file.location)

    def starts(self, offset: int) -> list[int]:
        starts = [0]
        for position in self._positions:
            if position - starts[-1] >= part_bytes(offset + starts[-1]):
                starts.append(position)
        return starts

    def rows_before(self, start: int) -> int:
        with self._open_by_row() as orc:
            return orc.read_stripe(self._positions.index(start)).row_offset

    def blocks(self, wanted: Wanted, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        # By position, since Arrow takes a dot in a name for a path.
        columns = [index for index, name in enumerate(self.schema.names) if name in wanted]
        timed = [index for index in columns if _holds(pa.types.is_timestamp, self.schema[index])]
        others = [index for index in columns if index not in timed]
        with self._open() as orc:
            for stripe, position in enumerate(self._positions):
                if start <= position and (stop is None or position < stop):
                    times, done = self._timestamps(orc, stripe, timed) if timed else {}, 0
                    for rows in _batches(orc, stripe, others, min(BATCH_ROWS, BATCH_CELLS // len(wanted))):
                        found = dict(zip(rows.schema.names, rows.columns, strict=True))
                        found |= {name: as_text(found[name]) for name in found if self.declared[name] == pa.string()}
                        found |= {name: values.slice(done, len(rows)) for name, values in times.items()}
                        yield Block.of(pa.record_batch(found))
                        done += len(rows)

    def _timestamps(self, orc: pyarrow.orc.ORCFile, stripe: int, columns: list[int]) -> dict[str, pa.Array]:
        """Arrow reads only the years 1678 to 2261. A stripe with others is left to pyorc, which is slower."""
        fields = [self.schema[index] for index in columns]
        arrays = None
        with suppress(pa.ArrowInvalid):
            # Older releases give a wrong year in place of this error.
            if _IS_RECENT_ARROW:
                arrays = orc.read_stripe(stripe, columns).cast(pa.schema(fields), safe=False).columns
        if arrays is None:
            with self._open_by_row(columns) as slow:
                rows = slow.read_stripe(stripe)
                pieces = [pa.array(each, pa.struct(fields)) for each in iter(lambda: rows.read(BATCH_ROWS), [])]
            arrays = pa.concat_arrays(pieces).flatten()
        return {field.name: values for field, values in zip(fields, arrays, strict=True)}

    @contextmanager
    def _open(self) -> Iterator[pyarrow.orc.ORCFile]:
        with self.file.location.open() as source:
            try:
                yield pyarrow.orc.ORCFile(source)
            except (pa.ArrowException, OSError, ValueError, RuntimeError) as error:
                raise damaged(self.file, error) from error

    @contextmanager
    def _open_by_row(self, columns: list[int] | None = None) -> Iterator[Any]:
        import pyorc

        converters: Any = {pyorc.TypeKind.TIMESTAMP: _Microseconds}
        with self.file.location.open() as source:
            yield pyorc.Reader(source, column_indices=columns, converters=converters)


class _Microseconds:
    """A converter for pyorc. Its own makes a `datetime`, which is slow and has no year 0."""

    to_orc = None

    @staticmethod
    def from_orc(seconds: int, nanoseconds: int, _: object) -> int:
        return seconds * 1_000_000 + nanoseconds // 1000


def _as_meant(field: pa.Field) -> pa.Field:
    # Spark stores a timestamp without a zone as a number, and notes its type beside it.
    if (field.metadata or {}).get(b"spark.sql.catalyst.type") == b"timestamp_ntz":
        return field.with_type(pa.timestamp("us"))
    return field.with_type(pa.timestamp("us", field.type.tz)) if pa.types.is_timestamp(field.type) else field


def _batches(orc: pyarrow.orc.ORCFile, stripe: int, columns: list[int], size: int) -> Iterator[pa.RecordBatch]:
    if _IS_RECENT_ARROW:
        return orc.iter_batches(size, [stripe], columns)
    # Older releases of Arrow hold the whole stripe.
    rows = orc.read_stripe(stripe, columns)
    return (rows.slice(start, size) for start in range(0, len(rows), size))


def _holds(test: Callable[[pa.DataType], bool], field: pa.Field) -> bool:
    return test(field.type) or any(_holds(test, each) for each in children(field.type))

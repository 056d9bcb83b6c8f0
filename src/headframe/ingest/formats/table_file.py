"""A file of a Delta or Iceberg table: under the table's names and types, and without its deleted rows."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap64

from headframe.ingest.files import SourceFile, held_if_small
from headframe.ingest.formats.reader import Block, Layout, Reader, TypedReader, Wanted, damaged
from headframe.ingest.snapshots import TableFile, Vector, unpack_schema
from headframe.ingest.snapshots.fields import Unidentified, as_declared, find_stored
from headframe.ingest.values import as_text
from headframe.schemas.errors import HeadframeError

_VECTOR_MAGIC = b"\xd1\xd3\x39\x64"


class TableFileReader(Reader):
    """A row's line is its place in the file, deleted rows included."""

    def __init__(self, file: SourceFile, entry: TableFile, open_typed: Callable[[SourceFile], TypedReader]) -> None:
        self.file, self._entry, self._open_typed = file, entry, open_typed
        self._stored, self._schema = open_typed(file), unpack_schema(entry.schema)
        self.layout = Layout(entry.format, self._schema.names)
        self.declared = {each.name: each.type for each in self._schema}

    def starts(self, offset: int) -> list[int]:
        return self._stored.starts(offset)

    def blocks(self, wanted: Wanted, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        positions, keys = self._deleted_positions(), self._deleted_keys()
        fields = [*map(self._schema.field, wanted), *(field for key, _ in keys for field in key)]
        first = self._stored.rows_before(start) if start and len(positions) else 0
        for columns in self._columns(fields, wanted, start, stop):
            length, rest = len(columns[0]), iter(columns[len(wanted) :])
            kept = np.ones(length, bool)
            kept[positions[slice(*positions.searchsorted([first, first + length]))] - first] = False
            for key, deleted in keys:
                kept &= ~pc.is_in(_joined([next(rest) for _ in key]), deleted).to_numpy(False)
            rows = pa.record_batch(columns[: len(wanted)], list(wanted))
            yield Block(rows if kept.all() else rows.filter(kept), length, partial(_lines, kept))
            first += length

    def _columns(
        self, fields: list[pa.Field], wanted: Wanted, start: int = 0, stop: int | None = None
    ) -> Iterator[list[pa.Array]]:
        try:
            found = list(zip(fields, find_stored(fields, list(self._stored.schema)), strict=True))
            own = {stored.name: wanted.get(field.name, False) for field, stored in found if stored}
            for block in self._stored.blocks(own or {self._stored.schema.names[0]: False}, start, stop):
                yield [self._column(block.rows, field, stored) for field, stored in found]
        except Unidentified:
            raise HeadframeError(
                f"{self.file.location} has no ids for its columns, and its table no mapping of their names. "
                "Have the table's files rewritten."
            ) from None
        except pa.ArrowException as error:
            raise HeadframeError(
                f"{self.file.location} does not fit its table's types ({error}). Have it rewritten."
            ) from error

    def _column(self, rows: pa.RecordBatch, field: pa.Field, stored: pa.Field | None) -> pa.Array:
        if stored is None:
            return pa.repeat(self._entry.constants.get(field.name, pa.nulls(1)).cast(field.type)[0], len(rows))
        values = rows.column(stored.name)
        # Widened here, the float 0.1 would become 0.10000000149.
        is_final = values.type in (pa.float32(), pa.dictionary(pa.int32(), field.type))
        return values if is_final else as_declared(values, field.type)

    def _deleted_positions(self) -> np.ndarray:
        found = [_read_vector(self._entry.vector, self.file)] if self._entry.vector else []
        for deletes in self._entry.position_deletes:
            for paths, positions in self._read_deletes(deletes):
                found.append(positions.filter(pc.equal(paths, self._entry.recorded_path)).to_numpy())
        return np.sort(np.concatenate([np.empty(0, np.int64), *found]))

    def _deleted_keys(self) -> list[tuple[pa.Schema, pa.Array]]:
        """The columns by which rows are deleted, and their deleted values."""
        found = defaultdict[bytes, list[pa.Array]](list)
        for deletes in self._entry.equality_deletes:
            found[deletes.schema] += map(_joined, self._read_deletes(deletes))
        return [(unpack_schema(key), pa.chunked_array(values, pa.binary()).unique()) for key, values in found.items()]

    def _read_deletes(self, deletes: TableFile) -> Iterator[list[pa.Array]]:
        file = SourceFile(deletes.location, deletes.size, "", {})
        try:
            reader = TableFileReader(held_if_small(file), deletes, self._open_typed)
        except OSError as error:
            raise HeadframeError(
                f"Cannot read {file.location}, which lists deleted rows ({error}). Restore it."
            ) from error
        return reader._columns(list(reader._schema), {"file_path": True})


def _read_vector(vector: Vector, of: SourceFile) -> np.ndarray:
    try:
        if not isinstance(data := vector.file, bytes):
            framed = data.read_bytes(vector.offset, vector.length)
            if zlib.crc32(framed[4:-4]) != int.from_bytes(framed[-4:]):
                raise ValueError(f"its deletion vector in {data} fails its checksum")
            data = framed[4:-4]
        if not data.startswith(_VECTOR_MAGIC):
            raise ValueError("its deletion vector is of an unknown kind")
        return np.array(BitMap64.deserialize(data[4:]).to_array(), np.int64)
    except (OSError, ValueError) as error:
        raise damaged(of, error) from error


def _joined(columns: list[pa.Array]) -> pa.Array:
    """Bytes for each row, equal where all the values are. Null equals null."""
    as_they_are = pa.types.is_binary, pa.types.is_fixed_size_binary, pa.uuid().equals
    texts = [
        (each if any(test(each.type) for test in as_they_are) else as_text(each)).cast(pa.binary()) for each in columns
    ]
    lengths = [as_text(pc.binary_length(each)).cast(pa.binary()) for each in texts]
    return pc.binary_join_element_wise(*lengths, *texts, b",", null_handling="replace")


def _lines(kept: np.ndarray) -> np.ndarray:
    return np.flatnonzero(kept) + 1

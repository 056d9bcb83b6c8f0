"""Files of rows that only Headframe reads: an index, then the rows as Arrow streams.

A local task maps the file and decodes nothing. On HDFS, where each request is slow, any run of rows takes two.
The index is int64s: the number of cuts, the row at each, and its byte.

A wide table on HDFS has a stream for each column between each two cuts, so that a few columns can be fetched alone.
Its index is 0, the length of a `_Grid`, and that.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from headframe.infra.codec import pack, unpack
from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Location

HEAD_BYTES = 1 << 17
"""Usually enough for the index, the schema and the dictionaries."""
WIDE = 64
"""Columns. Of fewer, fetching all takes less time than a request for each."""
REQUEST_BYTES, MAX_REQUESTS = 1 << 16, 32
"""Two runs of bytes are fetched together if they are this close, or to keep to this many requests."""

_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)

Between = Callable[[int, int], pa.Buffer]
"""Gives a range of a file's bytes."""


class _Grid(NamedTuple):
    names: list[str]
    cuts: list[int]
    offsets: np.ndarray
    """Where each stream starts, by row group and then by column; and where the last ends."""


def write(file: Location, rows: pa.RecordBatch, cuts: Sequence[int]) -> int:
    """Rows between one cut and the next can be read alone. Return the file's size."""
    with file.create() as sink:
        if isinstance(file, LocalLocation):
            # On a local disk, compressing takes longer than it saves, and any part of a mapped file can be read alone.
            index = _write_rows(sink, rows, [0, len(rows)], pa.ipc.IpcWriteOptions(use_threads=False))
        elif rows.num_columns < WIDE:
            index = _write_rows(sink, rows, cuts, _COMPRESSED)
        else:
            index = _write_grid(sink, rows, cuts)
        size = sink.tell()
        sink.seek(0)
        sink.write(index)
    return size


def read(file: Location, start: int, rows: int, columns: Sequence[str] | None) -> pa.Table:
    if isinstance(file, LocalLocation):
        with pa.memory_map(file.uri) as mapped:
            head = mapped.read_buffer()
    else:
        head = pa.py_buffer(file.read_bytes(0, HEAD_BYTES))

    def between(low: int, high: int) -> pa.Buffer:
        return head[low:high] if high <= len(head) else pa.py_buffer(file.read_bytes(low, high - low))

    return (_read_rows if _number(between(0, 8)) else _read_grid)(between, start, rows, columns)


def _write_rows(sink: BinaryIO, rows: pa.RecordBatch, cuts: Sequence[int], options: pa.ipc.IpcWriteOptions) -> bytes:
    sink.seek(_index_bytes(len(cuts)))
    offsets = []
    with pa.ipc.new_stream(sink, rows.schema, options=options) as writer:
        # The empty first batch makes Arrow write the schema and the dictionaries.
        for start, stop in pairwise([0, *cuts]):
            writer.write_batch(rows[start:stop])
            offsets.append(sink.tell())
    return np.array([len(cuts), *cuts, *offsets], "<i8").tobytes()


def _read_rows(between: Between, start: int, rows: int, columns: Sequence[str] | None) -> pa.Table:
    count = _number(between(0, 8))
    index = np.frombuffer(between(8, _index_bytes(count)), "<i8").tolist()
    cuts, offsets = index[:count], index[count:]
    first, last = bisect_right(cuts, start) - 1, bisect_left(cuts, start + rows)
    if first:
        stream = b"".join([between(_index_bytes(count), offsets[0]), between(offsets[first], offsets[last])])
    else:  # In one piece, so that a mapped file is not copied.
        stream = between(_index_bytes(count), offsets[last])
    schema = pa.ipc.read_schema(pa.py_buffer(stream))
    wanted = sorted(map(schema.get_field_index, columns or schema.names))
    _, *batches = pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False, included_fields=wanted))
    return pa.Table.from_batches(batches).select(columns or schema.names).slice(start - cuts[first], rows)


def _write_grid(sink: BinaryIO, rows: pa.RecordBatch, cuts: Sequence[int]) -> bytes:
    grid = _Grid(rows.schema.names, [*map(int, cuts)], np.zeros((len(cuts) - 1) * rows.num_columns + 1, "<i8"))
    length = len(pack(grid))
    offsets = [sink.seek(16 + length)]
    for start, stop in pairwise(cuts):
        for column in (rows.select([position])[start:stop] for position in range(rows.num_columns)):
            with pa.ipc.new_stream(stream := pa.BufferOutputStream(), column.schema, options=_COMPRESSED) as writer:
                writer.write_batch(column)
            offsets.append(offsets[-1] + sink.write(stream.getvalue()))
    grid.offsets[:] = offsets
    return np.array([0, length], "<i8").tobytes() + pack(grid)


def _read_grid(between: Between, start: int, rows: int, columns: Sequence[str] | None) -> pa.Table:
    names, cuts, offsets = unpack(between(16, 16 + _number(between(8, 16))).to_pybytes())
    groups = range(bisect_right(cuts, start) - 1, bisect_left(cuts, start + rows))
    wanted = set(columns or names)
    positions = [position for position, name in enumerate(names) if name in wanted]
    cells = np.add.outer(np.multiply(groups, len(names)), positions).ravel()
    streams = _fetched(between, offsets[cells], offsets[cells + 1])
    found = [pa.ipc.open_stream(stream, options=_ONE_THREAD).read_next_batch().column(0) for stream in streams]
    table = {names[position]: pa.chunked_array(found[at :: len(positions)]) for at, position in enumerate(positions)}
    return pa.table(table).select(columns or names).slice(start - cuts[groups[0]], rows)


def _fetched(between: Between, lows: np.ndarray, highs: np.ndarray) -> Iterator[pa.Buffer]:
    """Each of some ascending ranges."""
    gaps = lows[1:] - highs[:-1]
    widest = np.argsort(-gaps, kind="stable")[: MAX_REQUESTS - 1]
    for run in np.split(np.column_stack([lows, highs]), np.sort(widest[gaps[widest] > REQUEST_BYTES]) + 1):
        data = between(int(run[0, 0]), int(run[-1, 1]))
        yield from (data[low:high] for low, high in (run - run[0, 0]).tolist())


def _number(data: pa.Buffer) -> int:
    return int.from_bytes(data, "little")


def _index_bytes(cuts: int) -> int:
    return 8 * (1 + 2 * cuts)

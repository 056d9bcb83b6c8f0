"""Files of rows that only Headframe reads: an index, then an Arrow stream.

A local task maps the file and decodes nothing. On HDFS, where each request is slow, any run of rows takes two.
The index is int64s: the number of cuts, the row at each, and its byte.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Location

HEAD_BYTES = 1 << 17
"""Usually enough for the index, the schema and the dictionaries."""


def write(file: Location, rows: pa.RecordBatch, cuts: Sequence[int]) -> int:
    """Rows between one cut and the next can be read alone. Return the file's size."""
    # On a local disk, compressing takes longer than it saves, and any rows of a mapped file can be read alone.
    compression, cuts = (None, [0, len(rows)]) if isinstance(file, LocalLocation) else ("lz4", cuts)
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with file.create() as sink:
        sink.seek(_index_bytes(len(cuts)))
        offsets = []
        with pa.ipc.new_stream(sink, rows.schema, options=options) as writer:
            # The empty first batch makes Arrow write the schema and the dictionaries.
            for start, stop in pairwise([0, *cuts]):
                writer.write_batch(rows[start:stop])
                offsets.append(sink.tell())
        size = sink.tell()
        sink.seek(0)
        sink.write(np.array([len(cuts), *cuts, *offsets], "<i8").tobytes())
    return size


def read(file: Location, start: int, rows: int, columns: Sequence[str] | None) -> pa.Table:
    if isinstance(file, LocalLocation):
        with pa.memory_map(file.uri) as mapped:
            head = mapped.read_buffer()
    else:
        head = pa.py_buffer(file.read_bytes(0, HEAD_BYTES))

    def between(low: int, high: int) -> pa.Buffer:
        return head[low:high] if high <= len(head) else pa.py_buffer(file.read_bytes(low, high - low))

    count = int.from_bytes(between(0, 8), "little")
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


def _index_bytes(cuts: int) -> int:
    return 8 * (1 + 2 * cuts)

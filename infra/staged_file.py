"""Files of rows that only Headframe reads: Arrow's own format, which a local task maps and need not decode."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise

import pyarrow as pa

from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Location

_CUTS = b"headframe.cuts"


def write(file: Location, rows: pa.RecordBatch, cuts: Sequence[int]) -> int:
    """Rows between one cut and the next can be read alone. Return the file's size."""
    schema = rows.schema.with_metadata({_CUTS: json.dumps(cuts)})
    # On a local disk, compressing takes longer than it saves.
    options = pa.ipc.IpcWriteOptions(compression=None if isinstance(file, LocalLocation) else "lz4", use_threads=False)
    with file.create() as sink:
        with pa.ipc.new_file(sink, schema, options=options) as writer:
            for start, stop in pairwise(cuts):
                writer.write_batch(rows[start:stop])
        return sink.tell()


def read(file: Location, start: int, stop: int, columns: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
    is_mapped = isinstance(file, LocalLocation)
    with pa.memory_map(file.uri) if is_mapped else file.open() as source:
        reader = pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(use_threads=False))
        schema = reader.schema
        if columns and not is_mapped:
            wanted = sorted(map(schema.get_field_index, columns))
            reader = pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(use_threads=False, included_fields=wanted))
        for index, (low, high) in enumerate(pairwise(json.loads(schema.metadata[_CUTS]))):
            if max(low, start) < min(high, stop):
                rows = reader.get_batch(index).replace_schema_metadata()[max(start - low, 0) : stop - low]
                yield rows.select(columns) if columns else rows

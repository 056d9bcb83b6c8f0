"""Tables as folders of Parquet files."""

from contextlib import suppress
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from headframe.infra.location import Location
from headframe.schemas.errors import HeadframeError

TRIAL_ROWS = 4096
_FLOAT_BYTES = {"FLOAT": 4, "DOUBLE": 8}


def write_file(file: Location, table: pa.Table) -> None:
    with file.create() as sink:
        pq.write_table(table, sink, write_page_checksum=True)


def writer_for(sink: BinaryIO, first: pa.RecordBatch) -> pq.ParquetWriter:
    """A writer that skips dictionary encoding, or compression, for float columns whose first rows gain nothing."""
    trial = pa.BufferOutputStream()
    pq.write_table(pa.table(first.slice(0, TRIAL_ROWS)), trial)
    metadata = pq.read_metadata(pa.BufferReader(trial.getvalue()))
    written = metadata.row_group(0)
    # No reader skips rows by the statistics of a list or a map.
    flat = [leaf.path for leaf in metadata.schema if not leaf.max_repetition_level]
    repetitive, codecs = [], {}
    for leaf in map(written.column, range(written.num_columns)):
        width = _FLOAT_BYTES.get(leaf.physical_type)
        is_varied = width and 2 * leaf.total_uncompressed_size > width * leaf.num_values
        is_noise = is_varied and leaf.total_compressed_size > 0.95 * leaf.total_uncompressed_size
        codecs[leaf.path_in_schema] = "none" if is_noise else "snappy"
        if not is_varied:
            repetitive.append(leaf.path_in_schema)
    return pq.ParquetWriter(sink, first.schema, use_dictionary=repetitive, compression=codecs, write_statistics=flat)


def read_file(file: Location) -> pa.Table:
    data = file.read_bytes()
    try:
        return _parse(data)
    except (pa.ArrowException, OSError) as error:
        raise HeadframeError(
            f"{file} is damaged ({error}). Restore it from a backup, or use another version."
        ) from error


def read_if_whole(file: Location) -> pa.Table | None:
    """None if the file is absent or damaged. A fault of the store is still raised."""
    with suppress(FileNotFoundError):
        return parse_if_whole(file.read_bytes())
    return None


def parse_if_whole(data: bytes) -> pa.Table | None:
    with suppress(pa.ArrowException, OSError):
        return _parse(data)
    return None


def _parse(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read()


def write_table(folder: Location, table: pa.Table) -> None:
    write_file(folder / "part-00000.parquet", table)


def read_table(folder: Location) -> pa.Table:
    files = [entry.location for entry in folder.children() if entry.location.name.endswith(".parquet")]
    if not files:
        raise HeadframeError(f"{folder} holds no Parquet file. Restore it from a backup, or use another version.")
    return pa.concat_tables(read_file(file) for file in files)

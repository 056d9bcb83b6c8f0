"""Tables as folders of Parquet files."""

import pyarrow as pa
import pyarrow.parquet as pq

from headframe.infra.location import Location
from headframe.schemas.errors import HeadframeError


def write_file(file: Location, table: pa.Table) -> None:
    with file.create() as sink:
        pq.write_table(table, sink, write_page_checksum=True)


def read_file(file: Location) -> pa.Table:
    data = file.read_bytes()
    try:
        return pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read()
    except (pa.ArrowException, OSError) as error:
        raise HeadframeError(
            f"{file} is damaged ({error}). Restore it from a backup, or use another version."
        ) from error


def write_table(folder: Location, table: pa.Table, part: int = 0) -> None:
    write_file(folder / f"part-{part:05d}.parquet", table)


def read_table(folder: Location) -> pa.Table:
    files = [entry.location for entry in folder.children() if entry.location.name.endswith(".parquet")]
    if not files:
        raise HeadframeError(f"{folder} holds no Parquet file. Restore it from a backup, or use another version.")
    return pa.concat_tables(read_file(file) for file in files)

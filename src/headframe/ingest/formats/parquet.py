"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from headframe.core.splits import BATCH_CELLS, BATCH_ROWS
from headframe.infra.local_storage import LocalLocation
from headframe.ingest.files import SourceFile, part_bytes
from headframe.ingest.formats.reader import Block, TypedReader, Wanted, damaged


class ParquetReader(TypedReader):
    """A position in the file is that of a row group's first data page, or 0 for the first group."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        with self._open() as parquet:
            self._metadata, schema = parquet.metadata, parquet.schema_arrow
        self.declare("parquet", pa.schema(each for each in schema if not each.name.startswith("__index_level_")))
        groups = [self._metadata.row_group(index) for index in range(self._metadata.num_row_groups)]
        self._sizes = [group.total_byte_size for group in groups]
        offsets = (group.column(0).data_page_offset if group.num_columns else 0 for group in groups[1:])
        # An empty group has no page, but needs a position of its own.
        self._positions = list(accumulate(offsets, lambda last, offset: max(last + 1, offset), initial=0))

    def starts(self, offset: int) -> list[int]:
        """Parts are measured uncompressed, which is what they cost to read."""
        starts, begun = [0], 0
        for position, before in zip(self._positions, accumulate(self._sizes, initial=0), strict=False):
            if before - begun >= part_bytes(offset + begun):
                starts.append(position)
                begun = before
        return starts

    def rows_before(self, start: int) -> int:
        return sum(self._metadata.row_group(group).num_rows for group in range(self._positions.index(start)))

    def blocks(self, wanted: Wanted, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        encoded = [name for name, few in wanted.items() if few and self.declared[name] == pa.string()]
        batch_rows = min(BATCH_ROWS, BATCH_CELLS // len(wanted))
        with self._open(metadata=self._metadata, read_dictionary=encoded) as parquet:
            for group, position in enumerate(self._positions[: len(self._sizes)]):
                if start <= position and (stop is None or position < stop):
                    yield from map(Block.of, parquet.iter_batches(batch_rows, [group], list(wanted), use_threads=False))

    @contextmanager
    def _open(self, **options: object) -> Iterator[pq.ParquetFile]:
        with self.file.location.open() as source:
            try:
                # Buffered, so that memory does not follow the size of a row group. On HDFS each refill is a request.
                size = 1 << 16 if isinstance(self.file.location, LocalLocation) else 1 << 20
                # Before release 21, Arrow's buffer can fail on a sound file.
                size *= pa.cpp_version_info.major >= 21
                # Nanoseconds, Arrow's default for Hive's timestamps, end in 2262 and then wrap round.
                options |= {"coerce_int96_timestamp_unit": "us", "page_checksum_verification": True}
                yield pq.ParquetFile(source, buffer_size=size, pre_buffer=False, **options)
            except (pa.ArrowException, OSError) as error:
                raise damaged(self.file, error) from error

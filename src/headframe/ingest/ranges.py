"""Dividing an input's files among tasks."""

from collections.abc import Callable
from typing import NamedTuple

from headframe.infra.mapreduce import Place
from headframe.ingest.files import SourceFile, part_bytes

FILE_COST = 16 << 10
"""Opening a file takes about as long as reading this many bytes."""


class FileRange(NamedTuple):
    """A file, or the rows that start in a range of its bytes."""

    file: SourceFile
    start: int = 0
    stop: int | None = None

    @property
    def place(self) -> Place:
        """Its middle, since its start is often the end of an HDFS block."""
        return Place(self.file.location, min((self.start + (self.stop or self.file.size)) // 2, self.file.size - 1))


def cut_into_parts(files: list[SourceFile], starts_of: Callable[[SourceFile, int], list[int]]) -> list[list[FileRange]]:
    """Cut large files, at `starts_of(file, offset in the input)`, and gather small ones. The order is kept."""
    parts: list[list[FileRange]] = []
    offset = room = 0
    for file in files:
        starts = [0] if file.size <= part_bytes(offset) else starts_of(file, offset)
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            if len(starts) > 1 or room < file.size:
                parts.append([])
                room = part_bytes(offset)
            parts[-1].append(FileRange(file, start, stop))
            room -= file.size + FILE_COST
        offset += file.size + FILE_COST
    return parts

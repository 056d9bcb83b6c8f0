"""Reading a file for which each read is a request."""

import errno
import io
from typing import Any

import pyarrow as pa

from headframe.infra.location import Location
from headframe.schemas.errors import TransientError

# Small reads are rounded up, and small files are read whole.
LEAST_READ_BYTES, READ_AHEAD_BYTES = 32 << 10, 2 << 20
WHOLE_FILE_BYTES = 8 << 20


def open_remote(file: Location) -> pa.NativeFile:
    """Open a file for seeking and reading, through the location's own `read_bytes`."""
    if not (entry := file.stat()):
        raise FileNotFoundError(errno.ENOENT, "No such file or directory", file.uri)
    if entry.is_dir:
        raise IsADirectoryError(errno.EISDIR, "Is a directory", file.uri)
    if entry.size <= WHOLE_FILE_BYTES:
        return pa.BufferReader(file.read_bytes())
    return pa.PythonFile(_Ranges(file, entry.size), "r")


class _Ranges(io.RawIOBase):
    """A seekable file over range requests. It reads further ahead the longer reads follow on from each other, so that
    a few columns of a Parquet file cost only their own bytes.
    """

    def __init__(self, file: Location, size: int) -> None:
        self._file, self._size, self._position = file, size, 0
        self._start, self._held = 0, b""
        self._run = 0
        """The bytes fetched since the last jump."""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._size - self._position)
        if length <= 0:
            return 0
        if not 0 <= self._position - self._start <= len(self._held):
            self._start, self._held, self._run = self._position, b"", 0
        if (lacking := self._position + length - self._start - len(self._held)) > 0:
            self._fetch(max(lacking, min(self._run // 2, READ_AHEAD_BYTES), LEAST_READ_BYTES))
        buffer[:length] = memoryview(self._held)[self._position - self._start :][:length]
        self._position += length
        return length

    def _fetch(self, length: int) -> None:
        end = self._start + len(self._held)
        data = self._file.read_bytes(end, length := min(length, self._size - end))
        if len(data) != length:
            raise TransientError(f"{self._file} changed while it was read. Run again once its writer has finished.")
        self._start, self._held = self._position, self._held[self._position - self._start :] + data
        self._run += length

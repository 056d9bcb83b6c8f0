"""Reading a file for which each read is a request."""

import errno
import io
from typing import Any

import pyarrow as pa

from headframe.infra.location import Location
from headframe.schemas.errors import TransientError

# Small reads are rounded up, and small files are read whole.
READ_AHEAD_BYTES = 2 << 20
WHOLE_FILE_BYTES = 8 << 20


def open_remote(file: Location) -> pa.NativeFile:
    """Through the location's own `read_bytes`."""
    if not (entry := file.stat()):
        raise FileNotFoundError(errno.ENOENT, "No such file or directory", file.uri)
    if entry.is_dir:
        raise IsADirectoryError(errno.EISDIR, "Is a directory", file.uri)
    if entry.size <= WHOLE_FILE_BYTES:
        return pa.BufferReader(file.read_bytes())
    return pa.PythonFile(io.BufferedReader(_Ranges(file, entry.size), READ_AHEAD_BYTES), "r")


class _Ranges(io.RawIOBase):
    """A seekable file over range requests."""

    def __init__(self, file: Location, size: int) -> None:
        self._file, self._size, self._position = file, size, 0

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
        data = self._file.read_bytes(self._position, length)
        if len(data) != length:
            raise TransientError(f"{self._file} changed while it was read. Run again once its writer has finished.")
        buffer[:length] = data
        self._position += length
        return length

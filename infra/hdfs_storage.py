"""Storage on HDFS, through WebHDFS."""

import errno
import io
import posixpath
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Self

import pyarrow as pa

from headframe.infra.hadoop.settings import settings_for
from headframe.infra.hadoop.webhdfs import Result, WebHdfs
from headframe.infra.location import Connection, Entry, Location
from headframe.schemas.errors import HeadframeError

FOLDER_MODE = "770"
FILE_MODE = "660"
# Each read costs a redirect and a new connection, so small reads are rounded up and small files are read whole.
READ_AHEAD_BYTES = 2 << 20
WHOLE_FILE_BYTES = 8 << 20


class HdfsLocation(Location):
    def __init__(self, root: str, path: str, connection: Connection) -> None:
        """`root` is the scheme and authority. `path` is plain text, not percent-encoded."""
        self.root, self.connection = root, connection
        self.path = posixpath.normpath("/" + path.lstrip("/"))
        if root not in connection.clients:
            connection.clients[root] = WebHdfs(settings_for(root, connection.settings).namenodes(root))
        self.client = connection.clients[root]

    @property
    def uri(self) -> str:
        return self.root + self.path

    def __truediv__(self, relative: str) -> Self:
        return type(self)(self.root, f"{self.path}/{relative}", self.connection)

    @property
    def parent(self) -> Self:
        return self / ".."

    def status(self) -> dict[str, Any]:
        return self._call(lambda: self.client._get_file_status(self.path).json())["FileStatus"]

    def stat(self) -> Entry | None:
        try:
            return self._entry(self.status())
        except (FileNotFoundError, NotADirectoryError):
            return None

    def children(self) -> list[Entry]:
        try:
            listing = self._call(lambda: self.client._list_status(self.path).json())["FileStatuses"]["FileStatus"]
        except FileNotFoundError:
            return []
        by_name = {status["pathSuffix"]: status for status in listing}
        if "" in by_name:
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory", self.uri)
        return [(self / name)._entry(by_name[name]) for name in sorted(by_name)]

    def open(self) -> pa.NativeFile:
        entry = self._entry(self.status())
        if entry.is_dir:
            raise IsADirectoryError(errno.EISDIR, "Is a directory", self.uri)
        if entry.size <= WHOLE_FILE_BYTES:
            return pa.BufferReader(self.read_bytes())
        return pa.PythonFile(io.BufferedReader(_Ranges(self, entry.size), READ_AHEAD_BYTES), "r")

    def read_bytes(self, offset: int = 0, length: int | None = None) -> bytes:
        def read() -> bytes:
            with self.client._open(self.path, offset=offset, length=length) as response:
                return response.raw.read()

        return self._call(read)

    @contextmanager
    def create(self, mode: str = FILE_MODE) -> Iterator[BinaryIO]:
        # Spooled to disk, so that an upload cut short by a dying DataNode can be sent again.
        with tempfile.TemporaryDirectory(prefix="headframe-") as folder:
            spool = Path(folder) / "upload"
            with spool.open("wb") as file:
                yield file
            self.upload(spool, mode)

    def upload(self, source: Path, mode: str = FILE_MODE, replace: bool = True) -> None:
        """Put a local file here, whole or not at all."""
        drafts = []

        def send() -> None:
            # A fresh name each time, since a broken upload keeps its lease. Parquet readers pass over dot files.
            drafts.append(self.parent / f".{uuid.uuid4().hex}.tmp")
            with source.open("rb") as file:
                self.client.put(drafts[-1].path, file, mode)

        self.parent.make_folder()
        try:
            self._call(send)
            drafts[-1]._move(self, "OVERWRITE" if replace else "NONE")
            drafts.pop()
        finally:
            for draft in drafts:
                # One try only: HDFS may be what failed.
                with suppress(Exception):
                    self.client._delete(draft.path)

    def rename(self, target: Self) -> None:
        target.parent.make_folder()
        self._move(target, "NONE")

    def delete(self) -> None:
        self._call(lambda: self.client._delete(self.path, recursive=True))

    def make_folder(self) -> None:
        """Folders that HDFS makes on its own, on the way to a file, would get their parent's permissions."""
        self._call(lambda: self.client._mkdirs(self.path, permission=FOLDER_MODE))

    def _move(self, target: Self, option: str) -> None:
        """With an option, HDFS reports why a rename failed, and never moves a folder into an existing one."""
        tries = 0

        def move() -> None:
            nonlocal tries
            tries += 1
            self.client._rename(self.path, destination=target.path, renameoptions=option)

        try:
            target._call(move)
        except FileNotFoundError:
            # An earlier try may have worked, and only its answer been lost.
            if tries == 1 or not target.exists():
                raise FileNotFoundError(errno.ENOENT, "No such file or directory", self.uri) from None

    def _call(self, action: Callable[[], Result]) -> Result:
        return self.client.call(self.uri, action)

    def _entry(self, status: dict[str, Any]) -> Entry:
        return Entry(self, status["type"] == "DIRECTORY", status["length"], status["modificationTime"] * 1_000_000)


class _Ranges(io.RawIOBase):
    """A seekable file over range requests."""

    def __init__(self, file: HdfsLocation, size: int) -> None:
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
            raise HeadframeError(f"{self._file} changed while it was read. Run again once its writer has finished.")
        buffer[:length] = data
        self._position += length
        return length

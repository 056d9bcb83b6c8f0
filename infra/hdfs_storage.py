"""Storage on HDFS, through WebHDFS or HttpFS."""

import errno
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

import pyarrow as pa

from headframe.infra.hadoop.settings import settings_for
from headframe.infra.hadoop.web import ClusterError
from headframe.infra.hadoop.webhdfs import Result, Status, WebHdfs
from headframe.infra.location import Connection, Entry, Location, RemoteLocation
from headframe.infra.processes import attempts
from headframe.infra.remote_file import open_remote
from headframe.schemas.errors import HeadframeError

# The site's umask, or a default ACL, narrows these.
FOLDER_MODE, FILE_MODE = 0o777, 0o666
PRIVATE_FOLDER_MODE, PRIVATE_FILE_MODE = 0o700, 0o600
SET_ASIDE_SECONDS = 10


class HdfsLocation(RemoteLocation):
    _listed = False
    """Whether it came from its folder's listing."""

    def __init__(self, root: str, path: str, connection: Connection) -> None:
        super().__init__(root, path, connection)
        if root not in connection.clients:
            connection.clients[root] = WebHdfs(settings_for(root, connection.settings).namenodes(root))
        self.client = connection.clients[root]

    def status(self) -> Status:
        return self._call(lambda: self.client.file_status(self.path))

    def stat(self) -> Entry | None:
        return self._entry(status) if (status := self._status_if_any()) else None

    def children(self) -> list[Entry]:
        listing = self._listing()
        if listing is None and self._listed and self.name in (self.parent._listing() or {}):
            # It may have been made again meanwhile. If not, its name does not survive the way to the server.
            listing = self._listing()
            if listing is None:
                raise HeadframeError(f"HDFS lists {self}, but cannot find it by that name. Give it a plainer one.")
        if listing and "" in listing:
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory", self.uri)
        entries = []
        for name, status in sorted((listing or {}).items()):
            child = self / name
            child._listed = True
            entries.append(child._entry(status))
        return entries

    def open(self) -> pa.NativeFile:
        return open_remote(self)

    def read_bytes(self, offset: int = 0, length: int | None = None) -> bytes:
        return self._call(lambda: self.client.get(self.path, offset, length))

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        # Spooled to disk, so that an upload cut short by a dying DataNode can be sent again.
        with tempfile.TemporaryDirectory(prefix="headframe-") as folder:
            spool = Path(folder) / "upload"
            with spool.open("wb") as file:
                yield file
            self.upload(spool)

    def upload(self, source: Path, mode: int = FILE_MODE, replace: bool = True) -> None:
        """Put a local file here, whole or not at all."""
        drafts, size = [], source.stat().st_size

        def send() -> Status:
            # A fresh name each time, since a broken upload keeps its lease.
            drafts.append(self._hidden_sibling())
            with source.open("rb") as file:
                # requests would send an empty file in chunks, which some gateways refuse.
                self.client.put(drafts[-1].path, file if size else b"", mode)
            if (status := drafts[-1].status())["length"] != size:
                raise ClusterError(f"HDFS kept {status['length']:,} of the {size:,} bytes of {self}. Run again.")
            return status

        self.parent.make_folder()
        try:
            status = self._call(send)
            drafts[-1]._move(status, self, replace)
            drafts.pop()
        finally:
            for draft in drafts:
                draft._discard()

    def rename(self, target: Self) -> None:
        status = self.status()
        # HttpFS would move it into a folder that is in the way.
        if status["type"] == "DIRECTORY" and target.exists():
            raise _error(errno.EEXIST, target)
        target.parent.make_folder()
        self._move(status, target, replace=False)

    def replace(self, target: Self) -> None:
        status = self.status()
        target.parent.make_folder()
        self._move(status, target, replace=True)

    def delete(self) -> None:
        def remove() -> None:
            if not self.client.remove(self.path) and self.exists():
                raise ClusterError(f"HDFS did not delete {self}. Check the cluster with `headframe doctor`.")

        self._call(remove)

    def make_folder(self, private: bool = False) -> None:
        """Folders that HDFS makes on its own, on the way to a file, would get their parent's permissions."""
        if private:
            self.parent.make_folder()
        self._call(lambda: self.client.make_folders(self.path, PRIVATE_FOLDER_MODE if private else FOLDER_MODE))

    def _move(self, status: Status, target: Self, replace: bool) -> None:
        """HttpFS cannot replace a file, so there the old one is first set aside, and the name is free for a moment."""
        replaced: list[Self] = []
        try:
            for _ in attempts(self.client.endpoint.timeout):
                if self._try_move(status, target, replace):
                    return
                if old := target._status_if_any():
                    if not replace or old["type"] == "DIRECTORY":
                        raise _error(errno.EEXIST, target)
                    replaced.append(target._hidden_sibling())
                    with suppress(FileNotFoundError):
                        target._try_move(old, replaced[-1], replace=False)
                    if self._try_move(status, target, replace):
                        return
                elif not target.parent.exists():
                    raise _error(errno.ENOENT, target.parent)
            raise ClusterError(f"HDFS did not move {self} to {target}. Check the cluster with `headframe doctor`.")
        except BaseException:
            for file in replaced[-1:]:
                with suppress(HeadframeError, OSError):
                    file.rename(target)
            raise
        finally:
            # Should putting it back have failed too, it is the only copy.
            if replaced and target.exists():
                for file in replaced:
                    file._discard()

    def _try_move(self, status: Status, target: Self, replace: bool) -> bool:
        """Unless the server vouches for the move, look at what happened: an earlier try's answer may have been lost."""
        refusal = None
        try:
            if target._call(lambda: self.client.move(self.path, target.path, replace)):
                return True
        except (FileNotFoundError, FileExistsError) as error:
            refusal = error
        if self._holds(status):
            if refusal:
                raise refusal
            return False
        if target._holds(status):
            return True
        if not refusal and (nested := target / self.name)._holds(status):
            nested._try_move(status, self, replace=False)
            return False
        if replace and target._reappears():  # It arrived, and another writer is replacing it already.
            return True
        raise _error(errno.ENOENT, self)

    def _reappears(self) -> bool:
        """Whether a file is here, or comes while another writer may have it set aside."""
        return self.parent.exists() and any(self.exists() for _ in attempts(SET_ASIDE_SECONDS))

    def _holds(self, status: Status) -> bool:
        """Whether this path names the file or folder that had this status. Older gateways give no id."""
        facts = ["fileId"] if "fileId" in status else ["type", "length", "modificationTime"]
        found = self._status_if_any()
        return found is not None and all(found.get(fact) == status[fact] for fact in facts)

    def _listing(self) -> dict[str, Status] | None:
        """By name; None if nothing is here."""
        found: dict[str, Status] = {}
        after = ""
        while True:
            try:
                page, has_more = self._call(partial(self.client.list_page, self.path, after))
            except FileNotFoundError:
                return None
            found |= {status["pathSuffix"]: status for status in page}
            if not has_more:
                return found
            # HttpFS trims the name to start after, so it must be one that trimming leaves alone.
            names = [status["pathSuffix"] for status in page if status["pathSuffix"] == status["pathSuffix"].strip()]
            if not names or names[-1] == after:
                raise HeadframeError(f"HDFS does not list {self} beyond {after!r}. Give its files plainer names.")
            after = names[-1]

    def _status_if_any(self) -> Status | None:
        try:
            return self.status()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _hidden_sibling(self) -> Self:
        """Parquet readers pass over dot files."""
        return self.parent / f".{uuid.uuid4().hex}.tmp"

    def _discard(self) -> None:
        """Try twice and do not wait, since HDFS may be what failed."""
        for _ in range(2):
            with suppress(Exception):
                self.client.remove(self.path)
                return

    def _call(self, action: Callable[[], Result]) -> Result:
        return self.client.call(self.uri, action)

    def _entry(self, status: Status) -> Entry:
        return Entry(self, status["type"] == "DIRECTORY", status["length"], status["modificationTime"] * 1_000_000)


def _error(code: int, location: Location) -> OSError:
    return OSError(code, os.strerror(code), location.uri)

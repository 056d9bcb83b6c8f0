"""Storage in a folder of this machine."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

import pyarrow as pa

from headframe.infra.location import Connection, Entry, Location
from headframe.schemas.errors import TransientError

FOLDER_MODE = 0o770
FILE_MODE = 0o660

_REMEDIES = {
    errno.ENOSPC: "Free some space, or lower `keep`",
    errno.EDQUOT: "Free some space, lower `keep`, or raise the quota",
    errno.EFBIG: "Raise the limit on a file's size",
    errno.EROFS: "Mount it for writing, or choose another folder",
    **dict.fromkeys([errno.EACCES, errno.EPERM], "Have write access granted, or choose another folder"),
}


class LocalLocation(Location):
    def __init__(self, path: str | Path, connection: Connection) -> None:
        self.path, self.connection = Path(path).absolute(), connection

    @property
    def uri(self) -> str:
        return str(self.path)

    def __truediv__(self, relative: str) -> Self:
        return type(self)(self.path / relative, self.connection)

    @property
    def parent(self) -> Self:
        return type(self)(self.path.parent, self.connection)

    def stat(self) -> Entry | None:
        try:
            status = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Entry(self, stat.S_ISDIR(status.st_mode), status.st_size, status.st_mtime_ns)

    def children(self) -> list[Entry]:
        try:
            paths = sorted(self.path.iterdir())
        except FileNotFoundError:
            return []
        return [entry for path in paths if (entry := (self / path.name).stat())]

    def open(self) -> pa.NativeFile:
        return pa.OSFile(self.uri)

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        # Parquet readers pass over names that start with a dot.
        draft = self.path.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            with _writing(self.path):
                with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, FILE_MODE), "wb") as file:
                    yield file
                draft.replace(self.path)
        finally:
            with suppress(OSError):
                draft.unlink()

    def rename(self, target: Self) -> None:
        with _writing(target.path):
            if not self.path.is_dir():
                # rename(2) would replace an existing file; link(2) refuses to.
                target.path.hardlink_to(self.path)
                self.path.unlink()
                return
            try:
                self.path.rename(target.path)
            except OSError as error:
                if error.errno == errno.ENOTEMPTY:
                    raise FileExistsError(errno.EEXIST, "File exists", target.uri) from None
                raise

    def replace(self, target: Self) -> None:
        with _writing(target.path):
            self.path.replace(target.path)

    def sync(self) -> None:
        with _writing(self.path):
            for path in [*self.path.rglob("*"), self.path, self.path.parent]:
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                except OSError as error:
                    if error.errno != errno.EINVAL:  # Some network file systems cannot sync a folder.
                        raise
                finally:
                    os.close(descriptor)

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            if self.path.is_dir():
                shutil.rmtree(self.path)
            elif os.path.lexists(self.path):  # On a read-only disk, unlink fails even if there is no file.
                self.path.unlink()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Make the path's folders, and give the remedy if its disk is full or not writable."""
    try:
        _make_folder(path.parent)
        yield
    except OSError as error:
        # The block may also read, so an error about another file is raised as it is.
        elsewhere = error.filename and not any(
            path.is_relative_to(Path(name).parent) for name in (error.filename, error.filename2) if name
        )
        if error.errno not in _REMEDIES or elsewhere:
            raise
        raise TransientError(
            f"Cannot write {path}: {os.strerror(error.errno).lower()}. {_REMEDIES[error.errno]}, and run again."
        ) from error


def _make_folder(path: Path) -> None:
    """Unlike `mkdir(parents=True)`, keep other users out of every folder made."""
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(FOLDER_MODE, exist_ok=True)

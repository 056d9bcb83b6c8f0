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

from headframe.infra.location import Entry, Location

FOLDER_MODE = 0o770
FILE_MODE = 0o660


class LocalLocation(Location):
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()

    @property
    def uri(self) -> str:
        return str(self.path)

    def __truediv__(self, relative: str) -> Self:
        return type(self)(self.path / relative)

    @property
    def parent(self) -> Self:
        return type(self)(self.path.parent)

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
        return [entry for path in paths if (entry := type(self)(path).stat())]

    def open(self) -> pa.NativeFile:
        return pa.OSFile(self.uri)

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        _make_folder(self.path.parent)
        # Parquet readers pass over names that start with a dot.
        draft = self.path.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, FILE_MODE), "wb") as file:
                yield file
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def rename(self, target: Self) -> None:
        _make_folder(target.path.parent)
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

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            if self.path.is_dir():
                shutil.rmtree(self.path)
            else:
                self.path.unlink()


def _make_folder(path: Path) -> None:
    """Unlike `mkdir(parents=True)`, keep other users out of every folder made."""
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(FOLDER_MODE, exist_ok=True)

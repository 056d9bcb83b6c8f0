"""A file or folder, on this machine, on HDFS or in an object store."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Self

import pyarrow as pa

if TYPE_CHECKING:
    from headframe.infra.hadoop.settings import ClusterSettings
    from headframe.infra.hadoop.webhdfs import WebHdfs
    from headframe.infra.object_storage import Bucket


@dataclass(frozen=True)
class Connection:
    """How to reach Hadoop. A run uses its store's for every location, so pass that to `locate` and `unpack`."""

    settings: "ClusterSettings | None" = None
    """These take precedence over environment variables."""
    clients: dict[str, "WebHdfs"] = field(default_factory=dict)
    """By URI root, the file systems reached so far."""
    buckets: dict[str, "Bucket"] = field(default_factory=dict)
    """The same, for object stores."""


class Entry(NamedTuple):
    location: "Location"
    is_dir: bool
    size: int
    modified_ns: int


class Location(ABC):
    """Like `pathlib.Path`, cut down to what a local disk and HDFS do atomically.

    Faults are the built-in `OSError`s (`FileNotFoundError`, `FileExistsError`, `PermissionError`),
    or a `HeadframeError` where the store knows a remedy.
    """

    connection: Connection
    renames_atomically = True
    """False in an object store, which moves a file by copying it, and a folder not at all."""

    @property
    @abstractmethod
    def uri(self) -> str:
        """What `locate` turns back into this location: a plain absolute path if it is local."""

    @abstractmethod
    def __truediv__(self, relative: str) -> Self: ...

    @property
    @abstractmethod
    def parent(self) -> Self: ...

    @abstractmethod
    def stat(self) -> Entry | None:
        """None if nothing is here."""

    @abstractmethod
    def children(self) -> list[Entry]:
        """A folder's entries by name; empty if it does not exist."""

    @abstractmethod
    def open(self) -> pa.NativeFile:
        """Open for reading, with seeking."""

    @abstractmethod
    def create(self) -> AbstractContextManager[BinaryIO]:
        """Write a file, making its folders. It appears, or replaces the old one, whole and on success only."""

    @abstractmethod
    def rename(self, target: Self) -> None:
        """Move atomically, making the target's folders. Raise `FileExistsError` if the target exists."""

    @abstractmethod
    def replace(self, target: Self) -> None:
        """Move a file, making the target's folders, and taking the place of any file that is there."""

    @abstractmethod
    def delete(self) -> None:
        """Remove a file, or a folder with all in it, if it exists."""

    def sync(self) -> None:  # noqa: B027
        """Make this file or folder, and its name, survive a power cut. HDFS relies on its replicas instead."""

    @property
    def name(self) -> str:
        return self.uri.rstrip("/").rpartition("/")[2]

    def exists(self) -> bool:
        return self.stat() is not None

    def files(self) -> Iterator[Entry]:
        """Every file below this folder, by name."""
        for entry in self.children():
            yield from entry.location.files() if entry.is_dir else [entry]

    def read_bytes(self, offset: int = 0, length: int | None = None) -> bytes:
        with self.open() as file:
            file.seek(offset)
            return file.read(length)

    def write_bytes(self, data: bytes) -> None:
        with self.create() as file:
            file.write(data)

    def __str__(self) -> str:
        return self.uri

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.uri!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and self.uri == other.uri

    def __hash__(self) -> int:
        return hash(self.uri)


class RemoteLocation(Location):
    """A path on the file system that a URI's root names."""

    def __init__(self, root: str, path: str, connection: Connection) -> None:
        """`root` is the scheme and authority. `path` is plain text, not percent-encoded."""
        self.root, self.connection = root, connection
        self.path = posixpath.normpath("/" + path.lstrip("/"))

    @property
    def uri(self) -> str:
        return self.root + self.path

    def __truediv__(self, relative: str) -> Self:
        return type(self)(self.root, f"{self.path}/{relative}", self.connection)

    @property
    def parent(self) -> Self:
        return self / ".."

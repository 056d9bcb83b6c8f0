"""Finding the files that a path names, and dividing them among tasks."""

import copy
import hashlib
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Connection, Entry, Location
from headframe.infra.storage import locate
from headframe.ingest.limits import MAX_GLOB_ALTERNATIVES
from headframe.ingest.names import natural_order
from headframe.schemas.errors import HeadframeError

SMALLEST_PART = 4 << 20
LARGEST_PART = 128 << 20

_WILDCARD = re.compile(r"[*?\[]")
_BRACES = re.compile(r"\{([^{}]*)\}")
# Hadoop's bookkeeping, files still being copied, and Excel's lock files.
_NOT_DATA = re.compile(r"^([._]|~\$)|\._COPYING_$")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class SourceFile(NamedTuple):
    location: Location
    size: int
    fingerprint: str
    partition: dict[str, str | None]
    """The values that all its rows have, and that it does not hold itself."""


def find_files(path: str, connection: Connection | None = None) -> list[SourceFile]:
    """The non-empty files of a file, folder or glob, in the order of their names."""
    named = locate(path, connection).stat()
    patterns = [] if named else [locate(pattern, connection) for pattern in _alternatives(path)]
    matches = [named] if named else [entry for pattern in patterns for entry in _glob(pattern)]
    if not matches:
        raise HeadframeError(f"No file or folder matches {path}. Check the path, which is relative to the job file.")
    found = {file.location.uri: file for match in matches for file in _data_files(match) if file.size}
    if not found:
        raise no_rows(path)
    files = (found[uri] for uri in sorted(found, key=natural_order))
    return [
        SourceFile(file.location, file.size, fingerprint(file), partition_of(file.location, path)) for file in files
    ]


def no_rows(path: str) -> HeadframeError:
    return HeadframeError(f"{path} is empty: it holds no rows. Check the export that writes it.")


def fingerprint(file: Entry) -> str:
    """Changes whenever the file does, without a read of it."""
    facts = [file.size, file.modified_ns]
    if isinstance(file.location, LocalLocation):
        # `cp -p` and `rsync` keep the modification time, but cannot keep this one.
        facts.append(file.location.path.stat().st_ctime_ns)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def held_if_small(file: SourceFile) -> SourceFile:
    """Reading a file opens it several times, and on HDFS each is a download."""
    if isinstance(file.location, LocalLocation) or file.size > 2 * SMALLEST_PART:
        return file
    return in_memory(file, file.location.read_bytes())


def in_memory(file: SourceFile, content: bytes) -> SourceFile:
    """The file under its own name, but read from `content`."""
    location: Any = copy.copy(file.location)
    location.open = partial(pa.BufferReader, content)
    location.read_bytes = partial(Location.read_bytes, location)
    return file._replace(location=location, size=len(content))


def partition_of(file: Location, path: str = "") -> dict[str, str | None]:
    """The columns that Hive keeps in folder names, such as `year=2027`: all, or those below the user's `path`."""
    given = path.split("/")
    folders = takewhile(lambda name: "=" in name and name not in given, reversed(file.uri.split("/")[:-1]))
    pairs = [name.split("=", 1) for name in folders]
    return {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in reversed(pairs)}


def part_bytes(offset: int) -> int:
    """The size of the part that starts at `offset` of an input.

    Parts start small, so that a modest file fills the cores, and grow, so that a huge one needs few tasks.
    They depend on nothing after them, so appending rows moves no boundary.
    """
    return min(max(offset // 8, SMALLEST_PART), LARGEST_PART)


def _alternatives(pattern: str) -> list[str]:
    """Expand `{a,b}`, as Hadoop's globs do."""
    patterns = [pattern]
    for pending in patterns:
        if braces := _BRACES.search(pending):
            patterns += [pending[: braces.start()] + each + pending[braces.end() :] for each in braces[1].split(",")]
        if len(patterns) > MAX_GLOB_ALTERNATIVES:
            raise HeadframeError(f"The path's braces give over {MAX_GLOB_ALTERNATIVES:,} names. Use * instead.")
    return [each for each in patterns if not _BRACES.search(each)] + patterns[:1] * (len(patterns) > 1)


def _glob(location: Location) -> Iterable[Entry]:
    names: list[str] = []
    while _WILDCARD.search(location.uri.split("://")[-1].partition("/")[2]):
        location, names = location.parent, [location.name, *names]
    start = location.stat()
    return _matching(start, names) if start else []


def _matching(entry: Entry, names: list[str]) -> Iterator[Entry]:
    if not names:
        yield entry
    elif entry.is_dir:
        name, *rest = names
        if literal := (entry.location / name).stat():
            yield from _matching(literal, rest)
            return
        if name == "**":
            yield from _matching(entry, rest)
        for child in _visible(entry):
            if fnmatchcase(child.location.name, name):
                yield from _matching(child, names if name == "**" else rest)


def _data_files(entry: Entry) -> Iterator[Entry]:
    if not entry.is_dir:
        yield entry
        return
    for child in _visible(entry):
        yield from _data_files(child)


def _visible(folder: Entry) -> list[Entry]:
    return [child for child in folder.location.children() if not _NOT_DATA.search(child.location.name)]

"""Finding the files that a path names, and the sizes in which to read them."""

import copy
import hashlib
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from headframe.infra.codec import pack
from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Connection, Entry, Location
from headframe.infra.storage import locate
from headframe.ingest.limits import MAX_GLOB_ALTERNATIVES
from headframe.ingest.names import natural_order
from headframe.ingest.snapshots import NULL_PARTITION, TABLE_SUFFIXES, TableFile, Tables, table_format
from headframe.schemas.errors import HeadframeError, TransientError

SMALLEST_PART = 4 << 20
LARGEST_PART = 128 << 20

_WILDCARD = re.compile(r"[*?\[]")
_BRACES = re.compile(r"\{([^{}]*)\}")
# Hadoop's bookkeeping, files still being copied, and Excel's lock files.
_NOT_DATA = re.compile(r"^([._]|~\$)|\._COPYING_$")
_HIVE_TRANSACTION = re.compile(r"/(base_\d{7}|(delete_)?delta_\d{7}_\d{7}(_\d{4})?)(_v\d+)?/")


class SourceFile(NamedTuple):
    location: Location
    size: int
    fingerprint: str
    partition: dict[str, str | None]
    """The values that all its rows have, and that it does not hold itself."""
    in_table: TableFile | None = None
    """If it belongs to a Delta or Iceberg table."""


class _Found(NamedTuple):
    """What a path names."""

    file: Entry | TableFile | None
    """None for a folder or table, which may hold no file."""
    order: str = ""


def find_files(path: str, connection: Connection | None = None) -> list[SourceFile]:
    """The non-empty files of a file, folder or glob, in the order of their names. Of a table, the current ones."""
    tables = Tables()
    patterns = [path] if locate(path, connection).exists() else _alternatives(path)
    matches = [found for pattern in patterns for found in _search(locate(pattern, connection), tables)]
    if not matches:
        raise TransientError(f"No file or folder matches {path}. Check the path, which is relative to the job file.")
    matches.sort(key=lambda found: natural_order(found.order))
    if not (files := {file.location: file for file, _ in matches if file and file.size}):
        raise no_rows(path)
    return [_source_file(file, path) for file in files.values()]


def _source_file(file: Entry | TableFile, path: str) -> SourceFile:
    if isinstance(file, TableFile):
        return SourceFile(file.location, file.size, hashlib.sha256(pack(file)).hexdigest()[:16], {}, file)
    if _HIVE_TRANSACTION.search(file.location.uri):
        raise hive_transactional(file.location)
    return SourceFile(file.location, file.size, fingerprint(file), partition_of(file.location, path))


def hive_transactional(file: Location) -> HeadframeError:
    return HeadframeError(
        f"{file} belongs to a transactional (ACID) Hive table, which Headframe cannot read: only Hive knows which of "
        "its rows are current. Export them to an external table, as Parquet or ORC."
    )


def no_rows(path: str) -> HeadframeError:
    return TransientError(f"{path} is empty: it holds no rows. Check the export that writes it.")


def fingerprint(file: Entry) -> str:
    """Changes whenever the file does, without a read of it."""
    facts = [file.size, file.modified_ns]
    if isinstance(file.location, LocalLocation):
        # `cp -p` and `rsync` keep the modification time, but cannot keep this one.
        facts.append(file.location.path.stat().st_ctime_ns)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def has_changed(file: SourceFile) -> bool:
    """Since it was found. A table never rewrites a file, but may remove it."""
    now = file.location.stat()
    return now is None or (not file.in_table and fingerprint(now) != file.fingerprint)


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
    above = [name for name in file.uri.split("/")[:-1] if not name.startswith("HIVE_UNION_SUBDIR_")]
    folders = takewhile(lambda name: "=" in name and name not in given, reversed(above))
    pairs = [name.split("=", 1) for name in folders]
    return {unquote(key): None if value == NULL_PARTITION else unquote(value) for key, value in reversed(pairs)}


def part_bytes(offset: int) -> int:
    """The size of the part that starts at `offset` of an input.

    Parts start small, so that a modest file fills the cores, and grow, so that a huge one needs few tasks.
    They depend on nothing after them, so appending rows moves no boundary.
    """
    return min(max(offset // 8, SMALLEST_PART), LARGEST_PART)


def even_starts(file: SourceFile, offset: int) -> list[int]:
    """Where to cut a file that can be cut anywhere, and comes `offset` bytes into its input."""
    starts = [0]
    while (start := starts[-1] + part_bytes(offset + starts[-1])) < file.size:
        starts.append(start)
    return starts


def _alternatives(pattern: str) -> list[str]:
    """Expand `{a,b}`, as Hadoop's globs do."""
    patterns = [pattern]
    for pending in patterns:
        if braces := _BRACES.search(pending):
            patterns += [pending[: braces.start()] + each + pending[braces.end() :] for each in braces[1].split(",")]
        if len(patterns) > MAX_GLOB_ALTERNATIVES:
            raise HeadframeError(f"The path's braces give over {MAX_GLOB_ALTERNATIVES:,} names. Use * instead.")
    return [each for each in patterns if not _BRACES.search(each)] + patterns[:1] * (len(patterns) > 1)


def _search(pattern: Location, tables: Tables) -> Iterator[_Found]:
    """Start from the table that the pattern lies in, or else from its last folder without a wildcard."""
    start, names, literal = pattern, list[str](), pattern.stat()
    while not literal and _WILDCARD.search(start.uri.split("://")[-1].partition("/")[2]):
        start, names = start.parent, [start.name, *names]
    root, below = locate(start.path.resolve(), start.connection) if isinstance(start, LocalLocation) else start, names
    while not (kind := tables.format_at(root)) and root.parent != root:
        root, below = root.parent, [root.name, *below]
    if kind and ((found := list(_in_table(tables, kind, root, below))) or not literal):
        yield from found
    elif kind and literal and (literal.is_dir or pattern.name.endswith(TABLE_SUFFIXES)):
        raise HeadframeError(
            f"{pattern} lies in the {kind.title()} table {root}, but holds none of its current rows. "
            "Name the table, or move other data out of its folder."
        )
    elif entry := start.stat():
        yield from _matching(entry, names, tables)


def _in_table(tables: Tables, kind: str, root: Location, names: list[str]) -> Iterator[_Found]:
    """Its files have random names, so those of a partition go by their age."""
    if not names:
        yield _Found(None)
    for file in tables.files(kind, root, names):
        yield _Found(file, "/".join([root.uri, *file.folders, str(file.added), file.location.name]))


def _matching(entry: Entry, names: list[str], tables: Tables) -> Iterator[_Found]:
    """The files in whatever these names and wildcards match, below `entry`."""
    if not entry.is_dir:
        yield from [] if names else [_Found(entry, entry.location.uri)]
        return
    name, *rest = names or ["*"]
    children = {child.location.name: child for child in entry.location.children()}
    if kind := table_format(entry.location, children.__contains__):
        yield from _in_table(tables, kind, entry.location, names)
        return
    if not names:
        yield _Found(None)
    elif name in children or name == "..":
        yield from _matching(children.get(name) or entry._replace(location=entry.location / name), rest, tables)
        return
    elif name == "**":
        yield from _matching(entry, rest, tables)
    for child in children.values():
        if not _NOT_DATA.search(child.location.name) and fnmatchcase(child.location.name, name):
            yield from _matching(child, names if name == "**" else rest, tables)

"""Delta and Iceberg tables, whose folders also hold rows that are no longer in them.

The driver lists the files of the current snapshot with the format's library. Tasks read them without it.
"""

import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, partial
from importlib import import_module
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from headframe.infra.location import Location
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError

ICEBERG_METADATA = (".metadata.json", ".metadata.json.gz")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
TABLE_SUFFIXES = (".parquet", ".orc", ".avro")
_REFUSED = {"Hudi": [".hoodie"], "Paimon": ["snapshot", "manifest", "schema"]}


class Vector(NamedTuple):
    """Where a deletion vector lies. Delta and Iceberg store them alike."""

    file: Location | bytes
    offset: int = 0
    length: int = 0


class TableFile(NamedTuple):
    """A file of a snapshot, with all that a task needs to read it as the table would."""

    format: str
    location: Location
    size: int
    schema: bytes
    """The table's, from `pack_schema`."""
    constants: dict[str, pa.Array] = {}
    """The one value of a column that the file lacks: its partition's, or a default."""
    folders: list[str] = []
    """Its partition as Hive would name it, wherever the file lies."""
    added: int = 0
    """Greater for a later file."""
    vector: Vector | None = None
    position_deletes: list["TableFile"] = []
    equality_deletes: list["TableFile"] = []
    recorded_path: str = ""
    """What position deletes call it."""


def pack_schema(fields: Iterable[pa.Field]) -> bytes:
    """Compressed, since every file carries it to its task."""
    return zlib.compress(pa.schema(fields).serialize())


def unpack_schema(packed: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(zlib.decompress(packed)))


class Tables:
    """The tables that one search meets. Each is listed once, so that a commit meanwhile mixes no two snapshots."""

    def __init__(self) -> None:
        self.format_at = cache(lambda folder: table_format(folder, partial(_has, folder)))
        self._listed = cache(_list_files)

    def files(self, kind: str, root: Location, below: list[str]) -> list[TableFile]:
        """The current files that the names or wildcards `below` the table's folder select."""
        if kind == "iceberg" and below and below[-1].endswith(ICEBERG_METADATA):
            if not (state := root / "/".join(below)).exists():
                raise HeadframeError(f"The Iceberg table has no metadata file {state}. Name one of them, or the table.")
            return self._listed(kind, root, state)
        return _selected(self._listed(kind, root), root, below)


def table_format(folder: Location, has: Callable[[str], bool]) -> str | None:
    """`has` tells whether the folder holds a name."""
    if has("_delta_log"):
        return "delta"
    if refused := [name for name, marks in _REFUSED.items() if all(map(has, marks))]:
        raise HeadframeError(
            f"{folder} is a {refused[0]} table, which Headframe cannot read: its files also hold old and deleted rows. "
            "Export its current rows as Parquet or ORC."
        )
    # A common name, which may be a file's or someone else's.
    with suppress(NotADirectoryError, PermissionError):
        names = [each.location.name for each in (folder / "metadata").children()] if has("metadata") else []
        return "iceberg" if any(name.endswith(ICEBERG_METADATA) for name in names) else None
    return None


def _has(folder: Location, name: str) -> bool:
    """A site may grant a folder and not those above it."""
    try:
        return (folder / name).exists()
    except PermissionError:
        return False


def _list_files(kind: str, root: Location, *metadata_file: Location) -> list[TableFile]:
    try:
        library = import_module(f"{__name__}.{kind}")
    except ModuleNotFoundError as error:
        raise HeadframeError(
            f"{root} is a table in the {kind.title()} format, and reading it needs {str(error.name).split('.')[0]}. "
            f"Install Headframe with its `{kind}` extra: pip install '.[{kind}]' in the clone."
        ) from None
    try:
        return library.list_files(root, *metadata_file)
    except HeadframeError:
        raise
    except Exception as error:  # The libraries share no class of error.
        raise HeadframeError(
            f"Cannot read the {kind.title()} table {root} ({str(error).strip()[:300]}). "
            "Restore it if it is damaged, or export its current rows as Parquet or ORC."
        ) from error


def resolve(path: str, root: Location) -> Location:
    """An absolute path from a table's metadata. One that names no host is on the table's own file system."""
    scheme, _, rest = path.partition(":/") if not path.startswith("/") else ("", "", path)
    if scheme == "file":
        return locate("/" + rest.lstrip("/"), root.connection)
    if scheme not in ("", "hdfs") or (scheme and rest.startswith("/") and not rest.startswith("//")):
        return locate(path, root.connection)
    while root.parent != root:
        root = root.parent
    return root / rest.lstrip("/")


def _selected(files: list[TableFile], root: Location, below: list[str]) -> list[TableFile]:
    """A partition is selected by its value as well as its folder, since a table may keep its files anywhere."""
    patterns, named = list(map(unquote, below)), [(file, _names(file, root)) for file in files]
    for key in (pattern.split("=")[0] for pattern in patterns if "=" in pattern):
        by_value = {_any_match(file.folders, f"{key}=*") for file in files}
        by_name = {_any_match(names, f"{key}=*") for _, names in named}
        if len(by_value) > 1 or len(by_name) > 1:
            raise HeadframeError(
                f"Only some files of the table {root} are partitioned by {key!r}, so that folder may lack some "
                "of its rows. Name the whole table, or have its older files rewritten."
            )
    return [file for file, names in named if all(_any_match(names, pattern) for pattern in patterns)]


def _names(file: TableFile, root: Location) -> list[str]:
    """Those of its partition, and those in its path."""
    path = file.location.uri.removeprefix(f"{root.uri}/").split("/")
    return [*(["data"] if file.format == "iceberg" else []), *file.folders, *map(unquote, path)]


def _any_match(names: list[str], pattern: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)

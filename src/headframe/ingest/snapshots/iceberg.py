"""The current files of an Iceberg table."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

import pyarrow as pa
from pydantic import ValidationError
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.schema import Schema
from pyiceberg.table.metadata import TableMetadata, TableMetadataUtil
from pyiceberg.transforms import IdentityTransform, VoidTransform
from pyiceberg.typedef import Record

from headframe.infra.location import Location
from headframe.ingest.files import SourceFile
from headframe.ingest.formats.avro import AvroReader
from headframe.ingest.snapshots import ICEBERG_METADATA, TableFile, Vector, pack_schema, resolve
from headframe.ingest.snapshots.fields import id_of, labelled, map_fields
from headframe.schemas.errors import HeadframeError

_DATA, _POSITIONS = 0, 1
_REMOVED = 2
_VERSION = r"v?(\d+)(\.|-[0-9a-f]{8})"
_PATH_ID, _POSITION_ID = 2147483546, 2147483545
_POSITION_SCHEMA = pack_schema(
    [
        labelled(pa.field("file_path", pa.string()), _PATH_ID, ["file_path"]),
        labelled(pa.field("pos", pa.int64()), _POSITION_ID, ["pos"]),
    ]
)


class _Entry(NamedTuple):
    """A line of a manifest."""

    content: int
    sequence: int
    spec: int
    partition: tuple[Any, ...]
    file: dict[str, Any]


class _Delete(NamedTuple):
    file: TableFile
    last_sequence: int
    """Of the data files that it applies to."""
    is_equality: bool
    vector: Vector | None = None


def list_files(root: Location, metadata_file: Location | None = None) -> list[TableFile]:
    return _Snapshot(root, _read_metadata(metadata_file) if metadata_file else _current_metadata(root)).files()


def _current_metadata(root: Location) -> TableMetadata:
    """Only a catalog knows which is current. Without one, it is the last of a single line of versions."""
    entries = [
        (int(found[1]), entry.modified_ns, entry.location)
        for entry in (root / "metadata").children()
        if entry.location.name.endswith(ICEBERG_METADATA) and (found := re.match(_VERSION, entry.location.name))
    ]
    version, modified, last = max(entries, key=lambda entry: entry[:2])
    metadata = _read_metadata(last)
    line = {last.name, *(each.metadata_file.rpartition("/")[2] for each in metadata.metadata_log)}
    for number, when, other in entries:
        is_suspect = other.name not in line and (number == version or when >= modified)
        if is_suspect and (number == version or _read_metadata(other).last_updated_ms > metadata.last_updated_ms):
            raise HeadframeError(
                f"Either {last.name} or {other.name} is the current state of the Iceberg table {root}, as after a "
                "failed commit or when a table is made anew. Give the path of the one that your catalog names, "
                "or remove the other."
            )
    return metadata


def _read_metadata(file: Location) -> TableMetadata:
    data = file.read_bytes()
    try:
        return TableMetadataUtil.parse_raw((gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).decode())
    except Exception as error:
        if not isinstance(cause := error.__cause__, ValidationError):
            raise
        raise ValueError(cause.errors()[0]["msg"].removeprefix("Value error, ")) from error


class _Snapshot:
    def __init__(self, root: Location, metadata: TableMetadata) -> None:
        self.root, self.metadata, self.schema = root, metadata, metadata.schema()
        mapping = metadata.name_mapping()
        self.names = dict(_mapped_names(mapping)) if mapping else None
        self.fields = self._fields(self.schema)
        self.packed = pack_schema(self.fields.values())
        self.defaults = {
            each.field_id: each.initial_default for each in self.schema.fields if each.initial_default is not None
        }
        # A dropped column may still partition old files, or decide which of their rows are deleted.
        ever = {each.field_id: each for schema in [*metadata.schemas, self.schema] for each in schema.fields}
        self.ever = Schema(*(each.model_copy(update={"name": f"column_{number}"}) for number, each in ever.items()))
        self.ever_fields = self._fields(self.ever)

    def files(self) -> list[TableFile]:
        entries, deletes = list(self._entries()), defaultdict[Any, list[_Delete]](list)
        for entry in entries:
            if entry.content != _DATA:
                deletes[self._scope(entry)].append(self._delete(entry))
        return [self._data_file(entry, deletes) for entry in entries if entry.content == _DATA]

    def _data_file(self, entry: _Entry, deletes: dict[Any, list[_Delete]]) -> TableFile:
        scopes = entry.file["file_path"], (entry.spec, entry.partition), None
        found = [each for scope in scopes for each in deletes.get(scope, []) if entry.sequence <= each.last_sequence]
        vector = next((each.vector for each in found if each.vector), None)
        return self._file(entry, self.packed)._replace(
            **self._partition(entry),
            vector=vector,
            position_deletes=[each.file for each in found if not each.is_equality and not vector],
            equality_deletes=[each.file for each in found if each.is_equality],
        )

    def _delete(self, entry: _Entry) -> _Delete:
        if entry.content != _POSITIONS:
            # Rows written by the same commit are the replacements, and stay.
            return _Delete(self._file(entry, self._key_schema(entry.file["equality_ids"])), entry.sequence - 1, True)
        file, offset = self._file(entry, _POSITION_SCHEMA), entry.file.get("content_offset")
        vector = None if offset is None else Vector(file.location, offset, entry.file["content_size_in_bytes"])
        return _Delete(file, entry.sequence, False, vector)

    def _entries(self) -> Iterator[_Entry]:
        """Read as plain Avro, since pyiceberg leaves out where deletion vectors lie."""
        snapshot = self.metadata.current_snapshot()
        for manifest in self._records(snapshot.manifest_list) if snapshot else ():
            for entry in self._records(manifest["manifest_path"]):
                if entry["status"] != _REMOVED:
                    file, own = entry["data_file"], entry.get("sequence_number")
                    sequence = manifest.get("sequence_number", 0) if own is None else own
                    partition = manifest["partition_spec_id"], tuple(file["partition"].values())
                    yield _Entry(file.get("content", _DATA), sequence, *partition, _essentials(file))

    def _records(self, path: str) -> Iterator[dict[str, Any]]:
        if not (entry := self._locate(path).stat()):
            raise ValueError(f"{self._locate(path)} is missing")
        for rows in AvroReader(SourceFile(entry.location, entry.size, "", {})).records():
            yield from rows

    def _file(self, entry: _Entry, schema: bytes) -> TableFile:
        path = entry.file["file_path"]
        file = TableFile("iceberg", self._locate(path), entry.file["file_size_in_bytes"], schema)
        return file._replace(added=entry.sequence, recorded_path=path)

    def _partition(self, entry: _Entry) -> dict[str, Any]:
        spec = self.metadata.specs()[entry.spec]
        pairs = zip(spec.fields, entry.partition, strict=True)
        values = self.defaults | {
            each.source_id: value for each, value in pairs if isinstance(each.transform, IdentityTransform)
        }
        constants = {
            field.name: pa.array([values[number]], field.type)
            for number, field in self.fields.items()
            if number in values
        }
        folders = spec.partition_to_path(Record(*entry.partition), self.ever).split("/") if spec.fields else []
        # Format 1 keeps a dropped partition field, as null whatever the rows hold.
        folders = [
            unquote_plus(folder)
            for folder, each in zip(folders, spec.fields, strict=True)
            if not isinstance(each.transform, VoidTransform)
        ]
        return {"constants": constants, "folders": folders}

    def _scope(self, delete: _Entry) -> Any:
        """One file's path, one partition, or None for the whole table."""
        if delete.content == _POSITIONS:
            return delete.file.get("referenced_data_file") or (delete.spec, delete.partition)
        is_global = all(isinstance(each.transform, VoidTransform) for each in self.metadata.specs()[delete.spec].fields)
        return None if is_global else (delete.spec, delete.partition)

    def _key_schema(self, ids: list[int]) -> bytes:
        if not set(ids) <= set(self.ever_fields):
            raise ValueError("it deletes rows by a field inside a record")
        return pack_schema(self.ever_fields[number] for number in ids)

    def _fields(self, schema: Schema) -> dict[int | None, pa.Field]:
        def label(field: pa.Field) -> pa.Field:
            return labelled(field, id_of(field), None if self.names is None else self.names.get(id_of(field), []))

        return {id_of(field): map_fields(field, label) for field in schema_to_pyarrow(schema)}

    def _locate(self, path: str) -> Location:
        """A table records whole paths, which still name its old place after it has been copied."""
        inside, home = (
            re.sub(r"^\w+:(//[^/]*)?", "", each) for each in (path, self.metadata.location.rstrip("/") + "/")
        )
        return self.root / inside.removeprefix(home) if inside.startswith(home) else resolve(path, self.root)


def _essentials(file: dict[str, Any]) -> dict[str, Any]:
    """Without its statistics, which are large. They do show when position deletes are all for one file."""
    low, high = (
        {each["key"]: each["value"] for each in file.get(end) or []} for end in ("lower_bounds", "upper_bounds")
    )
    if _PATH_ID in low and low[_PATH_ID] == high.get(_PATH_ID):
        file["referenced_data_file"] = low[_PATH_ID].decode()
    return {key: value for key, value in file.items() if not key.endswith(("_bounds", "_counts", "_sizes"))}


def _mapped_names(fields: Iterable[Any]) -> Iterator[tuple[int | None, list[str]]]:
    for field in fields:
        yield field.field_id, field.names
        yield from _mapped_names(field.fields)

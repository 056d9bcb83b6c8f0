"""The current files of a Delta table."""

import base64
import json
import re
import string
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable, Metadata

from headframe.infra.location import Location
from headframe.infra.storage import locate
from headframe.infra.threads import parallel_map
from headframe.ingest.snapshots import NULL_PARTITION, TableFile, Vector, pack_schema, resolve
from headframe.ingest.snapshots.fields import labelled, map_fields

_FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint", "vacuumProtocolCheck"}
_FACTS = {"path", "size_bytes", "modification_time", "deletion_vector"}
_PHYSICAL_NAME, _ID = b"delta.columnMapping.physicalName", b"delta.columnMapping.id"


def list_files(root: Location) -> list[TableFile]:
    with _local_log(root) as folder:
        table = DeltaTable(folder)
        if unknown := {name.removesuffix("-preview") for name in table.protocol().reader_features or []} - _FEATURES:
            raise ValueError(f"it uses the feature {min(unknown)}, which Headframe does not know")
        metadata, adds = table.metadata(), pa.table(table.get_add_actions())
        schema = _schema(pa.schema(table.schema().to_arrow()), metadata)
    values = {key: adds["partition"].combine_chunks().field(key) for key in metadata.partition_columns if len(adds)}
    texts = {key: column.cast(pa.string()).fill_null(NULL_PARTITION).to_pylist() for key, column in values.items()}
    files = []
    for row, add in enumerate(adds.select([name for name in adds.schema.names if name in _FACTS]).to_pylist()):
        file = TableFile(
            "delta",
            _locate(root, add["path"]),
            add["size_bytes"],
            schema,
            constants={key: column.take([row]) for key, column in values.items()},
            folders=[f"{key}={column[row]}" for key, column in texts.items()],
            added=add["modification_time"],
            vector=_vector(root, add["deletion_vector"]) if add.get("deletion_vector") else None,
        )
        files.append(file)
    return files


def _schema(schema: pa.Schema, metadata: Metadata) -> bytes:
    mode, keys = metadata.configuration.get("delta.columnMapping.mode", "none").lower(), metadata.partition_columns

    def label(field: pa.Field) -> pa.Field:
        facts = {} if mode == "none" else field.metadata or {}
        if mode == "id" and _ID in facts:
            return labelled(field, int(facts[_ID]), None)
        return labelled(field, None, [facts.get(_PHYSICAL_NAME, b"").decode() or field.name])

    # A partition's value is the log's, even if the file has such a column.
    return pack_schema(labelled(each, None, []) if each.name in keys else map_fields(each, label) for each in schema)


@contextmanager
def _local_log(root: Location) -> Iterator[Path]:
    """A copy from the last checkpoint on, since deltalake would reach HDFS without our settings and login."""
    log, first = root / "_delta_log", 0
    if (log / "_last_checkpoint").exists():
        first = json.loads((log / "_last_checkpoint").read_bytes())["version"]
    names = [entry.location.name for entry in log.children()]
    names = [name for name in names if re.match(r"\d{20}\.", name) and int(name[:20]) >= first]
    names += [f"_sidecars/{entry.location.name}" for entry in (log / "_sidecars").children()]
    with tempfile.TemporaryDirectory(prefix="headframe-") as folder:
        copy = locate(folder) / "_delta_log"
        parallel_map(lambda name: (copy / name).write_bytes((log / name).read_bytes()), names)
        yield Path(folder)


def _locate(root: Location, path: str) -> Location:
    return resolve(unquote(path), root) if re.match(r"/|\w+:/", path) else root / unquote(path)


def _vector(root: Location, stored: dict[str, Any]) -> Vector:
    kind, where = stored["storageType"], stored["pathOrInlineDv"]
    if kind == "i":
        return Vector(_from_z85(where)[: stored["sizeInBytes"]])
    if kind == "u":
        name = uuid.UUID(bytes=_from_z85(where[-20:]))
        where = f"{where[:-20] or '.'}/deletion_vector_{name}.bin"
    # Its length comes before it, and a checksum after it.
    return Vector(_locate(root, where), stored["offset"] or 1, stored["sizeInBytes"] + 8)


def _from_z85(text: str) -> bytes:
    """Z85 is base 85 with other punctuation and order. Python has its own decoder from 3.13."""
    z85 = string.digits + string.ascii_lowercase + string.ascii_uppercase + ".-:+=^!/*?&<>()[]{}@%$#"
    b85 = string.digits + string.ascii_uppercase + string.ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~"
    return base64.b85decode(text.translate(str.maketrans(z85, b85)))

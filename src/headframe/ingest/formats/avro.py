"""Avro files. fastavro decodes the rows; finding a task's blocks is ours, since it reads only from the start."""

import bz2
import io
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import cramjam
import fastavro
import pyarrow as pa

from headframe.ingest.files import SourceFile, even_starts
from headframe.ingest.formats.reader import Block, TypedReader, Wanted, damaged
from headframe.schemas.errors import HeadframeError

BATCH_CELLS = 1 << 17
"""Few, since each is a Python object until its batch is whole."""
SEARCH_BYTES = 1 << 16

_PLAIN = {"null": pa.null(), "boolean": pa.bool_(), "int": pa.int32(), "long": pa.int64(), "float": pa.float32()}
_PLAIN |= {
    "double": pa.float64(),
    "string": pa.string(),
    "enum": pa.string(),
    "bytes": pa.binary(),
    "fixed": pa.binary(),
}
_TIMES = {"date": pa.date32(), "time-millis": pa.time32("ms"), "time-micros": pa.time64("us")} | {
    f"{local}timestamp-{name}": pa.timestamp(unit, zone)
    for local, zone in (("", "UTC"), ("local-", None))
    for name, unit in (("millis", "ms"), ("micros", "us"), ("nanos", "ns"))
}


def _snappy(data: bytes) -> bytes:
    plain = bytes(cramjam.snappy.decompress_raw(data[:-4]))
    if zlib.crc32(plain) != int.from_bytes(data[-4:]):
        raise ValueError("a block fails its checksum")
    return plain


_CODECS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": lambda data: zlib.decompress(data, -zlib.MAX_WBITS),
    "snappy": _snappy,
    "zstandard": lambda data: bytes(cramjam.zstd.decompress(data)),
    "bzip2": bz2.decompress,
    "xz": lzma.decompress,
}


def _record(**fields: Any) -> Any:
    """A parsed schema."""
    listed = [{"name": name, "type": kind} for name, kind in fields.items()]
    return fastavro.parse_schema({"type": "record", "name": "headframe.Frame", "fields": listed})


_SYNC = {"type": "fixed", "name": "Sync", "size": 16}
_HEADER = _record(meta={"type": "map", "values": "bytes"}, sync=_SYNC)
_BLOCK = _record(count="long", data="bytes", sync=_SYNC)


class AvroReader(TypedReader):
    """A block belongs to the range of bytes in which it starts."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        with self._open() as source:
            source.seek(4)
            header: Any = fastavro.schemaless_reader(source, _HEADER)
            self._sync, self._first = header["sync"], source.tell()
            self._codec = header["meta"].get("avro.codec", b"null").decode()
            schema = _with_full_names(header["meta"]["avro.schema"])
            if self._codec not in _CODECS:
                raise HeadframeError(
                    f"{file.location} has the Avro codec {self._codec!r}. Use one of {', '.join(_CODECS)}."
                )
            if not isinstance(schema, dict) or schema["type"] != "record":
                raise HeadframeError(f"{file.location} holds Avro values that have no columns. Write records.")
            named: dict[str, pa.DataType | None] = {schema["name"]: None}
            fields = [(each, _arrow_type(each["type"], named)) for each in schema["fields"]]
            self._rows = _record(rows={"type": "array", "items": schema})
        self._mixed = {each["name"] for each, kind in fields if kind is None}
        self.declare("avro", pa.schema(_field(each, pa.string() if kind is None else kind) for each, kind in fields))

    def starts(self, offset: int) -> list[int]:
        return even_starts(self.file, offset)

    def rows_before(self, start: int) -> int:
        with self._open() as source:
            return sum(block["count"] for block in self._blocks(source, 0, start))

    def blocks(self, wanted: Wanted, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        kind = pa.struct(map(self.schema.field, wanted))
        for rows in self.records(start, stop):
            for name in self._mixed.intersection(wanted):
                for row in rows:
                    row[name] = _text(row[name])
            try:
                values = pa.array(rows, kind)
            except pa.ArrowException as error:
                raise damaged(self.file, error) from error
            yield Block.of(pa.RecordBatch.from_struct_array(values))

    def records(self, start: int = 0, stop: int | None = None) -> Iterator[list[dict[str, Any]]]:
        """Batches of rows, with dates and times as the numbers that the file holds."""
        rows: list[dict[str, Any]] = []
        with self._open() as source:
            for block in self._blocks(source, start, stop):
                # With its count before it and a zero after it, a block is an Avro array, which one call decodes.
                fastavro.schemaless_writer(array := io.BytesIO(), "long", block["count"])
                array.write(_CODECS[self._codec](block["data"]) + b"\0")
                array.seek(0)
                decoded: Any = fastavro.schemaless_reader(array, self._rows)
                if block["count"] and array.read():
                    raise ValueError("a block holds more than its rows")
                rows += decoded["rows"]
                if len(rows) * len(self.schema) >= BATCH_CELLS:
                    yield rows
                    rows = []
        if rows:
            yield rows

    def _blocks(self, source: pa.NativeFile, start: int, stop: int | None) -> Iterator[Any]:
        source.seek(self._first if start <= self._first else self._block_from(source, start))
        while source.tell() < (self.file.size if stop is None else stop):
            block: Any = fastavro.schemaless_reader(source, _BLOCK)
            if block["sync"] != self._sync:
                raise ValueError("a block does not end in the file's marker")
            yield block

    def _block_from(self, source: pa.NativeFile, start: int) -> int:
        """The first block at or after `start`. Each follows the file's marker of 16 random bytes."""
        for position in range(start - 16, self.file.size, SEARCH_BYTES):
            source.seek(position)
            if (found := source.read(SEARCH_BYTES + 15).find(self._sync)) >= 0:
                return position + found + 16
        return self.file.size

    @contextmanager
    def _open(self) -> Iterator[pa.NativeFile]:
        with self.file.location.open() as source:
            try:
                yield source
            except HeadframeError:
                raise
            except Exception as error:  # The decoder and the codecs share no class of error.
                raise damaged(self.file, error) from error


def _with_full_names(text: bytes) -> Any:
    """A file's schema. Its defaults are dropped: reading uses none, and older writers allowed ones that do not fit."""
    schema = json.loads(text, object_hook=lambda part: {key: part[key] for key in part if key != "default"})
    parsed = fastavro.parse_schema(schema)
    # Without fastavro's own keys, which would stop it from parsing the schema again.
    return {key: parsed[key] for key in parsed if not key.startswith("__")} if isinstance(parsed, dict) else parsed


def _arrow_type(schema: Any, named: dict[str, pa.DataType | None]) -> pa.DataType | None:
    """None where Arrow has no one type: for most unions of several, and a record that holds itself.

    It removes from `schema` the logical types that Arrow takes as they are stored. fastavro would make Python dates
    of them, which are slow and have no year 0.
    """
    if isinstance(schema, str):
        return _PLAIN[schema] if schema in _PLAIN else named[schema]
    if isinstance(schema, list):
        members = [each for each in schema if each != "null"] or ["null"]
        # A copy keeps its logical types, without which a date among other values would look like a number.
        kinds = {_arrow_type(each if len(members) == 1 else json.loads(json.dumps(each)), named) for each in members}
        return pa.int64() if kinds == {pa.int32(), pa.int64()} else kinds.pop() if len(kinds) == 1 else None
    base, logical, name = schema["type"], schema.get("logicalType"), schema.get("name", "")
    named[name] = kind = None
    if base == "record":
        fields = [(each, _arrow_type(each["type"], named)) for each in schema["fields"]]
        kind = pa.struct(_field(*each) for each in fields) if all(each is not None for _, each in fields) else None
    elif base in ("array", "map"):
        if (inner := _arrow_type(schema.get("items") or schema["values"], named)) is not None:
            kind = pa.list_(inner) if base == "array" else pa.map_(pa.string(), inner)
    elif logical == "decimal" and base in ("bytes", "fixed"):
        decimal = pa.decimal128 if schema["precision"] <= 38 else pa.decimal256
        kind = decimal(schema["precision"], schema.get("scale", 0)) if schema["precision"] <= 76 else None
    elif (logical, base) == ("uuid", "fixed"):
        kind = pa.uuid()
    else:
        schema.pop("logicalType", None)
        kind = _TIMES[logical] if logical in _TIMES and base in ("int", "long") else _arrow_type(base, named)
    named[name] = kind
    return kind


def _field(field: dict[str, Any], kind: pa.DataType) -> pa.Field:
    return pa.field(
        field["name"], kind, metadata={"iceberg.id": str(field["field-id"])} if "field-id" in field else None
    )


def _text(value: Any) -> str | None:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str)
    return None if value is None else str(value)

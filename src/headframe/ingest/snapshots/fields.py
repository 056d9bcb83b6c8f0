"""Finding a table's columns in files that were written under other names and types."""

import json
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

_IDS = (b"PARQUET:field_id", b"iceberg.id")


class Unidentified(Exception):
    """A file has no ids for its columns, and its table no other way to tell them apart."""


def labelled(field: pa.Field, field_id: int | None, names: list[str] | None) -> pa.Field:
    """A table's field, with its id and the names that it has in files without ids."""
    labels = {_IDS[0]: field_id, b"names": names}
    metadata = {key: json.dumps(value) for key, value in labels.items() if value is not None}
    small = {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}
    return pa.field(field.name, small.get(field.type, field.type), metadata=metadata)


def id_of(field: pa.Field) -> int | None:
    return next((int(value) for key, value in (field.metadata or {}).items() if key in _IDS), None)


def find_stored(wanted: list[pa.Field], stored: list[pa.Field]) -> list[pa.Field | None]:
    """For each of a table's fields, the file's field that holds it."""
    by_id = {number: field for field in stored if (number := id_of(field)) is not None}
    by_name = {field.name.casefold(): field for field in stored} | {field.name: field for field in stored}

    def find(field: pa.Field) -> pa.Field | None:
        if by_id and (number := id_of(field)) is not None:
            return by_id.get(number)
        if b"names" not in field.metadata:
            raise Unidentified
        names = json.loads(field.metadata[b"names"])
        return next((by_name[name] for name in [*names, *map(str.casefold, names)] if name in by_name), None)

    return list(map(find, wanted))


def as_declared(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """A file's values in the table's type, with the fields of records under the table's names."""
    if pa.types.is_struct(kind):
        found = zip(kind, find_stored(list(kind), list(values.type)), strict=True)
        inner = [
            as_declared(values.field(own.name), each.type) if own else pa.nulls(len(values), each.type)
            for each, own in found
        ]
        return pa.StructArray.from_arrays(inner, fields=list(kind), mask=values.is_null())
    if not pa.types.is_nested(kind):
        return values.cast(kind, safe=not pa.types.is_timestamp(kind))
    # A map is a list of pairs, and Avro stores some so.
    if pa.types.is_map(values.type):
        values = values.cast(pa.list_(values.type.field(0)))
    items, lengths = values.flatten(), pc.list_value_length(values).fill_null(0).cast(pa.int32())
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(lengths)])
    parts = zip(items.flatten() if pa.types.is_map(kind) else [items], children(kind), strict=True)
    build = pa.MapArray if pa.types.is_map(kind) else pa.ListArray
    return build.from_arrays(
        offsets, *(as_declared(part, each.type) for part, each in parts), kind, mask=values.is_null()
    )


def children(kind: pa.DataType) -> list[pa.Field]:
    return [kind.key_field, kind.item_field] if pa.types.is_map(kind) else list(map(kind.field, range(kind.num_fields)))


def map_fields(field: pa.Field, change: Callable[[pa.Field], pa.Field]) -> pa.Field:
    """Change a field, and every field inside it."""
    kind, inner = field.type, [map_fields(each, change) for each in children(field.type)]
    if pa.types.is_struct(kind):
        kind = pa.struct(inner)
    elif pa.types.is_map(kind):
        kind = pa.map_(inner[0].with_nullable(False), inner[1])
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
        kind = pa.list_(*inner)
    return change(field.with_type(kind))

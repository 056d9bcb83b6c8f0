"""Values between tasks and between phases, as MessagePack.

Beside the plain types it carries tuples, decimals, NumPy arrays, Arrow tables and arrays, locations, and Headframe's
own dataclasses, named tuples and job-file sections. Unlike pickle, it builds no other class.
"""

import dataclasses
import importlib
from decimal import Decimal
from functools import cache, partial
from typing import Any

import msgpack
import numpy as np
import pyarrow as pa

from headframe.infra.location import Connection, Location
from headframe.infra.storage import locate
from headframe.schemas.section import Section

_TUPLE, _NUMPY, _TABLE, _ARRAY, _LOCATION, _RECORD, _DECIMAL, _LONG = range(8)
_BUILDERS: dict[int, Any] = {_TUPLE: tuple, _DECIMAL: Decimal, _LONG: int}


def pack(value: Any, locations: list[Location] | None = None) -> bytes:
    """Every location in `value` is added to `locations`."""
    return msgpack.packb(value, default=lambda part: _extend(part, locations), strict_types=True)


def unpack(data: bytes, connection: Connection | None = None) -> Any:
    """The locations in it get `connection`."""
    return msgpack.unpackb(data, ext_hook=partial(_restore, connection), strict_map_key=False)


def _extend(value: Any, locations: list[Location] | None) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if type(value) in (Decimal, int):
        return msgpack.ExtType(_LONG if type(value) is int else _DECIMAL, pack(str(value)))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return msgpack.ExtType(_NUMPY, pack([value.dtype.str, list(value.shape), value.tobytes()]))
    if isinstance(value, pa.Table):
        return msgpack.ExtType(_TABLE, _arrow_bytes(value))
    if isinstance(value, pa.Array):
        return msgpack.ExtType(_ARRAY, _arrow_bytes(pa.table([value], ["values"])))
    if isinstance(value, Location):
        if locations is not None:
            locations.append(value)
        return msgpack.ExtType(_LOCATION, pack(value.uri))
    kind: type = type(value)
    if names := _field_names(kind):
        fields = {name: getattr(value, name) for name in names}
        return msgpack.ExtType(_RECORD, pack([type(value).__module__, type(value).__name__, fields], locations))
    if isinstance(value, tuple):
        return msgpack.ExtType(_TUPLE, pack(list(value), locations))
    if isinstance(value, dict):
        return dict(value)
    raise TypeError(f"A {type(value).__name__} cannot pass between tasks.")


def _restore(connection: Connection | None, code: int, data: bytes) -> Any:
    if code in (_TABLE, _ARRAY):
        table = pa.ipc.open_stream(data).read_all()
        return table if code == _TABLE else table.column(0).combine_chunks()
    content = unpack(data, connection)
    if code == _LOCATION:
        return locate(content, connection)
    if code in _BUILDERS:
        return _BUILDERS[code](content)
    if code == _NUMPY:
        dtype, shape, buffer = content
        # Copied, since numba compiles a kernel afresh for read-only arrays.
        return np.frombuffer(buffer, dtype).reshape(shape).copy()
    module, name, fields = content
    record: Any = getattr(importlib.import_module(module), name) if module.startswith("headframe.") else None
    if not (isinstance(record, type) and _field_names(record)):
        raise TypeError(f"{module}.{name} is not one of Headframe's records.")
    return record(**fields)


@cache
def _field_names(kind: type) -> list[str]:
    if not kind.__module__.startswith("headframe."):
        return []
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if field.init]
    return list(kind.model_fields if issubclass(kind, Section) else getattr(kind, "_fields", ()))


def _arrow_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()

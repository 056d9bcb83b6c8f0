"""DuckDB, with no access to files, the network or extensions, and with settings that no expression can change."""

import threading
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

_CONFIG: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
    "memory_limit": "1GB",
    # Tasks already fill the cores.
    "threads": 1,
}

_NULL_WHERE_UNDEFINED = """
    CREATE MACRO ln(x) AS system.main.ln(CASE WHEN x > 0 THEN x END);
    CREATE MACRO log2(x) AS system.main.log2(CASE WHEN x > 0 THEN x END);
    CREATE MACRO log10(x) AS system.main.log10(CASE WHEN x > 0 THEN x END);
    CREATE MACRO log(x) AS log10(x), (base, x) AS system.main.log(base, CASE WHEN x > 0 THEN x END);
    CREATE MACRO sqrt(x) AS system.main.sqrt(CASE WHEN x >= 0 THEN x END);
"""
"""As in Hive, so that exported SQL can give the same."""

_per_thread = threading.local()


class InvalidSql(Exception):
    """DuckDB's reason, in one line."""


class Computed(NamedTuple):
    values: pa.Array
    failed: pa.BooleanArray | None = None
    """The rows on which the expression raised an error, if any did. Their values are null."""
    error: str = ""
    """The first of those errors."""


def compute(sql: str, operands: pa.Table) -> Computed:
    try:
        return Computed(_select(f"({sql}\n)", operands))
    except InvalidSql as error:
        # In a list, so that a failure can be told from a null.
        tried = _select(f"TRY([({sql}\n)])", operands)
        return Computed(pc.list_element(tried, 0), tried.is_null(), str(error))


def trial(sql: str, operands: pa.Table) -> pa.Array:
    """Raises `InvalidSql` unless the expression suits the operands' types, and depends on its own row alone."""
    # DuckDB allows no aggregate, window or unnest in a filter, and nothing random within TRY.
    _select("1", operands.slice(0, 0), f"TRY(({sql}\n) IS NULL)")
    return _select(f"({sql}\n)", operands)


def _select(value: str, operands: pa.Table, condition: str | None = None) -> pa.Array:
    import duckdb

    try:
        rows = _connection().from_arrow(operands)
        [values] = pa.table((rows.filter(condition) if condition else rows).project(value)).columns
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise InvalidSql(str(error).partition("\n")[0].rstrip(". ")) from None
    return values.combine_chunks()


def _connection() -> Any:
    import duckdb

    if not hasattr(_per_thread, "connection"):
        connection = duckdb.connect(config=_CONFIG)
        # Division by zero gives null, as in Hive. DuckDB 1 lacks the second setting, and needs only the first.
        connection.execute("SET TimeZone = 'UTC'; SET ieee_floating_point_ops = false")
        with suppress(duckdb.CatalogException):
            connection.execute("SET error_on_division_by_zero = false")
        connection.execute(_NULL_WHERE_UNDEFINED)
        connection.execute("SET lock_configuration = true")
        _per_thread.connection = connection
    return _per_thread.connection

"""Giving any table the types that staging gives, so that a model sees its training values again."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from headframe.core.dataset import Column
from headframe.ingest.values import Spelling, is_list
from headframe.schemas.errors import HeadframeError, suggest


def as_table(data: Any) -> pa.Table:
    """From Arrow, pandas, Polars, a mapping of columns or a list of rows."""
    try:
        if isinstance(data, list):
            return pa.table({name: [row.get(name) for row in data] for name in {k: 0 for row in data for k in row}})
        if isinstance(data, Mapping) or not hasattr(data, "iloc"):
            return pa.table(data)
        return pa.Table.from_pandas(data, preserve_index=False)
    except (pa.ArrowException, AttributeError, TypeError, ValueError) as error:
        raise HeadframeError(
            f"This {type(data).__name__} is not a table ({error}). Give a DataFrame, an Arrow table, "
            "a dict of columns or a list of dicts, with one type of value in each column."
        ) from error


def conform(rows: pa.RecordBatch | pa.Table, columns: Sequence[Column], missing: Sequence[str] = ()) -> pa.RecordBatch:
    """The given columns of `rows`, in their staged types. `missing` is `Spelling.missing` of the training run."""
    spelling, arrays = Spelling(missing=list(missing)), {}
    for column in columns:
        name = find_name(column.name, rows.schema.names)
        if name is None:
            raise HeadframeError(
                f"The model needs the column {column.name!r}, which the data lacks. "
                f"{suggest(column.name, rows.schema.names)}"
            )
        values = rows.column(rows.schema.names.index(name))
        arrays[column.name] = _conform(
            values.combine_chunks() if isinstance(rows, pa.Table) else values, column, spelling
        )
    # A model without inputs still needs to know how many rows there are.
    return pa.record_batch(arrays) if arrays else pa.record_batch({"": pa.nulls(rows.num_rows)}).select([])


def find_name(wanted: str, names: Sequence[str]) -> str | None:
    """The name itself or, failing that, the only one that differs in letter case or spacing."""
    if wanted in names:
        return wanted
    alike = [name for name in names if loose(name) == loose(wanted)]
    return alike[0] if len(alike) == 1 else None


def loose(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def _conform(values: pa.Array, column: Column, spelling: Spelling) -> pa.Array:
    if column.kind == "categorical":
        return spelling.categories(values, column.source_type)
    if column.kind == "items":
        if not pa.types.is_null(values.type) and not is_list(values.type):
            raise HeadframeError(f"Column {column.name!r} must hold lists, such as ['tea', 'jam'], not {values.type}.")
        lists = values.cast(pa.list_(pa.string()))
        return pa.ListArray.from_arrays(lists.offsets, spelling.categories(lists.values))
    numbers, stray = spelling.numbers(values, column.source_type)
    if len(stray):
        raise HeadframeError(
            f"Column {column.name!r} held numbers in training, but row {stray[0] + 1} holds "
            f"{values[int(stray[0])].as_py()!r}. Correct it, or leave it empty."
        )
    return numbers

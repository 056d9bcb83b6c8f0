"""Reading data that should be like the training data: a test set, the input of a scoring run, or rows in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from headframe.ingest.convert import convert, new_counts, with_decimal
from headframe.ingest.files import SourceFile, partition_of
from headframe.ingest.formats.reader import Layout
from headframe.ingest.names import find_name
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.ingest.table import Table, open_table, with_columns
from headframe.ingest.values import is_number
from headframe.schemas.errors import HeadframeError, suggest
from headframe.schemas.source import Source

_HEADERLESS_LAYOUTS = [("feature", "ignored", "target"), ("feature", "ignored"), ("feature",)]


def open_like(files: list[SourceFile], trained: ReadSpec, wanted: Mapping[str, ColumnSpec], user: str) -> Table:
    """A table that gives the `wanted` outputs of `trained`, which settles whatever the files leave open."""
    kept = trained.source.model_dump(include={"path", "missing", "decimal", "encoding", "sheet", "quote", "escape"})
    source = Source(**kept, max_rejected=trained.source.max_rejected)
    table = open_table(files, source, Layout("", trained.names, dialect=trained.layout.dialect))
    spec, in_path = table.spec, list(partition_of(files[0].location))
    if not spec.layout.has_header:
        names = _headerless_names(table, trained, in_path)
        spec = with_columns(
            replace(spec, columns=[], layout=replace(spec.layout, names=names)), [*names, *spec.partition]
        )
    # JSON leaves out the keys that have no value.
    is_sparse = spec.layout.format == "json lines" and spec.find([column.name for column in wanted.values()])
    spec = with_columns(spec, [each.name for each in wanted.values() if is_sparse or find_name(each.name, in_path)])
    return replace(table, spec=_like(spec, trained, wanted, user))


def conform(
    rows: pa.RecordBatch, trained: ReadSpec, wanted: Mapping[str, ColumnSpec], first: int = 0
) -> pa.RecordBatch:
    """The `wanted` outputs of `trained`, from rows in memory. `first` is the number of rows before these."""
    columns = [ColumnSpec(name, "ignored", "empty") for name in rows.schema.names]
    spec = _like(ReadSpec(Source(path=""), Layout(""), trained.values, columns), trained, wanted, "The model")
    counts = {name: new_counts(name) for name in numeric_columns(spec) if not is_number(rows[name].type)}
    converted = convert(rows, spec, counts)
    if (found := with_decimal(spec, counts)).values != spec.values:
        converted = convert(rows, found)
    if converted.faults:
        name, _ = converted.faults[row := min(converted.faults)]
        raise HeadframeError(
            f"Column {name!r} held numbers in training, but row {first + row + 1} holds {rows[name][row].as_py()!r}. "
            "Correct it, or leave it empty."
        )
    return converted.values


def numeric_columns(spec: ReadSpec) -> list[str]:
    return [column.name for column in spec.extras.values() if column.kind == "numeric"]


def as_table(data: Any) -> pa.Table:
    """From Arrow, pandas, Polars, a mapping of columns or a list of rows."""
    try:
        if isinstance(data, list):
            data = {name: [row.get(name) for row in data] for name in {name: 0 for row in data for name in row}}
        if isinstance(data, Mapping) or hasattr(data, "iloc"):
            columns = list(data.items())
            return pa.table([_as_array(values) for _, values in columns], [str(name) for name, _ in columns])
        return data if isinstance(data, pa.Table) else pa.table(data)
    except (pa.ArrowException, AttributeError, TypeError, ValueError) as error:
        raise HeadframeError(
            f"This {type(data).__name__} is not a table ({error}). Give a DataFrame, an Arrow table, "
            "a dict of columns or a list of dicts."
        ) from error


def _as_array(values: Any) -> pa.Array:
    """A column of mixed types becomes text, as it would in a file."""
    if isinstance(values, str):
        raise TypeError("a column is a list of values")
    try:
        return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if str(value) in ("None", "nan", "<NA>", "NaT") else str(value) for value in values])


def _like(spec: ReadSpec, trained: ReadSpec, wanted: Mapping[str, ColumnSpec], user: str) -> ReadSpec:
    extras = {}
    for name, column in wanted.items():
        if not (found := find_name(column.name, spec.names)):
            hint = suggest(column.name, spec.names)
            raise HeadframeError(f"{user} needs the column {column.name!r}, which the data lacks. {hint}")
        extras[name] = replace(column, name=found)
    return replace(spec, values=trained.values, extras=extras, date_format=trained.date_format)


def _headerless_names(table: Table, trained: ReadSpec, in_path: Sequence[str]) -> list[str]:
    width, columns = (
        len(table.spec.layout.names),
        [each for each in trained.columns if not find_name(each.name, in_path)],
    )
    layouts = (
        [column.name for column in some if column.role in roles]
        for some in (columns, trained.columns)
        for roles in _HEADERLESS_LAYOUTS
    )
    if not (fitting := next((layout for layout in layouts if len(layout) == width), None)):
        raise HeadframeError(
            f"{table.files[0].location} has no header and {width} columns, but the training data had "
            f"{len(columns)}. Give it the same columns, with or without the target, or a header that names them."
        )
    return fitting

"""Reading data that should be like the training data: a test set, the input of a scoring run, or rows in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from headframe.ingest.convert import Converted, convert, new_counts, with_decimal
from headframe.ingest.counts import ValueCounts
from headframe.ingest.files import SourceFile, partition_of
from headframe.ingest.formats.reader import Layout
from headframe.ingest.names import find_name
from headframe.ingest.spec import ColumnSpec, ReadSpec, value_format
from headframe.ingest.sql.expression import Expression, Operand, needed_for, renamed_for, sources_of
from headframe.ingest.sql.rows import SqlAccount, evaluate, with_derived
from headframe.ingest.table import Table, open_table, with_columns
from headframe.ingest.values import is_number
from headframe.schemas.errors import HeadframeError, suggest
from headframe.schemas.source import Reading, Source

_HEADERLESS_LAYOUTS = [("feature", "ignored", "target"), ("feature", "ignored"), ("feature",)]


def for_scoring(trained: ReadSpec, reading: Reading) -> ReadSpec:
    """Without `where`, which limits training only, and with the options given for the input."""
    # A table's header is known by the trained columns' names. Baskets have no such names.
    header = trained.source.header if any(column.kind == "items" for column in trained.columns) else None
    given = {"header": header, "delimiter": None, "where": None} | reading.model_dump(exclude_unset=True)
    given["missing"] = [*trained.source.missing, *reading.missing]
    source = trained.source.model_copy(update=given)
    values = replace(trained.values, decimal=reading.decimal or trained.values.decimal)
    expressions = [
        replace(each, operands=[_dated(operand, reading.date_format) for operand in each.operands])
        for each in trained.expressions
        if each.column
    ]
    values = replace(values, missing=value_format(source).missing)
    return replace(trained, source=source, values=values, expressions=expressions)


def _dated(operand: Operand, date_format: str | None) -> Operand:
    return replace(operand, date_formats=[date_format]) if date_format else operand


def open_like(files: list[SourceFile], trained: ReadSpec, wanted: Mapping[str, ColumnSpec], user: str) -> Table:
    """A table that gives the `wanted` outputs of `trained`, which settles whatever the files leave open."""
    source = Source(**trained.source.model_dump(include={"path", *Reading.model_fields}))
    table = open_table(files, source, Layout("", trained.names, dialect=trained.layout.dialect))
    spec, in_path = table.spec, list(partition_of(files[0].location))
    if not spec.layout.has_header:
        names = _headerless_names(table, trained, in_path)
        spec = with_columns(
            replace(spec, columns=[], layout=replace(spec.layout, names=names)), [*names, *spec.partition]
        )
    # JSON leaves out the keys that have no value.
    read = [column.name for column in wanted.values() if column.name not in trained.derived]
    read += sources_of(_expressions(trained, wanted))
    is_sparse = spec.layout.format == "json lines" and spec.find(read)
    spec = with_columns(spec, [name for name in read if is_sparse or find_name(name, in_path)])
    return replace(table, spec=_like(spec, trained, wanted, user))


def conform(
    rows: pa.RecordBatch, trained: ReadSpec, wanted: Mapping[str, ColumnSpec], first: int = 0
) -> pa.RecordBatch:
    """The `wanted` outputs of `trained`, from rows in memory. `first` is the number of rows before these."""
    columns = [ColumnSpec(name, "ignored", "empty") for name in rows.schema.names]
    spec = _like(ReadSpec(Source(path=""), Layout(""), trained.values, columns), trained, wanted, "The model")
    counts = {name: new_counts(name) for name in numeric_columns(spec) if not is_number(rows[name].type)}
    converted = _derive_and_convert(rows, spec, counts, met := SqlAccount())
    if (found := with_decimal(spec, counts | met.of_numbers(spec))).values != spec.values:
        converted = _derive_and_convert(rows, found, {}, SqlAccount())
    if converted.faults:
        name, reason = converted.faults[row := min(converted.faults)]
        held = "dates" if reason.startswith(("is not a date", "is not a time")) else "numbers"
        value = repr(rows[name][row].as_py()) if name in rows.schema.names else "none"
        raise HeadframeError(
            f"Column {name!r} held {held} in training, but row {first + row + 1} holds {value}, which {reason}. "
            "Correct it, or leave it empty."
        )
    return converted.values


def _derive_and_convert(
    rows: pa.RecordBatch, spec: ReadSpec, counts: dict[str, ValueCounts], account: SqlAccount
) -> Converted:
    derived, _, faults = evaluate(rows, spec, account)
    converted = convert(with_derived(rows, derived), spec, counts)
    return converted._replace(faults=converted.faults | faults)


def numeric_columns(spec: ReadSpec) -> list[str]:
    return [column.name for column in spec.extras.values() if column.kind == "numeric" and column.name in spec.names]


def as_table(data: Any) -> pa.Table:
    """From Arrow, pandas, Polars, a mapping of columns or a list of rows."""
    try:
        if isinstance(data, list):
            data = {name: [row.get(name) for row in data] for name in {name: 0 for row in data for name in row}}
        if isinstance(data, Mapping) or hasattr(data, "iloc"):
            columns = list(data.items())
            return pa.table([_as_array(values) for _, values in columns], [str(name) for name, _ in columns])
        # Few of Arrow's functions take string views. Polars holds its text so, and converts it in `to_arrow`.
        table = data if isinstance(data, pa.Table) else pa.table(data.to_arrow() if hasattr(data, "to_arrow") else data)
        columns = [each.cast(pa.string()) if each.type == pa.string_view() else each for each in table.columns]
        return pa.table(columns, table.column_names) if pa.string_view() in table.schema.types else table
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
    extras, saved = {}, _expressions(trained, wanted)
    expressions = renamed_for(saved, spec.names, user)
    derived = {before.column: now.column for before, now in zip(saved, expressions, strict=True)}
    for name, column in wanted.items():
        if not (found := derived.get(column.name) or find_name(column.name, spec.names)):
            hint = suggest(column.name, spec.names)
            raise HeadframeError(f"{user} needs the column {column.name!r}, which the data lacks. {hint}")
        extras[name] = replace(column, name=found)
    return replace(spec, values=trained.values, extras=extras, date_format=trained.date_format, expressions=expressions)


def _expressions(trained: ReadSpec, wanted: Mapping[str, ColumnSpec]) -> list[Expression]:
    return needed_for(trained.expressions, [None, *(column.name for column in wanted.values())])


def _headerless_names(table: Table, trained: ReadSpec, in_path: Sequence[str]) -> list[str]:
    width, own = len(table.spec.layout.names), [each for each in trained.columns if each.name not in trained.derived]
    columns = [each for each in own if not find_name(each.name, in_path)]
    layouts = (
        [column.name for column in some if column.role in roles]
        for some in (columns, own)
        for roles in _HEADERLESS_LAYOUTS
    )
    if not (fitting := next((layout for layout in layouts if len(layout) == width), None)):
        raise HeadframeError(
            f"{table.files[0].location} has no header and {width} columns, but the training data had "
            f"{len(columns)}. Give it the same columns, with or without the target, or a header that names them."
        )
    return fitting

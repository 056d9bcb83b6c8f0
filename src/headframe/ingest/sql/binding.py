"""Giving each column of an expression a type.

Text files have no types, and what a column holds does not settle one: invoice numbers are numbers until one starts
with C. So each column offers the types that it could have, the likeliest first, and DuckDB says which will do.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice, product

import numpy as np
import pyarrow as pa

from headframe.ingest.account import Account
from headframe.ingest.columns import holds
from headframe.ingest.convert import count_values, new_counts, refuse_unclear_numbers, with_decimal
from headframe.ingest.counts import ValueCounts
from headframe.ingest.names import find_name
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.ingest.sql.database import InvalidSql, trial
from headframe.ingest.sql.expression import WHERE, Expression, Operand, SqlType
from headframe.ingest.sql.operands import null_row
from headframe.ingest.sql.parsing import Parsed, Use, parse
from headframe.ingest.table import Table, with_columns
from headframe.ingest.times import date_formats, timestamps
from headframe.ingest.types import Types
from headframe.ingest.values import ValueFormat, contains
from headframe.schemas.errors import HeadframeError, suggest

MAX_TRIALS = 300


def with_sql(table: Table) -> Table:
    """With the source's expressions, typed by its first rows, and with the columns that they make."""
    spec, account = table.spec, Account(declared=table.declared)
    for name in spec.source.derive:
        if taken := find_name(name, spec.names):
            raise HeadframeError(f"source.derive.{name}: the source has a column {taken!r} already. Use a new name.")
    named = [name for setting, _, sql in _settings(spec) for name in parse(setting, sql).uses]
    for name in spec.find(named):
        account.sql.counts[name] = new_counts(name)
        count_values(table.head[name], ColumnSpec(name, "ignored", "numeric"), spec.values, account.sql.counts[name])
    spec, made = _bind_all(with_decimal(spec, account.sql.may_be_numbers(spec)), account)
    (declared := Types()).widen(table.declared.by_name | made)
    return replace(table, spec=with_columns(spec, list(made)), declared=declared)


def rebound(spec: ReadSpec, account: Account) -> ReadSpec:
    """Typed by all the rows."""
    return _bind_all(spec, account)[0] if account.sql.counts else spec


def check_sql(spec: ReadSpec, account: Account) -> None:
    """Refuse what only all the rows show."""
    refuse_unclear_numbers(spec, account.sql.of_numbers(spec))
    for expression in spec.expressions:
        for operand in (operand for operand in expression.operands if len(operand.date_formats) > 1):
            first, second, *_ = operand.date_formats
            raise HeadframeError(
                f"{expression.setting}: the dates in {operand.column!r} may be written as {first} or as {second}. "
                "Set source.date_format to one of those."
            )
        if expression.setting in account.sql.failures and expression.setting not in account.sql.filled:
            error = account.sql.failures[expression.setting][1]
            raise HeadframeError(f"{expression.setting}: {expression.sql!r} gives a value for no row. {error}.")


def _settings(spec: ReadSpec) -> Iterator[tuple[str, str | None, str]]:
    """Each one's key, the column that it makes, and its SQL. `where` comes last, so that it can use the others."""
    derive = spec.source.derive
    uses = {name: parse(f"source.derive.{name}", sql).uses for name, sql in derive.items()}
    needs = {name: {find_name(used, list(derive)) for used in names} for name, names in uses.items()}
    waiting = list(derive)
    while waiting:
        # The written order, but each after those that it uses: a tool that writes YAML may have sorted the keys.
        if not (name := next((name for name in waiting if needs[name].isdisjoint(waiting)), None)):
            raise HeadframeError(
                f"source.derive.{waiting[0]}: these need themselves or each other: {', '.join(waiting)}."
            )
        waiting.remove(name)
        yield f"source.derive.{name}", name, derive[name]
    if spec.source.where is not None:
        yield WHERE, None, spec.source.where


def _bind_all(spec: ReadSpec, account: Account) -> tuple[ReadSpec, dict[str, pa.DataType]]:
    """Also the types of the derived columns."""
    expressions, made = [], dict[str, pa.DataType]()
    own = [name for name in spec.names if name not in spec.source.derive]
    for setting, column, sql in _settings(spec):
        parsed, choices = parse(setting, sql), dict[str, list[Operand]]()
        unknown = [name for name in parsed.uses if not find_name(name, [*own, *made])]
        for name, use in parsed.uses.items():
            if found := find_name(name, [*own, *made]):
                types, formats = (["ANY"], []) if found in made else _types_of(found, use, parsed, spec, account)
                # DuckDB would take two such names for one.
                if (other := choices.get(name.lower())) and other[0].column != found:
                    raise HeadframeError(f"{setting}: {other[0].column!r} and {found!r} differ only in letter case.")
                choices[name.lower()] = [
                    Operand(name, found, kind, formats * (kind in ("DATE", "TIMESTAMP")), use.only_tried)
                    for kind in types
                ]
        try:
            operands, kind = _first_that_binds(sql, list(choices.values()), account.declared.by_name | made)
        except InvalidSql as error:
            raise HeadframeError(f"{setting}: {_explain(sql, error, choices, unknown, [*own, *made])}") from None
        _check_result(setting, sql, kind)
        expressions.append(Expression(setting, sql, column, operands))
        made |= {column: kind} if column else {}
    return replace(spec, expressions=expressions), made


def _types_of(name: str, use: Use, parsed: Parsed, spec: ReadSpec, account: Account) -> tuple[list[SqlType], list[str]]:
    """The types that a column could have, and the formats of its dates."""
    declared, counts = account.declared.by_name.get(name, pa.null()), account.sql.counts.get(name, new_counts(name))
    if pa.types.is_nested(declared):
        return ["ANY"], []
    if pa.types.is_timestamp(declared) or pa.types.is_date(declared):
        return ["DATE" if pa.types.is_date(declared) else "TIMESTAMP", "VARCHAR"], []
    kind, source_type = holds(name, counts, declared, spec.values, spec.layout.has_header)
    words, rows = counts.texts(spec.values)
    if len(words) and (kind == "date" or (spec.source.date_format and source_type == "text")):
        formats = [spec.source.date_format] if spec.source.date_format else date_formats(words, spec.values)
        if 2 * timestamps(words, spec.values, next(iter(formats), None)).null_count < len(words):
            return ["TIMESTAMP" if contains(words, ":") else "DATE", "VARCHAR"], formats
    if kind == "empty":
        return ["DOUBLE", "VARCHAR", "BIGINT", "TIMESTAMP"], []
    if source_type == "boolean":
        return ["BOOLEAN", "DOUBLE", "VARCHAR"], []
    numbers: list[SqlType] = ["DOUBLE", "BIGINT"]
    # Otherwise whole numbers are doubles too, so that later data may hold fractions.
    if kind == "id" or (source_type != "float" and parsed.shows_wholeness):
        numbers.reverse()
    is_stated = name in spec.find(spec.source.numeric)
    if not is_stated and _are_words(words, rows, counts):
        return ["VARCHAR"], []
    # Numbers of the kind `date` are a spreadsheet's serial days.
    are_codes = name in spec.find(spec.source.categorical) or (source_type == "text" and kind != "date")
    return ["VARCHAR", *numbers] if use.only_as_text or (are_codes and not is_stated) else [*numbers, "VARCHAR"], []


def _are_words(words: pa.Array, rows: np.ndarray, counts: ValueCounts) -> bool:
    """Whether most of a column's values are no numbers, under either decimal mark."""
    point, comma = (ValueFormat(mark).plain(words).is_null().to_numpy(zero_copy_only=False) for mark in ".,")
    return 2 * (rows * (point & comma)).sum() > rows.sum() + counts.numbers.total


def _first_that_binds(
    sql: str, choices: list[list[Operand]], declared: dict[str, pa.DataType]
) -> tuple[list[Operand], pa.DataType]:
    """The operands, and the type of the result. The error raised is that of the likeliest types."""
    errors = []
    for operands in islice(_likeliest_first(choices), MAX_TRIALS):
        try:
            return operands, trial(sql, null_row(operands, declared)).type
        except InvalidSql as error:
            errors.append(error)
    raise errors[0]


def _likeliest_first(choices: list[list[Operand]]) -> Iterator[list[Operand]]:
    """By how many columns depart from their first choice. Then the least text, which would put 10 before 9."""
    for count in range(len(choices) + 1):
        departures = (
            list(operands)
            for changed in combinations(range(len(choices)), count)
            for operands in product(*(own[1:] if at in changed else own[:1] for at, own in enumerate(choices)))
        )
        yield from sorted(islice(departures, MAX_TRIALS), key=lambda one: sum(each.type == "VARCHAR" for each in one))


def _explain(
    sql: str, error: InvalidSql, choices: dict[str, list[Operand]], unknown: list[str], names: list[str]
) -> str:
    if name := next((name for name in unknown if name in str(error)), None):
        quotes = " Text goes in single quotes." * (f'"{name}"' in sql)
        return f"{sql!r} names {name!r}, which is not in the source, nor derived. {suggest(name, names)}{quotes}"
    types = ", ".join(f"{first.column} is {first.type}" for first, *_ in choices.values() if first.type != "ANY")
    return f"cannot compute {sql!r}. {error}." + f" Here {types}." * bool(types)


def _check_result(setting: str, sql: str, kind: pa.DataType) -> None:
    if setting == WHERE and kind != pa.bool_():
        raise HeadframeError(f"{setting}: {sql!r} must be true or false, and gives {kind}. Compare it with something.")
    if pa.types.is_interval(kind):
        raise HeadframeError(f"{setting}: {sql!r} gives an interval. For a number, use date_diff('day', start, end).")

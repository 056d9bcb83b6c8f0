"""Deciding what each column holds, and whether the model learns from it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.dataset import SourceType
from headframe.core.splits import FOLD, ROW
from headframe.ingest.census import Census
from headframe.ingest.spec import REASONS, ColumnSpec, Kind
from headframe.ingest.table import Table
from headframe.ingest.values import is_number
from headframe.schemas.errors import HeadframeError, suggest
from headframe.schemas.source import Source

MANY_CATEGORIES = 1_000
FEWEST_IDS = 20

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid)$|^(index|unnamed: 0)$|^row_?(number|num|id)$)|[a-z]I[dD]$")
_DATE_NAME = re.compile(r"(?i:(^|[\W_])date($|[\W_])|_(at|on)$)|[a-z]Date$")
_SERIAL_DAYS = (20_000, 60_000)
"""1954 to 2064, as a spreadsheet numbers its days."""
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d\d?:\d\d:\d\d"
    rf"|\d\d?[-. ]+{_MONTH}[-., ]+\d{{2,4}}|{_MONTH}\.? \d\d?,? \d{{4}})([T .,].*)?$"
)


class _Choices(NamedTuple):
    """The columns that each setting of the job file names."""

    target: set[str]
    features: set[str]
    ignore: set[str]
    categorical: set[str]
    numeric: set[str]


def treat_columns(
    table: Table, source: Source, learns: str | None = None, surveyed: Mapping[str, Census] | None = None
) -> list[ColumnSpec]:
    """Judge each column by its first rows, or by `surveyed` where those were empty; the job file overrules both."""
    if learns and source.target is None:
        raise HeadframeError(f"source.target is required: the column to predict. {suggest('', table.names)}")
    choices = _choices(table, source)
    columns = [
        _treat(ColumnSpec(name, "feature", *_holds(table, name, (surveyed or {}).get(name))), choices, learns)
        for name in table.names
    ]
    if learns and not any(column.role == "feature" for column in columns):
        left_out = "".join(f" {column.name!r}: {column.reason}." for column in columns[:10] if column.role == "ignored")
        raise HeadframeError(
            f"{table.files[0].location} has no column to learn from beside the target.{left_out} "
            "List columns under source.categorical or source.numeric; or if it has more, set source.delimiter."
        )
    return columns


def _choices(table: Table, source: Source) -> _Choices:
    target = [] if source.target is None else [source.target]
    given = {"target": target} | {setting: getattr(source, setting) or [] for setting in _Choices._fields[1:]}
    named = {setting: {table.resolve(each, f"source.{setting}") for each in given[setting]} for setting in given}
    for first, second in [*combinations(["target", "features", "ignore"], 2), ("categorical", "numeric")]:
        if both := named[first] & named[second]:
            raise HeadframeError(f"source names {min(both)!r} in both {first} and {second}. Keep it in one.")
    return _Choices(**named)


def _treat(column: ColumnSpec, choices: _Choices, learns: str | None) -> ColumnSpec:
    name, is_nested = column.name, column.kind == "nested"
    if name in choices.target:
        column = _as_target(column, choices, learns)
    elif name in choices.ignore or (choices.features and name not in choices.features):
        column = replace(column, role="ignored", reason="the job file leaves it out")
    elif name in choices.categorical | choices.numeric:
        column = replace(
            column, kind="numeric" if name in choices.numeric else "categorical", reason="set in the job file"
        )
    elif column.kind in REASONS:
        column = _as_unfit(column, name in choices.features)
    if column.role != "ignored" and (is_nested or name in (FOLD, ROW)):
        fault = REASONS["nested"] if is_nested else "Headframe uses that name"
        raise HeadframeError(f"Column {name!r} cannot be learned from: {fault}. Add it to source.ignore.")
    return column


def _as_target(column: ColumnSpec, choices: _Choices, learns: str | None) -> ColumnSpec:
    if column.name in choices.categorical:
        column = replace(column, source_type="text")
    if column.kind == "empty":
        raise HeadframeError(f"The target {column.name!r} has no values. Check source.target, and the export.")
    if learns == "numbers" and column.source_type == "text" and column.name not in choices.numeric:
        raise HeadframeError(
            f"The target {column.name!r} holds text, and this algorithm predicts numbers. Choose another "
            "source.target or a classifier; or if it does hold numbers, list it under source.numeric."
        )
    kind: Kind = column.kind if learns is None else "numeric" if learns == "numbers" else "categorical"
    return replace(column, role="target", kind=kind)


def _as_unfit(column: ColumnSpec, chosen: bool) -> ColumnSpec:
    reason = REASONS[column.kind]
    if not chosen:
        return replace(column, role="ignored", reason=reason)
    if column.kind == "empty" or (column.kind == "id" and column.source_type == "integer"):
        return replace(column, kind="numeric")
    raise HeadframeError(
        f"source.features lists {column.name!r}, but {reason}. Derive numbers or categories from it; "
        "or to use each value as a category, list it under source.categorical too."
    )


def _holds(table: Table, name: str, surveyed: Census | None) -> tuple[Kind, SourceType]:
    declared = table.declared.get(name, pa.null())
    declared = declared.value_type if pa.types.is_dictionary(declared) else declared
    if pa.types.is_nested(declared):
        return "nested", "text"
    if pa.types.is_temporal(declared):
        return "date", "text"
    if pa.types.is_boolean(declared):
        return "categorical", "boolean"
    census = surveyed or table.census(name)
    if not census.present:
        return "empty", "text"
    words = table.form.spelling.text(table.head[name].combine_chunks()).drop_null()
    distinct = pc.unique(words)
    stated_text = not (pa.types.is_null(declared) or is_number(declared))
    if is_number(declared) or (not stated_text and _are_numbers(table, census, distinct)):
        whole = census.integers == census.numbers and not (table.is_typed and pa.types.is_floating(declared))
        counts_rows = _ID_NAME.search(name) or (table.has_header and name == "column_0")
        if counts_rows and len(distinct) == len(words) >= FEWEST_IDS and _are_whole(table, distinct):
            return "id", "integer"
        if _DATE_NAME.search(name) and _are_serial_days(table, distinct):
            return "date", "text"
        return "numeric", "integer" if whole else "float"
    if not stated_text and census.booleans and census.booleans + census.absent_numbers == census.present:
        return "categorical", "boolean"
    return _kind_of_text(words, distinct), "text"


def _are_numbers(table: Table, census: Census, distinct: pa.Array) -> bool:
    """Whether any words are strays among numbers, rather than categories such as 2, 3, 4 and `5more`."""
    if census.codes and census.integers + census.codes >= census.numbers:
        return False
    if census.numbers <= census.words:
        return False
    distinct_words = table.form.spelling.plain(distinct).null_count
    return census.words <= max(2, census.present // 50) or (distinct_words <= 3 and len(distinct) > 25)


def _are_whole(table: Table, words: pa.Array) -> bool:
    return not np.any(table.form.spelling.numbers(words)[0].drop_null().to_numpy() % 1)


def _are_serial_days(table: Table, words: pa.Array) -> bool:
    days = table.form.spelling.numbers(words)[0].drop_null().to_numpy()
    return len(days) > 0 and _SERIAL_DAYS[0] <= days.min() and days.max() <= _SERIAL_DAYS[1]


def _kind_of_text(words: pa.Array, distinct: pa.Array) -> Kind:
    if not len(words):
        return "categorical"
    if pc.mean(pc.match_substring_regex(words, _DATE)).as_py() > 0.6:
        return "date"
    if len(distinct) <= MANY_CATEGORIES and (len(distinct) < FEWEST_IDS or 2 * len(distinct) <= len(words)):
        return "categorical"
    return "text" if pc.mean(pc.count_substring(distinct, " ")).as_py() >= 1 else "id"

"""Deciding what each column holds, and whether the model learns from it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.dataset import SourceType
from headframe.ingest import names
from headframe.ingest.account import Account
from headframe.ingest.convert import refuse_unclear_numbers, with_decimal
from headframe.ingest.counts import ValueCounts
from headframe.ingest.spec import REASONS, ColumnSpec, Kind, ReadSpec
from headframe.ingest.sql.expression import needed_for
from headframe.ingest.table import with_columns
from headframe.ingest.values import HIVE_ITEMS, MISSING_NUMBERS, NULL_WORDS, ValueFormat, as_text, contains, is_number
from headframe.schemas.errors import HeadframeError, suggest
from headframe.schemas.source import ColumnRef

FEWEST_IDS = 20
FEWEST_REPEATED_IDS = 100
LEFT_OUT_BY_JOB = "the job file leaves it out"

_SETTINGS = ("target", "features", "ignore", "categorical", "numeric")
_SERIAL_DAYS = (20_000, 60_000)
"""1954 to 2064, as a spreadsheet numbers its days."""
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d\d?:\d\d:\d\d"
    rf"|\d\d?[-. ]+{_MONTH}[-., ]+\d{{2,4}}|{_MONTH}\.? \d\d?,? \d{{4}})([T .,].*)?$"
)


def decide(spec: ReadSpec, account: Account, learns: str | None = None, set_aside: Collection[str] = ()) -> ReadSpec:
    """The decimal mark and each column's treatment, from what was counted; the job file overrules that.

    Columns `set_aside` are features only if it says so.
    """
    spec = with_columns(spec, list(declared := account.declared.by_name))
    spec = with_decimal(spec, _may_be_numbers(spec, account))
    chosen = {setting: spec.find(given) for setting, given in settings_of(spec)}
    columns = []
    for column in spec.columns:
        name, counts = column.name, account.counts.get(column.name)
        if counts is not None:
            found = holds(name, counts, declared.get(name, pa.null()), spec.format_of(name), spec.layout.has_header)
            column = ColumnSpec(name, "ignored", *found)
            if name in spec.partition and counts.has_codes and column.kind == "categorical":
                # Writers of folder names differ on zeros: month=01 is month=1.
                column = replace(column, digits=pc.max(pc.binary_length(counts.texts(spec.values)[0])).as_py() or 0)
        elif not column.reason and is_number(kind := declared.get(name, pa.null())):
            column = replace(column, kind="numeric", source_type="integer" if pa.types.is_integer(kind) else "float")
        columns.append(_treat(column, chosen, learns, name in set_aside) if counts else _unread(column, chosen))
    return replace(spec, columns=columns)


def with_categories(spec: ReadSpec, categories: Mapping[str, Collection[str]]) -> ReadSpec:
    """With each column's `missing`, `digits` and source type set by its categories in training, for later data."""

    def learnt(column: ColumnSpec, words: Collection[str]) -> ColumnSpec:
        if column.source_type == "integer" and not all(word.lstrip("-").isdigit() for word in words):
            return replace(column, source_type="float")
        lengths = {len(word) if word.isdecimal() else 0 for word in words}
        digits = min(lengths) if len(lengths) == 1 and min(words) < "1" and min(words) != "0" else 0
        return replace(
            column,
            missing=[word for word in NULL_WORDS if word not in words and column.source_type == "text"],
            digits=column.digits or digits,
        )

    return replace(
        spec, columns=[learnt(each, words) if (words := categories.get(each.name)) else each for each in spec.columns]
    )


def settings_of(spec: ReadSpec) -> Iterator[tuple[str, list[ColumnRef]]]:
    """The columns that each setting of the job file names."""
    for setting in _SETTINGS:
        given = getattr(spec.source, setting)
        yield setting, given if isinstance(given, list) else [] if given is None else [given]


def check_settings(spec: ReadSpec) -> None:
    if spec.source.target is None:
        raise HeadframeError(f"source.target is required: the column to predict. {suggest('', spec.names)}")
    named = {
        setting: {spec.resolve(each, f"source.{setting}") for each in given} for setting, given in settings_of(spec)
    }
    for first, second in [*combinations(_SETTINGS[:3], 2), _SETTINGS[3:]]:
        if both := named[first] & named[second]:
            raise HeadframeError(f"source names {min(both)!r} in both {first} and {second}. Keep it in one.")


def check_columns(spec: ReadSpec, account: Account) -> None:
    """Refuse what a model cannot be trained on, once all the rows are counted."""
    check_settings(spec)
    refuse_unclear_numbers(spec, _may_be_numbers(spec, account))
    source = spec.source
    for column in spec.columns:
        name = column.name
        if column.is_left_out and name in spec.find([*(source.features or []), *source.categorical, *source.numeric]):
            raise HeadframeError(
                f"source lists {name!r}, but {column.reason}. Make numbers or categories of it in source.derive; "
                "or to use each value as a category, list it under source.categorical."
            )
        if column.is_left_out and name in spec.find([source.target]):
            fault = "has no values" if column.kind == "empty" else "holds lists or records"
            raise HeadframeError(f"The target {name!r} {fault}. Check source.target, and the export.")
        if name in spec.find([source.target]) and column.role == "ignored":
            raise HeadframeError(
                f"The target {name!r} holds text, and this algorithm predicts numbers. Choose another "
                "source.target or a classifier; or if it does hold numbers, list it under source.numeric."
            )
        if column.role != "ignored" and name.startswith("__") and name.endswith("__"):
            raise HeadframeError(f"Headframe keeps names such as {name!r} for itself. Add it to source.ignore.")
        if column.role == "feature" and (target := _target_behind(name, spec)):
            raise HeadframeError(
                f"source.derive.{name} is computed from the target, {target!r}, which it would give away. "
                "Remove it, or list it under source.ignore."
            )
    if not any(column.role == "feature" for column in spec.columns):
        left_out = "".join(f" {each.name!r}: {each.reason}." for each in spec.columns[:10] if each.role == "ignored")
        raise HeadframeError(
            f"{source.path} has no column to learn from beside the target.{left_out} "
            "List columns under source.categorical or source.numeric; or if it has more, set source.delimiter."
        )


def _target_behind(name: str, spec: ReadSpec) -> str | None:
    read = {operand.column for each in needed_for(spec.expressions, [name]) for operand in each.operands}
    return next(iter(read.intersection(spec.find([spec.source.target]))), None)


def _may_be_numbers(spec: ReadSpec, account: Account) -> dict[str, ValueCounts]:
    unwanted = spec.find([*spec.source.categorical, *spec.source.ignore])
    wanted = spec.find([*spec.source.features, spec.source.target]) if spec.source.features else spec.names
    unwanted += spec.derived
    counts = {name: account.counts[name] for name in wanted if name in account.counts and name not in unwanted}
    return counts | account.sql.may_be_numbers(spec)


def _unread(column: ColumnSpec, chosen: dict[str, list[str]]) -> ColumnSpec:
    """One that was not counted keeps its treatment. If it is new, the next reading counts it."""
    return column if column.reason else _treat(column, chosen, None, False)


def _treat(column: ColumnSpec, chosen: dict[str, list[str]], learns: str | None, is_set_aside: bool) -> ColumnSpec:
    name, kind = column.name, column.kind
    if name in chosen["target"] and kind not in ("empty", "nested"):
        source_type = "text" if name in chosen["categorical"] else column.source_type
        if learns == "numbers" and source_type == "text" and name not in chosen["numeric"]:
            return column
        kind = kind if learns is None else "numeric" if learns == "numbers" else "categorical"
        return replace(column, role="target", kind=kind, source_type=source_type)
    if name not in chosen["target"] and (name in chosen["ignore"] or name not in (chosen["features"] or [name])):
        return replace(column, reason=LEFT_OUT_BY_JOB)
    if kind != "nested" and name not in chosen["target"]:
        if name in chosen["categorical"] or name in chosen["numeric"]:
            kind = "numeric" if name in chosen["numeric"] else "categorical"
            return replace(column, role="feature", kind=kind, reason="set in the job file")
        if name in chosen["features"] and (kind == "empty" or (kind, column.source_type) == ("id", "integer")):
            return replace(column, role="feature", kind="numeric")
    if is_set_aside and name not in chosen["features"]:
        return replace(column, reason="it chooses the test rows")
    return replace(column, reason=REASONS[kind]) if kind in REASONS else replace(column, role="feature")


def holds(
    name: str, counts: ValueCounts, declared: pa.DataType, form: ValueFormat, has_header: bool
) -> tuple[Kind, SourceType]:
    """A column's kind and source type, from its name, its counted values and the type that its file states."""
    is_category = pa.types.is_dictionary(declared) and not is_number(declared.value_type)
    declared = declared.value_type if pa.types.is_dictionary(declared) else declared
    if pa.types.is_nested(declared) or pa.types.is_temporal(declared):
        return "nested" if pa.types.is_nested(declared) else "date", "text"
    words, rows = counts.texts(form)
    numbers, _ = counts.numbers.counted()
    plain = form.plain(words)

    def rows_where(mask: pa.Array) -> float:
        return rows[mask.fill_null(False).to_numpy(zero_copy_only=False)].sum()

    if contains(words, HIVE_ITEMS):
        return "nested", "text"
    present, absent = counts.numbers.total + rows.sum(), rows_where(pc.is_in(words, pa.array(MISSING_NUMBERS)))
    strays, is_text = rows_where(plain.is_null()) - absent, not (pa.types.is_null(declared) or is_number(declared))
    if present <= absent * (not is_text):
        return "empty", "text"
    digits = pa.concat_arrays([as_text(numbers), plain.drop_null()])
    flags = rows_where(pc.match_substring_regex(words, "(?i)^(true|false)$"))
    if flags and flags >= strays - 0.5 and {*digits.to_pylist()} <= {"0", "1"} and declared != pa.string():
        return "categorical", "boolean"
    distinct, is_many = len(words) + len(numbers), counts.words.is_full or counts.numbers.is_full
    is_varied = is_many or (distinct >= FEWEST_IDS and (2 * distinct > present or _is_entity(name, distinct)))
    is_whole = not counts.marked and not pc.any(pc.match_substring_regex(digits, r"[^-\d]")).as_py()
    # A few words among numbers are strays, while 2, 3, 4 and `5more` are categories.
    are_strays = strays <= max(2, present // 50) or (plain.null_count <= 3 and distinct > 25)
    are_codes = is_category or (is_whole and (counts.has_codes or is_text))
    if not are_codes and (is_number(declared) or (2 * strays < present - absent and are_strays)):
        values = digits.cast(pa.float64()).to_numpy()
        is_id = names.is_id(name) or (has_header and names.ROW_NUMBER.search(name))
        if is_id and (is_varied or values.max(initial=0) > 2**53) and not (values % 1).any():
            return "id", "integer"
        if (
            names.DATE.search(name)
            and len(values)
            and _SERIAL_DAYS[0] <= values.min() <= values.max() <= _SERIAL_DAYS[1]
        ):
            return "date", "text"
        return "numeric", "integer" if is_whole and not pa.types.is_floating(declared) else "float"
    if rows_where(pc.match_substring_regex(words, _DATE)) > 0.6 * present:
        return "date", "text"
    if not is_varied:
        return "categorical", "text"
    if counts.has_codes and not is_text and pc.all(pc.match_substring_regex(words, r"^-?[1-9]\d*$")).as_py():
        return "id", "integer"
    return "text" if len(words) and np.mean(pc.count_substring(words, " ")) >= 1 else "id", "text"


def _is_entity(name: str, distinct: int) -> bool:
    """An id that repeats is no feature either: a model would learn each value by heart, and new rows bring others."""
    is_likely = distinct >= FEWEST_REPEATED_IDS and names.is_id(name) and not names.CATALOGUE.search(name)
    return is_likely or bool(names.ENTITY.search(name))

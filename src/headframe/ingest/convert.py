"""Giving values their meaning. Every row that a model learns from or scores passes through `convert`."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import decoded
from headframe.core.hashing import hash_rows
from headframe.ingest import names
from headframe.ingest.counts import Distinct, ValueCounts
from headframe.ingest.formats.reader import Layout
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.ingest.times import seconds
from headframe.ingest.values import (
    MISSING_NUMBERS,
    PLAIN_NUMBER,
    ValueFormat,
    as_text,
    is_list,
    is_number,
    positions,
    recoded,
    without,
)
from headframe.schemas.errors import HeadframeError

TIME = "__time__"
"""The extra that `ReadSpec.pending_from` refers to."""
BASKET = "__basket__"
"""The extra that names each row's basket."""
LABEL = "__label__"
"""The extra that holds `source.item_label`."""
DIGITS = "__digits__"
"""Starts the name of an extra that holds only the numbers that float64 would round, or the text that is trimmed."""
NO_TARGET = "is missing, and a row needs its target"

_NONE = np.empty(0, np.int64)


class Converted(NamedTuple):
    values: pa.RecordBatch
    """The `outputs` of every row."""
    faults: dict[int, tuple[str, str]]
    """For each row that cannot be used, the first column at fault and the reason."""
    plain: dict[str, pa.Array | None]
    """Each numeric column as parsed, before missing codes become null. None if a value is not plain, as `$5`."""
    pending: np.ndarray
    """The rows that are still waiting for their target."""


def convert(rows: pa.RecordBatch, spec: ReadSpec, counts: dict[str, ValueCounts] | None = None) -> Converted:
    """`rows` has the names of `spec.columns`, in any types. What the columns in `counts` hold is added to it."""
    uncounted, arrays, plain, pending = dict(counts or {}), {}, {}, _NONE
    faults: dict[int, tuple[str, str]] = {}
    for name, column in spec.outputs.items():
        values, form, stray = rows.column(column.name), spec.format_of(column.name), _NONE
        reason = "is not true or false" if column.source_type == "boolean" else "is not a finite number"
        if column.kind == "numeric":
            arrays[name], stray, plain[column.name] = read_numbers(
                values, column, form, uncounted.pop(column.name, None)
            )
        elif column.kind == "date":
            arrays[name], reason = seconds(values, form, spec.date_format), "is not a date or a number"
            stray = strays(values, arrays[name], form)
        elif column.kind == "id":
            ids = form.ids(values)
            arrays[name] = pa.array(hash_rows([ids]).view(np.int64), mask=ids.is_null().to_numpy(False))
        elif column.kind == "items":
            arrays[name] = _items(values, column, spec)
        elif column.kind == "text" and column.source_type == "text" and name.startswith(DIGITS):
            arrays[name] = form.padded(values, spec.layout.dialect)
        elif column.kind == "text":
            arrays[name] = form.digits(values, only_long=name.startswith(DIGITS))
        else:
            arrays[name] = _padded(form.categories(values, column.source_type, column.missing), column.digits)
            stray = _stray_classes(arrays[name], column)
        faults = dict.fromkeys(stray.tolist(), (column.name, reason)) | faults
    for name, column in spec.outputs.items():
        if (column.role == "target" or name == BASKET) and arrays[name].null_count:
            absent = positions(arrays[name].is_null())
            if spec.pending_from is not None:
                is_new = arrays[TIME].to_numpy(zero_copy_only=False)[absent] >= spec.pending_from
                absent, pending = absent[~is_new], np.setdiff1d(absent[is_new], list(faults))
            why = "is missing, so the row is in no basket" if name == BASKET else NO_TARGET
            faults = dict.fromkeys(absent.tolist(), (column.name, why)) | faults
    for column in (column for column in spec.columns if column.name in uncounted):
        count_values(rows[column.name], column, spec.format_of(column.name), uncounted[column.name])
    # A model without inputs still needs to know how many rows there are.
    return Converted(pa.record_batch(arrays) if arrays else rows.select([]), faults, plain, pending)


def count_values(values: pa.Array, column: ColumnSpec, form: ValueFormat, counts: ValueCounts) -> None:
    # As words, typed fractions would seem to show a decimal mark.
    if column.kind == "numeric" or pa.types.is_floating(values.type) or getattr(values.type, "scale", 0):
        read_numbers(values, column, form, counts)
    else:
        counts.add_words(values, column.kind)


def new_counts(name: str) -> ValueCounts:
    """Keeps a larger sample of the numbers if the name suggests an id or a date, to tell whether they are."""
    is_telling = any(pattern.search(name) for pattern in (names.ID, names.ROW_NUMBER, names.ENTITY, names.DATE))
    return ValueCounts(Distinct()) if is_telling else ValueCounts()


def with_decimal(spec: ReadSpec, counts: dict[str, ValueCounts]) -> ReadSpec:
    """With the decimal mark of most of the numbers that can be read only one way, such as 1,5 or 1.234,5."""
    votes: dict[str, int] = defaultdict(int)
    for counted in counts.values():
        point, comma, _ = counted.decimal_evidence(spec.values)
        votes["."], votes[","] = votes["."] + point, votes[","] + comma
    if spec.source.decimal or not any(votes.values()):
        return spec
    return replace(spec, values=replace(spec.values, decimal=max(votes, key=votes.__getitem__)))


def refuse_unclear_numbers(spec: ReadSpec, counts: dict[str, ValueCounts]) -> None:
    # A point is the decimal mark unless semicolons hint at a country where it is not.
    marks = ".," if spec.layout.dialect and spec.layout.dialect.delimiter == ";" else ","
    for name, counted in counts.items() if spec.values.decimal is None else ():
        if unclear := [word for word in counted.decimal_evidence(spec.values)[2] if set(marks) & set(word)]:
            raise HeadframeError(
                f"Column {name!r} holds {min(unclear)}, whose mark may set off decimals or thousands. "
                "Set source.decimal to '.' or ','."
            )


def with_common_mark(rows: pa.RecordBatch, spec: ReadSpec, layout: Layout) -> pa.RecordBatch:
    """Rows of a file that has a separator of its own, and so perhaps its own decimal mark, with its numbers read."""
    counts = {name: ValueCounts() for name in rows.schema.names if name not in spec.find(spec.source.categorical)}
    for name, counted in counts.items():
        counted.add_words(rows[name], "categorical")
    own = with_decimal(replace(spec, layout=layout, values=replace(spec.values, decimal=None)), counts)
    refuse_unclear_numbers(own, counts)
    for name in (name for name, counted in counts.items() if any(counted.decimal_evidence(own.values))):
        values = own.values.numbers(texts := as_text(rows[name]))
        if len(strays(texts, values, own.values)):
            values = pc.coalesce(pc.replace_substring(as_text(values), ".", spec.values.decimal or "."), texts)
        rows = rows.set_column(rows.schema.names.index(name), name, values)
    return rows


def read_numbers(
    values: pa.Array, column: ColumnSpec, form: ValueFormat, counts: ValueCounts | None
) -> tuple[pa.Array, np.ndarray, pa.Array | None]:
    """Finite float64 or null; the positions of what is neither a number nor missing; and `Converted.plain`."""
    values, mark = decoded(values), form.decimal or "."
    texts = None if is_number(values.type) else as_text(values)
    plain = form.numbers(values) if texts is None else form.plain_numbers(texts)
    numbers = form.numbers(texts, column.source_type) if plain is None else plain
    finite = form.finite(numbers)
    stray = positions(pc.is_inf(numbers)) if finite is not numbers else _NONE
    if plain is None:
        stray = np.union1d(stray, strays(texts, numbers, form))
    if counts is not None and plain is not None:
        counts.add_numbers(finite, texts, mark)
    elif counts is not None:
        is_plain = pc.match_substring_regex(pc.ascii_trim_whitespace(texts), PLAIN_NUMBER.replace(r"\.", f"[{mark}]"))
        counts.add_numbers(finite.filter(is_plain), pc.filter(texts, is_plain), mark)
        counts.add_words(pc.filter(texts, pc.invert(is_plain)), column.kind)
    return finite, stray, plain


def strays(values: pa.Array, read: pa.Array, form: ValueFormat) -> np.ndarray:
    """Where reading gave null for a value that is not missing."""
    unread = positions(read.is_null())
    return unread[positions(without(form.text(values.take(unread)), MISSING_NUMBERS).is_valid())]


def _padded(codes: pa.DictionaryArray, digits: int) -> pa.DictionaryArray:
    if not digits:
        return codes
    words = codes.dictionary
    return recoded(codes, pc.if_else(pc.ascii_is_decimal(words), pc.ascii_lpad(words, digits, "0"), words))


def _stray_classes(values: pa.DictionaryArray, column: ColumnSpec) -> np.ndarray:
    """A word among numbered classes is a fault, not one more class."""
    if column.role != "target" or column.source_type == "text":
        return _NONE
    pattern = "^(true|false)$" if column.source_type == "boolean" else r"^-?[\d.]+(e[-+]?\d+)?$"
    is_stray = pc.invert(pc.match_substring_regex(values.dictionary, pattern))
    return positions(is_stray.take(values.indices)) if is_stray.true_count else _NONE


def _items(values: pa.Array, column: ColumnSpec, spec: ReadSpec) -> pa.ListArray:
    # Imported here, so that a table does not pay for the basket kernels.
    from headframe.ingest.baskets.split import clean

    if spec.item_separator and not is_list(values.type):
        values = pc.split_pattern(as_text(values), spec.item_separator)
    if pa.types.is_null(values.type):
        values = values.cast(pa.list_(pa.string()))
    if not is_list(values.type):
        raise HeadframeError(f"Column {column.name!r} must hold lists, such as ['tea', 'jam'], not {values.type}.")
    return clean(values, spec.values)

"""Judging decimals and long integers exactly, although GX compares and adds in float64.

Sums are taken in decimal before GX sees them. For comparisons, the values and the expectations' own numbers become
floats that are as near as possible to them, yet equal and ordered just as they are.
"""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.schemas.expectations import Expectation

DECIMAL = pa.decimal256(72, 34)
"""Holds 38 digits before the point and 34 after it, and leaves room for sums."""

_NUMERIC = (pa.int64(), pa.float64(), DECIMAL)
_LITERALS = ("min_value", "max_value", "value_set", "value_pairs_set", "sum_total")
_NAMING = ("column", "column_A", "column_B")
_OF_COUNTS = re.compile("count|proportion|lengths")


def parse_numbers(texts: pa.ChunkedArray, whole: bool) -> pa.ChunkedArray:
    """In the first type that holds every value. Floats are for such magnitudes as 1e-300."""
    for kind in [pa.int64()] * whole + [DECIMAL, pa.float64()]:
        with suppress(pa.ArrowInvalid):
            return texts.cast(kind)
    return texts


def decimals_of(values: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """None for floats of more than 15 digits, which were never decimals."""
    if not pa.types.is_floating(values.type):
        return values if values.type == DECIMAL else values.cast(pa.int64()).cast(pa.decimal128(38))
    numbers = values.to_numpy()
    scale = 14 - math.floor(math.log10(np.nanmax(abs(numbers), initial=1e-8)))
    units = np.rint(numbers * 10.0**scale)
    if scale < 0 or not np.array_equal(units / 10.0**scale, numbers, equal_nan=True):
        return None
    whole = pa.array(units, from_pandas=True).cast(pa.int64()).cast(pa.decimal128(38))
    return pa.chunked_array([whole.view(pa.decimal128(38, scale))])


def as_floats(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """The nearest floats, which a direct cast of a decimal can miss."""
    return (values.cast(pa.string()) if values.type == DECIMAL else values).cast(pa.float64(), safe=False)


def for_gx(table: pa.Table, expectations: Sequence[Expectation]) -> tuple[pa.Table, list[Expectation]]:
    """A table without decimals, and expectations that give the same answers on it as these do on `table`."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    expectations = [_add_up(each, columns) if "sum_total" in each.kwargs else each for each in expectations]
    numeric = {name for each in expectations for name in each.columns if columns[name].type in _NUMERIC}
    literals: list[Decimal] = []
    for expectation in expectations:
        _replace_literals(expectation, numeric, literals.append)
    if any(Decimal(repr(float(each))) != each for each in literals) or any(_is_long(columns[name]) for name in numeric):
        with suppress(pa.ArrowInvalid):
            parts = [*(columns[name] for name in numeric), pa.chunked_array([list(map(str, literals))], pa.string())]
            exact = [(part if part.type == DECIMAL else part.cast(pa.string())).cast(DECIMAL) for part in parts]
            distinct = pa.chunked_array([chunk for part in exact for chunk in part.chunks], DECIMAL).unique()
            distinct = distinct.drop_null().sort()
            floats = _distinct_floats(distinct)
            *values, numbers = (floats.take(pc.index_in(part, distinct)) for part in exact)
            # Under new names, since a row condition must still find the values themselves.
            names = {name: f"__ordered_{number}__" for number, name in enumerate(numeric)}
            columns |= zip(names.values(), values, strict=True)
            float_of = dict(zip(literals, numbers.to_pylist(), strict=True))
            expectations = [_renamed(_replace_literals(each, numeric, float_of.get), names) for each in expectations]
    return pa.table({name: as_floats(v) if v.type == DECIMAL else v for name, v in columns.items()}), expectations


def _is_long(values: pa.ChunkedArray) -> bool:
    if values.type == pa.int64():
        return any(abs(end.as_py() or 0) >= 2**53 for end in pc.min_max(values).values())
    return values.type == DECIMAL


def _distinct_floats(ordered: pa.Array) -> pa.Array:
    """The nearest floats, each raised just enough to exceed the one before."""
    nearest = as_floats(ordered).to_numpy()
    # Neighbouring floats of one sign have neighbouring bit patterns.
    steps, rank = abs(nearest).view(np.int64) * np.sign(nearest).astype(np.int64), np.arange(len(nearest))
    steps = np.maximum.accumulate(steps - rank) + rank
    return pa.array(abs(steps).view(np.float64) * np.sign(steps))


def _replace_literals(expectation: Expectation, numeric: set[str], change: Callable[[Decimal], Any]) -> Expectation:
    """The numbers that it compares with values. They may be written as text, which keeps all their digits."""

    def replace(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(replace, value))
        with suppress(InvalidOperation):
            is_category = isinstance(value, str) and not numeric.issuperset(expectation.columns)
            if not is_category and (number := Decimal(str(value))).is_finite():
                return change(number)
        return value

    keys = [] if _OF_COUNTS.search(expectation.type) else [key for key in _LITERALS if key in expectation.kwargs]
    return _with(expectation, {key: replace(expectation.kwargs[key]) for key in keys})


def _add_up(expectation: Expectation, columns: dict[str, pa.ChunkedArray]) -> Expectation:
    """Add two columns for GX to sum: each row's exact sum, and 0. One is missing if all terms are, the other if any."""
    terms = [columns[name] for name in expectation.columns]
    exact = [found for term in terms if term.type in _NUMERIC and (found := decimals_of(term)) is not None]
    if len(exact) < len(terms):
        return expectation
    total = reduce(lambda a, b: pc.add(a, b).cast(DECIMAL), (term.cast(DECIMAL).fill_null(0) for term in exact))
    present, names = list(map(pc.is_valid, terms)), [f"__{word}_{len(columns)}__" for word in ("sum", "zero")]
    columns[names[0]] = pc.if_else(reduce(pc.or_, present), total, None)
    columns[names[1]] = pc.if_else(reduce(pc.and_, present), 0.0, None)
    return _with(expectation, {"column_list": names})


def _renamed(expectation: Expectation, names: dict[str, str]) -> Expectation:
    given = expectation.kwargs
    changed: dict[str, Any] = {key: names[given[key]] for key in _NAMING if given.get(key) in names}
    if "column_list" in given:
        changed["column_list"] = [names.get(name, name) for name in given["column_list"]]
    return _with(expectation, changed)


def _with(expectation: Expectation, kwargs: dict[str, Any]) -> Expectation:
    return expectation.model_copy(update={"kwargs": expectation.kwargs | kwargs})

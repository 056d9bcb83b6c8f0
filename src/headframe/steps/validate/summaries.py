"""What tasks report about an expectation. The summaries of its splits add up to that of the whole table."""

import math
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import reduce
from numbers import Real
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.profiles import Profile, merge, profile_of
from headframe.core.splits import ROW
from headframe.schemas.errors import HeadframeError
from headframe.schemas.expectations import Expectation
from headframe.schemas.validation import SAMPLES
from headframe.steps.validate.decimals import as_floats, decimals_of
from headframe.steps.validate.gx import Outcome

MAX_DISTINCT = 100_000
MAX_SHOWN_CHARACTERS = 120
_EXACT = Context(prec=72, traps=[])


@dataclass(frozen=True)
class Counts:
    """Of an expectation that each row meets or breaks."""

    judged: int = 0
    unexpected: int = 0
    samples: tuple[tuple[int, str], ...] = ()
    """Offenders, as row number and value."""

    @staticmethod
    def of(outcome: Outcome, table: pa.Table, expectation: Expectation) -> "Counts":
        result = outcome.result
        offenders = table.take(pa.array(result["partial_unexpected_index_list"], pa.int64())).to_pylist()
        samples = ((row[ROW], ", ".join(show(row[name]) for name in expectation.columns)) for row in offenders)
        judged = result["element_count"] - (result.get("missing_count") or 0)
        return Counts(judged, result["unexpected_count"] or 0, tuple(samples))

    def __add__(self, other: "Counts") -> "Counts":
        samples = tuple(sorted(self.samples + other.samples)[:SAMPLES])
        return Counts(self.judged + other.judged, self.unexpected + other.unexpected, samples)


@dataclass(frozen=True)
class Observation:
    """GX's answer about a whole column or table, to which nothing can be added."""

    success: bool
    words: str
    number: float | None = None

    @staticmethod
    def of(outcome: Outcome) -> "Observation":
        value = outcome.result.get("observed_value")
        number = float(value) if isinstance(value, Real) else None
        unexpected = outcome.result.get("partial_unexpected_list")
        words = f"unexpected {show(unexpected)}" if unexpected else "" if value is None else f"observed {show(value)}"
        return Observation(outcome.success, words, number)


@dataclass(frozen=True)
class Figures:
    """Of a column, for the expectations that bound one number."""

    profile: Profile
    ends: pa.Array
    """The lowest and the highest value, of whatever type."""
    total: Decimal = Decimal(0)

    @staticmethod
    def of(table: pa.Table, expectation: Expectation) -> "Figures":
        values = table.column(0)
        ends = pa.array(pc.min_max(values).values()).drop_null()
        if not (len(ends) and any(word in expectation.type for word in ("_sum_", "_mean_", "_stdev_"))):
            return Figures(Profile(len(values), values.null_count), ends)
        if pa.types.is_string(values.type):
            raise HeadframeError(f"{expectation} needs numbers, but the column holds text such as {ends[0].as_py()!r}.")
        total = pc.sum(values if (exact := decimals_of(values)) is None else exact).as_py()
        return Figures(profile_of(as_floats(values).combine_chunks()), ends, Decimal(str(total)))


def figure_of(parts: list[Figures], expectation: Expectation) -> Any:
    """The number or date that the expectation bounds. None where the column has too few values to give it."""
    name = expectation.type.removeprefix("expect_column_").removesuffix("_to_be_between")
    whole, ends = merge(part.profile for part in parts), [end for part in parts for end in part.ends.to_pylist()]
    if name == "proportion_of_non_null_values":
        return whole.present / whole.rows
    if whole.present < (2 if name == "stdev" else 1):
        return None
    if name == "stdev":
        return math.sqrt(whole.squares / (whole.present - 1))
    total = reduce(_EXACT.add, (part.total for part in parts))
    return {"min": min(ends), "max": max(ends), "sum": total, "mean": _EXACT.divide(total, whole.present)}[name]


@dataclass(frozen=True)
class Distinct:
    """A column's distinct values."""

    values: pa.Table
    expectation: Expectation

    @staticmethod
    def of(table: pa.Table, expectation: Expectation) -> "Distinct":
        [name] = expectation.columns
        values = table[name].unique()
        if len(values) > MAX_DISTINCT:
            raise HeadframeError(
                f"{expectation} lists the distinct values of {name!r}, which is limited to {MAX_DISTINCT:,}. "
                "Use expect_column_values_to_be_in_set, which works at any size."
            )
        return Distinct(pa.table({name: values}), expectation)

    def __add__(self, other: "Distinct") -> "Distinct":
        return Distinct.of(pa.concat_tables([self.values, other.values]), self.expectation)


def show(value: Any) -> str:
    """A value as it reads in a message."""
    if value is None:
        return "missing"
    if isinstance(value, Decimal):
        return text if len(text := f"{value.normalize(_EXACT):f}") <= 40 else f"{float(value):.15g}"
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    text = text if len(text) <= MAX_SHOWN_CHARACTERS else f"{text[:MAX_SHOWN_CHARACTERS]}..."
    return repr(text) if isinstance(value, str) else text

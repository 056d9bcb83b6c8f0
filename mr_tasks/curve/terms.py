"""From a table's columns to the terms of a straight line.

Terms are built from centred predictors, which keeps timestamps and high powers from swamping the arithmetic.
`Design.to_data_units` undoes that for the published coefficients.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from headframe.core.arrays import MISSING, codes, numbers, unseen
from headframe.core.dataset import Column
from headframe.mr_tasks.curve.families import Transform, transformed

INTERCEPT, CEILING = "intercept", "ceiling"
MAX_CELLS = 1 << 20
"""Of a matrix of terms: wide designs take fewer rows at a time."""


@dataclass(frozen=True)
class Numeric:
    """The terms u, u^2, ... u^degree, where u = (transform(x) - centre) / scale."""

    column: Column
    transform: Transform
    degree: int
    centre: float
    scale: float
    fill: float
    """Stands in for a missing x."""
    low: float | None = None
    high: float | None = None
    """The range of x in the training rows. Formats 1 and 2 did not store it."""

    @cached_property
    def names(self) -> list[str]:
        name = self.column.name
        first = f"{name} (column)" if name in (INTERCEPT, CEILING) else name
        return [first, *(f"{name}^{power}" for power in range(2, self.degree + 1))]

    def write(self, values: pa.Array, out: np.ndarray) -> None:
        x = numbers(values.fill_null(self.fill) if values.null_count else values)
        np.subtract(transformed(x, self.transform), self.centre, out=out[0])
        if self.scale != 1:
            out[0] /= self.scale
        for power in range(1, self.degree):
            np.multiply(out[power - 1], out[0], out=out[power])

    def expansion(self) -> np.ndarray:
        """(degree + 1, degree): each term as a sum of 1, x, x^2 ..., by the binomial theorem."""
        matrix = np.zeros((self.degree + 1, self.degree))
        for power in range(1, self.degree + 1):
            for k in range(power + 1):
                matrix[k, power - 1] = math.comb(power, k) * (-self.centre / self.scale) ** (power - k) / self.scale**k
        return matrix


@dataclass(frozen=True)
class Categorical:
    """A 0/1 term per category. The first category is the commonest, and stands in for any not met in training."""

    column: Column
    categories: list[str]
    has_missing: bool
    """Whether a missing value is a category of its own, the last."""
    has_baseline: bool
    """Whether the first category goes without a term, because the intercept covers it."""

    @cached_property
    def names(self) -> list[str]:
        levels = [*self.categories, *["(missing)"] * self.has_missing][self.has_baseline :]
        return [f"{self.column.name}={level}" for level in levels]

    @cached_property
    def known(self) -> pa.Array:
        return pa.array(self.categories, pa.string())

    def write(self, values: pa.Array, out: np.ndarray) -> None:
        found = codes(values, self.known)
        level = np.where((found == MISSING) & self.has_missing, len(self.categories), np.maximum(found, 0))
        np.equal(level, np.arange(len(out))[:, None] + self.has_baseline, out=out)


@dataclass(frozen=True)
class Design:
    intercept: bool
    predictors: list[Numeric | Categorical]

    @cached_property
    def names(self) -> list[str]:
        return [INTERCEPT] * self.intercept + [name for predictor in self.predictors for name in predictor.names]

    def slices(self, rows: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        size = MAX_CELLS // max(len(self.names), 1)
        return (rows.slice(start, size) for start in range(0, max(len(rows), 1), size))

    def matrix(self, rows: pa.RecordBatch, spare: int = 0) -> np.ndarray:
        """(terms + spare, rows). Not finite where a transform cannot take a value; spare lines are left unset."""
        matrix = np.empty((len(self.names) + spare, len(rows)))
        matrix[: int(self.intercept)] = 1
        for predictor, place in self._places():
            predictor.write(rows.column(predictor.column.name), matrix[place])
        return matrix

    def undefined(self, matrix: np.ndarray) -> dict[str, np.ndarray]:
        """For each transformed column, the rows whose value the transform cannot take."""
        return {
            predictor.column.name: ~np.isfinite(matrix[place.start])
            for predictor, place in self._places()
            if isinstance(predictor, Numeric) and predictor.transform != "none"
        }

    def unseen(self, rows: pa.RecordBatch) -> np.ndarray:
        return unseen(rows, {each.column.name: each.known for each in self.predictors if isinstance(each, Categorical)})

    def out_of_range(self, rows: pa.RecordBatch) -> pa.Array:
        """Whether any number of a row lies outside its column's training range; null if the ranges are unknown."""
        outside = np.zeros(len(rows), bool)
        for predictor in self.predictors:
            if isinstance(predictor, Numeric):
                if predictor.low is None or predictor.high is None:
                    return pa.nulls(len(rows), pa.bool_())
                x = numbers(rows.column(predictor.column.name))
                outside |= (x < predictor.low) | (x > predictor.high)
        return pa.array(outside)

    def to_data_units(self, width: int) -> np.ndarray:
        """The matrix that turns coefficients of the centred terms into those of the data's own.

        Parameters past the terms, up to `width`, pass through.
        """
        matrix = np.eye(width)
        for predictor, place in self._places():
            if isinstance(predictor, Numeric):
                expansion = predictor.expansion()
                matrix[place, place] = expansion[1:]
                if self.intercept:
                    matrix[0, place] = expansion[0]
        return matrix

    def _places(self) -> Iterator[tuple[Numeric | Categorical, slice]]:
        start = int(self.intercept)
        for predictor in self.predictors:
            yield predictor, slice(start, start := start + len(predictor.names))

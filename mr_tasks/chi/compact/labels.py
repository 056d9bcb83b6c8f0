"""The labels in which short rules speak, and how well rows match them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import numbers
from headframe.core.dataset import Column
from headframe.infra.kernel import kernel

MAX_LABELS = 8
"""Of one column, in one model."""
NEW_LABEL = 0.9
"""What counts of the gain of a label that no rule uses yet."""
NAMED_CATEGORIES = 6
"""The most that a label's text lists."""


@dataclass(frozen=True)
class Label:
    column: Column
    word: str = ""
    """For a range of numbers, such as `low`."""
    corners: tuple[float, ...] = ()
    """A trapezoid's: where the membership leaves 0, reaches 1, leaves 1 and reaches 0. An open side's are infinite."""
    categories: tuple[str, ...] = ()
    missing: bool = False
    """Whether a missing value is among those that it names."""
    negated: bool = False
    """It matches all but the values that it names, so also a category that training never met."""

    @cached_property
    def text(self) -> str:
        """What follows `column is`."""
        if self.corners:
            return f"{self.word} ({_bounds(*self.corners)})" if self.word else _number(self._only_value)
        names = [*self.categories[:NAMED_CATEGORIES], *["missing"] * self.missing]
        if len(self.categories) > NAMED_CATEGORIES:
            names.append(f"{len(self.categories) - NAMED_CATEGORIES} more")
        if len(names) == 1:
            return f"not {names[0]}" if self.negated else names[0]
        return f"{'none' if self.negated else 'one'} of {{{', '.join(names)}}}"

    @property
    def _only_value(self) -> float:
        """A label without a word is of a column with two values, such as a flag."""
        return self.corners[1] if math.isfinite(self.corners[1]) else self.corners[2]

    @cached_property
    def category_array(self) -> pa.Array:
        return pa.array(self.categories, pa.string())


Scored = tuple[float, Label]
"""A label, after its gain."""
Antecedent = tuple[Label, ...]
"""A rule's conditions, each on a column of its own."""


class Matcher:
    """Matches rules against some staged rows."""

    def __init__(self, rows: pa.RecordBatch) -> None:
        self._rows, self._values = rows, dict[str, np.ndarray]()

    def matches(self, antecedents: Sequence[Antecedent]) -> np.ndarray:
        """float32 (rules, rows): the product of each rule's memberships."""
        found = np.empty((len(antecedents), self._rows.num_rows), np.float32)
        for antecedent, match in zip(antecedents, found, strict=True):
            match.fill(1)
            for label in antecedent:
                self._multiply(match, label)
        return found

    def _multiply(self, match: np.ndarray, label: Label) -> None:
        name = label.column.name
        if (values := self._values.get(name)) is None:
            staged = self._rows.column(name)
            values = numbers(staged) if label.column.kind == "numeric" else staged.indices.fill_null(-1).to_numpy()
            # Arrow's views are read-only; making all alike spares numba a second compilation.
            self._values[name] = values = values.view()
            values.flags.writeable = False
        if label.corners:
            _multiply_by_trapezoid(match, values, *label.corners)
        elif label.column.kind == "numeric":
            match *= np.isnan(values) != label.negated
        else:
            named = pc.is_in(self._rows.column(name).dictionary, label.category_array).to_numpy(False)
            _multiply_by_lookup(match, values, (np.append(label.missing, named) != label.negated).astype(np.float32))


@kernel()
def _multiply_by_trapezoid(match: np.ndarray, values: np.ndarray, a: float, b: float, c: float, d: float) -> None:
    """A missing value gives 0. Numbers are halved, so that no difference overflows."""
    for foot, top in ((a / 2, b / 2), (d / 2, c / 2)):
        if np.isfinite(top):
            slope = 1 / (top - foot)
            for row in range(len(match)):
                rise = np.float32((values[row] / 2 - foot) * slope)
                rise = rise if rise > 0 else np.float32(0)
                match[row] *= rise if rise < 1 else np.float32(1)


@kernel()
def _multiply_by_lookup(match: np.ndarray, codes: np.ndarray, memberships: np.ndarray) -> None:
    for row in range(len(match)):
        match[row] *= memberships[np.uint32(codes[row] + 1)]


def _bounds(a: float, b: float, c: float, d: float) -> str:
    if a == -math.inf:
        return f"up to {_number(c)}, fading by {_number(d)}"
    if d == math.inf:
        return f"{_number(b)} or more, fading by {_number(a)}"
    core = _number(b) if b == c else f"{_number(b)} to {_number(c)}"
    return f"{core}, fading by {_number(a)} and {_number(d)}"


def _number(value: float) -> str:
    return f"{value + 0.0:.15g}"

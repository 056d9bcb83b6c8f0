"""Metrics with standard errors, by the jackknife: each metric is worked out again without each bucket of rows.

Two models that are measured on the same buckets give a paired difference, from which the luck of the rows cancels.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from headframe.core.model import Model, Tally, add_tallies

ROUNDING = 1e-8
"""An error this much smaller than the baseline's is as good as none."""


class Estimate(NamedTuple):
    value: float
    error: float
    """The standard error. Every comparison with an unknown value, which is NaN, is false."""

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """From a figure of all the buckets, followed by the figure without each."""
        partial = values[1:]
        known = len(partial) > 1 and np.isfinite(partial).all()
        return cls(float(values[0]), math.sqrt((len(partial) - 1) * partial.var()) if known else math.inf)

    @classmethod
    def from_json(cls, value: float | None, error: float | None) -> Self:
        """A manifest holds null for what is not finite."""
        return cls(math.nan if value is None else value, math.inf if error is None else error)

    def minus(self, other: "Estimate") -> "Estimate":
        """For estimates from different rows."""
        return Estimate(self.value - other.value, math.hypot(self.error, other.error))

    def pooled(self, other: "Estimate", share: float) -> "Estimate":
        """The mean of two estimates of one thing, of which the other has this share."""
        if not math.isfinite(self.value + self.error + other.value + other.error):
            return min(self, other, key=lambda each: (math.isnan(each.value), each.error))
        error = math.hypot((1 - share) * self.error, share * other.error)
        return Estimate(self.value + share * (other.value - self.value), error)

    def exceeds(self, size: float, errors: float) -> bool:
        """Whether it is both above a size that matters and so many standard errors above zero."""
        return self.value > max(size, errors * self.error if errors else 0) + 1e-12


UNKNOWN = Estimate(math.nan, math.inf)


def finite(value: float | None) -> float | None:
    """None for NaN and infinity, which JSON cannot hold."""
    return value if value is not None and math.isfinite(value) else None


Values = dict[tuple[str, str | None], np.ndarray]


@dataclass(frozen=True)
class Figures:
    """A model's metrics on some rows, by name and class. Each is an array for `Estimate.of`."""

    values: Values

    @classmethod
    def of(cls, model: Model, buckets: Sequence[Tally]) -> Self:
        before: list[Tally] = [{}]
        after: list[Tally] = [{}]
        for first, last in zip(buckets, reversed(buckets), strict=True):
            before.append(add_tallies([before[-1], first]))
            after.insert(0, add_tallies([last, after[0]]))
        tallies = [before[-1], *(add_tallies(pair) for pair in zip(before, after[1:], strict=False))]
        values: Values = defaultdict(lambda: np.full(len(tallies), np.nan))
        summary = model.summary()
        for place, tally in enumerate(tallies):
            for metric in [*model.metrics(tally), *summary] if tally else []:
                if metric.label is None or metric.metric in ("recall", "support"):
                    values[metric.metric, metric.label][place] = metric.value
        return cls(dict(values))

    def get(self, metric: str, label: str | None = None) -> np.ndarray:
        return self.values.get((metric, label), np.full(1, np.nan))

    @property
    def rows(self) -> int:
        return int(np.nan_to_num(self.get("rows")[0]))


NO_FIGURES = Figures({})


@dataclass(frozen=True)
class Scale:
    """A metric as merit, of which more is better: a score itself, or minus the logarithm of an error.

    So a difference in merit is points of a score, or a share of an error.
    """

    metric: str
    is_error: bool = False
    label: str | None = None

    def merits(self, figures: Figures, prefix: str = "") -> np.ndarray:
        values = figures.get(prefix + self.metric, self.label)
        if not self.is_error:
            return values
        return -np.log(np.maximum(values, np.fmax(ROUNDING * figures.get(f"baseline_{self.metric}")[0], 1e-300)))

    def merit(self, figures: Figures) -> Estimate:
        return Estimate.of(self.merits(figures))

    def gain(self, figures: Figures, other: Figures) -> Estimate:
        """Over another model on the same rows."""
        return Estimate.of(self.merits(figures) - self.merits(other))

    def lead(self, figures: Figures) -> Estimate:
        """Over the baseline."""
        return Estimate.of(self.merits(figures) - self.merits(figures, "baseline_"))

    def value(self, figures: Figures, prefix: str = "") -> float:
        return float(figures.get(prefix + self.metric, self.label)[0])

    def value_at(self, merit: float) -> float:
        return math.exp(-merit) if self.is_error else merit

    def tolerance(self, merit: float) -> float:
        """The least difference that matters: 5% of an error, or 0.02 of a score, and less of one below a half."""
        return math.log(1.05) if self.is_error else 0.02 * min(max(2 * abs(merit), 0.05), 1)

    def is_below(self, merit: Estimate, other: Estimate, tolerances: float, errors: float) -> bool:
        """Whether a merit is below one from other rows by so many tolerances, and so many standard errors."""
        return other.minus(merit).exceeds(tolerances * self.tolerance(other.value), errors)

    def show(self, difference: float) -> str:
        return f"{math.expm1(difference):.1%}" if self.is_error else f"{difference:.2g}"

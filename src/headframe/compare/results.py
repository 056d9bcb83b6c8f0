"""What a comparison found."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from headframe.compare.measuring import Measured
from headframe.steps.gate.figures import Estimate, finite


@dataclass(frozen=True, kw_only=True)
class Scores:
    metrics: dict[str, float | None] = field(default_factory=dict)
    """On the test rows, with the baseline's beside them."""
    standard_errors: dict[str, float | None] = field(default_factory=dict)
    difference: float | None = None
    """From the best trial in the deciding metric, if the two were measured on the same rows."""
    difference_error: float | None = None
    """Its standard error, from which the luck of the rows has cancelled."""
    model_bytes: int | None = None
    """Of the model's tables in memory."""


@dataclass(frozen=True, kw_only=True)
class TrialResult(Scores):
    settings: dict[str, Any]
    sections: dict[str, Any]
    """The top-level keys to replace in the job file."""
    seconds: float | None = None
    """The work of training it, added up over the driver and the tasks."""
    notes: list[str] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class Champion(Scores):
    version: str
    caveat: str | None = None
    """Why its figures are those of its own run, and not of these test rows."""


@dataclass(frozen=True)
class Comparison:
    metric: str
    """The one that orders the trials."""
    trials: list[TrialResult]
    """Best first, and those that failed last."""
    champion: Champion | None


@dataclass(frozen=True)
class Entry:
    """A result, and what it takes to pair it with another."""

    result: Any
    measured: Measured | None = None
    rows: str | None = None
    """Equal for equal test rows."""

    def value(self, metric: str) -> float | None:
        return finite(self.measured.metrics.get(metric, math.nan)) if self.measured else None

    def beside(self, best: "Entry", metric: str) -> Any:
        """The result, with its figures filled in."""
        if not self.measured:
            return self.result
        figures, own, theirs = self.measured.figures, self.value(metric), best.value(metric)
        found = replace(
            self.result,
            metrics={name: finite(value) for name, value in self.measured.metrics.items()},
            standard_errors={name: finite(Estimate.of(figures.get(name)).error) for name in self.measured.metrics},
        )
        if not best.measured or best.rows != self.rows or own is None or theirs is None:
            return found
        paired = Estimate.of(figures.get(metric) - best.measured.figures.get(metric))
        return replace(found, difference=own - theirs, difference_error=finite(paired.error))


def ranked(entries: list[Entry], metric: str, lower_is_better: bool) -> list[Entry]:
    """Of equals, the smaller model comes first."""

    def rank(entry: Entry) -> tuple[bool, float, int]:
        value = entry.value(metric)
        loss = math.inf if value is None else value if lower_is_better else -value
        return entry.measured is None, loss, entry.result.model_bytes or 0

    return sorted(entries, key=rank)

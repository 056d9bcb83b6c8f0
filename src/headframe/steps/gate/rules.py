"""When a challenger is good enough, as plain functions of figures."""

import math
from dataclasses import dataclass
from typing import Literal

from headframe.schemas.promotion import Gate

Figures = dict[str, float]
Basis = Literal["same_rows", "own_rows", "training_rows"]

_BASES: dict[Basis, str] = {
    "same_rows": "on the same {rows:,.0f} rows, which neither trained on",
    "own_rows": "each on rows it had not trained on, since they share no such rows",
    "training_rows": "each on its training rows, since not both held rows out; this cannot show overfitting",
}


@dataclass(frozen=True)
class Yardstick:
    """A metric, and what counts as a difference in it."""

    metric: str
    is_error: bool

    def behind(self, value: float, other: float) -> float:
        """How much worse `value` is than `other`: in points for a score, as a share for an error."""
        if not self.is_error:
            return other - value
        return 0.0 if value == other else (value - other) / abs(other) if other else math.inf

    def worse(self, first: float, second: float) -> float:
        return first if self.behind(first, second) > 0 else second

    def tolerance(self, value: float, rows: float) -> float:
        """The least difference that is clear: a small one, or two standard errors up to a limit."""
        if self.is_error:
            return min(max(0.05, 2 / math.sqrt(2 * rows)), 0.5)
        spread = math.sqrt(max(value * (1 - value), 0) / rows)
        # Two points are much of a hit rate of 0.05, so scores below a half get a share of them.
        return min(max(0.02 * min(2 * abs(value), 1), 2 * spread), 0.1, abs(value) / 2)

    def show(self, difference: float) -> str:
        return f"{difference:.1%}" if self.is_error else f"{difference:.3g}"


@dataclass(frozen=True)
class Evidence:
    basis: Basis
    challenger: Figures
    champion: Figures
    """On the challenger's evaluation rows. Unless the basis is `same_rows`, it may have trained on them."""
    record: Figures
    """The champion's when it was published."""

    def bar(self, yardstick: Yardstick) -> float:
        """The champion's figure to match. Having trained on today's rows never raises it above its record."""
        today = self.champion[yardstick.metric]
        return today if self.basis == "same_rows" else yardstick.worse(today, self.record.get(yardstick.metric, today))


def compare(evidence: Evidence, yardstick: Yardstick, gate: Gate) -> tuple[bool, str]:
    """Whether the challenger may replace the champion, and why."""
    metric, rows = yardstick.metric, evidence.challenger["rows"]
    value, bar = evidence.challenger[metric], evidence.bar(yardstick)
    # Figures from different rows each carry their own luck.
    noise = yardstick.tolerance(bar, rows / 2 if evidence.basis == "own_rows" else rows)
    allowed = noise if gate.max_drop is None else gate.max_drop
    where = _BASES[evidence.basis].format(rows=rows)
    facts = f"Its {metric} is {value:.6g} against the champion's {bar:.6g}, {where}."
    if yardstick.is_error and _is_exact(evidence.challenger):
        return True, f"{facts} It fits to within rounding."
    if (drop := yardstick.behind(value, bar)) > allowed + 1e-12:
        return False, f"{facts} That is {yardstick.show(drop)} worse, and {yardstick.show(allowed)} is allowed."
    if not gate.allow_harder_data and _data_went_bad(evidence, yardstick, rows):
        return False, (
            f"{facts} Both fall far short of the {evidence.record[metric]:.6g} that the champion had on its own data, "
            "which points to a fault in the new data, such as wrong labels."
        )
    return True, facts


def _data_went_bad(evidence: Evidence, yardstick: Yardstick, rows: float) -> bool:
    """Wrong labels drag both models down alike, so comparing the two would let them through.

    Data that has truly moved on differs: the challenger learns it, and clearly beats the champion there.
    """
    metric = yardstick.metric
    if (record := evidence.record.get(metric)) is None:
        return False
    clear = yardstick.tolerance(record, min(rows, evidence.record["rows"]))
    past_skill = _skill(evidence.record)

    def lost_skill(figures: Figures) -> bool:
        return past_skill >= 0.2 and _skill(figures) < past_skill / 2

    def slipped(figures: Figures) -> bool:
        return (
            lost_skill(figures) or yardstick.behind(figures[metric], record) > (4 if yardstick.is_error else 2) * clear
        )

    learnt = yardstick.behind(evidence.champion[metric], evidence.challenger[metric]) > clear
    return (
        slipped(evidence.champion) and slipped(evidence.challenger) and (lost_skill(evidence.challenger) or not learnt)
    )


def _skill(figures: Figures) -> float:
    """1 for a perfect model and 0 for always giving the mean or the commonest class; NaN where that means nothing."""
    if (guessing := figures.get("majority_share", 1)) < 1:
        return (figures["accuracy"] - guessing) / (1 - guessing)
    return figures.get("r2", math.nan)


def _is_exact(figures: Figures) -> bool:
    return figures.get("r2", 0) > 1 - 1e-15

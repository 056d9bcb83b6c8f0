"""How `auto` chooses between the rule bases."""

import math
from typing import NamedTuple, Self

import numpy as np

from headframe.core.ranking import Histograms

MARGIN = 0.02
"""By which the grid must be ahead, since its rules are many and long."""
STANDARD_ERRORS = 2
"""The same, so that on a small table luck does not decide."""


class Figure(NamedTuple):
    """How a rule base does on validation rows: AUC for two classes, and accuracy for more."""

    name: str
    value: float
    error: float

    def __str__(self) -> str:
        return f"{self.name} on validation rows was {self.value:.1%}"

    @classmethod
    def of(cls, strengths: np.ndarray, predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Self:
        """`strengths` are (classes, rows), and `weights` what a row of each class counts for."""
        rows = np.bincount(truth, minlength=len(strengths))
        if len(strengths) == 2:
            histograms = Histograms(1)
            histograms.add(strengths[[0]].T, np.where(truth == 0, 0, -1))
            name, value, size = "AUC", next(histograms.rankings()).auc if rows.all() else 0.5, 2 * rows.min()
        else:
            name, value, size = "accuracy", weights[truth] @ (predicted == truth) / (weights @ rows or 1), rows.sum()
        return cls(name, float(value), math.sqrt((value * (1 - value) + 1 / (size + 1)) / (size + 1)))


def grid_wins(grid: Figure, compact: Figure) -> bool:
    return grid.value - compact.value >= _lead_needed(grid, compact)


def is_unbeatable(compact: Figure) -> bool:
    return compact.value + MARGIN > 1


def sentence(grid: Figure, compact: Figure, trial_rows: int | None) -> str:
    """`trial_rows` are those of a grid that had only a short search."""
    other = f"{grid.value:.1%} for the grid" + (f", in a short trial on {trial_rows:,} rows" if trial_rows else "")
    figures = f"{compact} for the compact base and {other}"
    if grid_wins(grid, compact):
        return f"Chose the grid: {figures}. `rule_base: compact` gives fewer and shorter rules."
    return f"Chose the compact base: {figures}. The grid must lead by {100 * _lead_needed(grid, compact):.0f} points."


def _lead_needed(grid: Figure, compact: Figure) -> float:
    return max(MARGIN, STANDARD_ERRORS * math.hypot(grid.error, compact.error))

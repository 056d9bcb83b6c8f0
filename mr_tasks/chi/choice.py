"""How `auto` chooses between the rule bases."""

import math
from typing import NamedTuple, Self

import numpy as np

from headframe.core.ranking import Histograms
from headframe.mr_tasks.chi.params import USUAL_COMPACT_RULES

MARGIN = 0.02
"""By which the grid must be ahead, since its rules are many and long."""
STANDARD_ERRORS = 2
"""The grid must also be this far ahead, so that on a small table luck does not decide."""
MANY_ROWS = 10_000


class Figures(NamedTuple):
    """How a rule base does on validation rows."""

    values: dict[str, float]
    """AUC first, if there are two classes; and accuracy."""
    rows: int
    """How many rows the figures rest on. With two classes, twice the rarer one's rows."""
    caveat: str = ""

    @classmethod
    def of(cls, strengths: np.ndarray, predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Self:
        """`strengths` are (classes, rows), and `weights` what a row of each class counts for."""
        rows = np.bincount(truth, minlength=len(strengths))
        accuracy = float(weights[truth] @ (predicted == truth) / (weights @ rows or 1))
        if len(strengths) != 2:
            return cls({"accuracy": accuracy}, len(truth))
        histograms = Histograms(1)
        histograms.add(strengths[[0]].T, np.where(truth == 0, 0, -1))
        auc = next(histograms.rankings()).auc if rows.all() else 0.5
        return cls({"AUC": auc, "accuracy": accuracy}, 2 * int(rows.min()))

    def projected(self, of_half: "Figures", sampled: float) -> Self:
        """A grid gains from the rows that its sample lacks. Its shortfall is taken to halve as the rows double."""
        gains = {name: max(value - of_half.values[name], 0) * (1 - sampled) for name, value in self.values.items()}
        values = {name: min(value + gains[name], 1) for name, value in self.values.items()}
        return self._replace(values=values, caveat=", projected from a sample to all rows")

    def error(self, name: str) -> float:
        value, rows = self.values[name], self.rows + 1
        return math.sqrt((value * (1 - value) + 1 / rows) / rows)

    def __str__(self) -> str:
        return " and ".join(f"{name} {value:.1%}" for name, value in self.values.items()) + self.caveat


def grid_wins(grid: Figures, compact: Figures) -> bool:
    """Whether the grid is clearly ahead on any figure."""
    return not is_unbeatable(compact) and any(
        grid.values[name] - value >= max(MARGIN, STANDARD_ERRORS * math.hypot(grid.error(name), compact.error(name)))
        for name, value in compact.values.items()
    )


def is_unbeatable(compact: Figures) -> bool:
    return next(iter(compact.values.values())) + MARGIN > 1


def needs_few_rules(rules: int, most: int, rows: int) -> bool:
    """Whether the compact base had many rows and yet needed few of its rules. Grids win where it runs out of them."""
    return rows > MANY_ROWS and 2 * rules <= min(most, USUAL_COMPACT_RULES)


def is_promising(trial: Figures, compact: Figures) -> bool:
    """Whether a grid of a few rows is ahead already, as where columns matter only together."""
    return not is_unbeatable(compact) and any(
        trial.values[name] - value >= MARGIN / 2 for name, value in compact.values.items()
    )


def sentence(grid: Figures, compact: Figures | None) -> str:
    if compact is None:
        return f"Chose the grid, since no short rule helped on validation rows. It had {grid}."
    figures = f"On validation rows, the compact base had {compact}; the grid had {grid}."
    if grid_wins(grid, compact):
        return f"Chose the grid. {figures} `rule_base: compact` gives fewer and shorter rules."
    return f"Chose the compact base, since the grid is not clearly better. {figures}"

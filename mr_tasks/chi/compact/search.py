"""Searching a sample for a compact rule base, of as many rules as its validation rows justify."""

import math
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from headframe.core.dataset import Column
from headframe.core.folds import folds_of
from headframe.mr_tasks.chi.compact.candidates import Candidates
from headframe.mr_tasks.chi.compact.growth import MIN_GAIN, Growth
from headframe.mr_tasks.chi.compact.labels import Matcher
from headframe.mr_tasks.chi.compact.regression import RIDGE, Regression, RuleBase, no_rules
from headframe.mr_tasks.chi.compact.weights import log_loss
from headframe.mr_tasks.chi.params import ChiParams

FOLDS = 5
VALIDATION_ROWS = 1_500
"""Folds are tried until they have tested this many rows outside the most common class."""
RULE_COST = 3e-4
"""The share of the validation loss that a rule must save."""
PATIENCE = 6
"""Steps without a better validation loss, or half of those so far if that is more."""
PLAIN_GAIN = 50
"""For each output, the least gain for which a rule is added beyond the number that validation chose."""
RIDGE_STEP, RIDGE_STEPS = 3, 4
REVISION_WORK = 5e7
"""Rules x rows x columns or classes, up to which rules are revised. Seconds would depend on the machine."""


class Found(NamedTuple):
    regression: Regression
    """Of the whole sample."""
    scores: np.ndarray
    """(outputs, validation rows), each from the rules of the other folds."""
    truth: np.ndarray


class Search:
    def __init__(
        self,
        rows: pa.RecordBatch,
        classes: np.ndarray,
        class_count: int,
        columns: list[Column],
        params: ChiParams,
        pool: Executor,
    ) -> None:
        self._rows, self._classes, self._class_count = rows, classes, class_count
        self._params, self._pool = params, pool
        self._candidates = Candidates.of(columns, rows, classes, pool)

    def best(self, draws: np.ndarray) -> Found:
        uncommon = len(draws) - np.bincount(self._classes).max()
        tested = folds_of(draws, FOLDS)[: math.ceil(VALIDATION_ROWS * FOLDS / uncommon)] if uncommon else []
        folds = [_Fold(self._growth(~mask), Matcher(self._rows.filter(mask)), self._classes[mask]) for mask in tested]
        bases = _grow(folds, 3 * self._params.compact_rules // 2 + PATIENCE)
        ridge, scores = _best_ridge(folds, bases)
        truth = np.concatenate([self._classes[:0], *(fold.classes for fold in folds)])
        del folds

        # One fold has nearly the whole sample's rules. Of several, each has too few rows, and tells only how many.
        size = math.ceil(_size(bases))
        growth = self._growth(np.ones(len(draws), bool), bases[0] if len(bases) == 1 else None)
        _regrow(growth, size, self._params.compact_rules + size)
        if size * len(draws) * max(self._rows.num_columns - 1, self._class_count) <= REVISION_WORK:
            for antecedent in growth.regression.antecedents[1:]:
                growth.revise(antecedent)
        growth.regression.ridge = ridge
        growth.regression.converge()
        return Found(growth.regression, scores if bases else growth.regression.gradient[:, :0], truth)

    def _growth(self, trained: np.ndarray, start: RuleBase | None = None) -> Growth:
        classes, most = self._classes[trained], self._params.compact_rules
        start = start or no_rules(np.bincount(classes, minlength=self._class_count))
        regression = Regression(self._rows.filter(trained), classes, start, most + 1)
        return Growth(regression, self._candidates.of_rows(trained), most, self._params.max_conditions, self._pool)


class _Fold(NamedTuple):
    growth: Growth
    matcher: Matcher
    """Of the validation rows."""
    classes: np.ndarray

    def scores(self, base: RuleBase) -> np.ndarray:
        return base.weights.astype(np.float32) @ self.matcher.matches(base.antecedents)


def _size(bases: list[RuleBase]) -> float:
    """The mean number of rules."""
    return sum(len(base.antecedents) - 1 for base in bases) / max(len(bases), 1)


def _loss(folds: list[_Fold], bases: list[RuleBase]) -> float:
    losses = (log_loss(fold.scores(base), fold.classes)[0] for fold, base in zip(folds, bases, strict=True))
    return sum(each.sum(dtype=float) for each in losses)


def _grow(folds: list[_Fold], steps: int) -> list[RuleBase]:
    """Each fold's rules at the step where their validation losses are least, with a charge for each rule."""
    best = [fold.growth.regression.rules for fold in folds]
    least, best_step, growing = _loss(folds, best), 0, folds
    for step in range(1, steps + 1):
        growing = [fold for fold in growing if fold.growth.step()]
        bases = [fold.growth.regression.rules for fold in folds]
        loss = _loss(folds, bases) * (1 + RULE_COST * _size(bases))
        if loss < least:
            best, least, best_step = bases, loss, step
        if not growing or step - best_step >= max(PATIENCE, best_step / 2):
            break
    return best


def _regrow(growth: Growth, size: int, steps: int) -> None:
    """To that many rules, and past it while each gains plainly: on other rows the search may take a longer way."""
    fitted = growth.regression
    for _ in range(steps if size else 0):
        is_done = len(fitted.antecedents) > size
        if not growth.step(max(PLAIN_GAIN * len(fitted.weights), fitted.loss / 2) if is_done else MIN_GAIN):
            break


def _best_ridge(folds: list[_Fold], bases: list[RuleBase]) -> tuple[float, np.ndarray]:
    """The ridge of least validation loss, which makes the probabilities no surer than new rows bear out."""
    for fold, base in zip(folds, bases, strict=True):
        fold.growth.regression.reset(base)
    losses, fitted = dict[int, float](), dict[int, list[RuleBase]]()
    for direction in (1, -1):
        for power in range(0, direction * (RIDGE_STEPS + 1), direction):
            if power not in losses:
                for fold in folds:
                    fold.growth.regression.ridge = RIDGE * RIDGE_STEP**power
                    fold.growth.regression.converge()
                fitted[power] = [fold.growth.regression.rules for fold in folds]
                losses[power] = _loss(folds, fitted[power])
            if losses[power] > min(losses.values()) or (power and losses[power] > 0.999 * losses[power - direction]):
                break
    power = min(losses, key=losses.__getitem__)
    scores = [fold.scores(base) for fold, base in zip(folds, fitted[power], strict=True)]
    return RIDGE * RIDGE_STEP**power, np.hstack(scores or [np.zeros(0)])

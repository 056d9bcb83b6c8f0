"""Judging partitions: real Chi models, cross-validated inside the sample."""

import math
from collections.abc import Iterator
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa

from headframe.core.calibration import Calibration, rows_wanted
from headframe.core.ranking import Histograms
from headframe.mr_tasks.chi import rules, trie
from headframe.mr_tasks.chi.params import ChiParams, Reasoning
from headframe.mr_tasks.chi.partitions import Partition, ordered_labels, positions_of
from headframe.mr_tasks.chi.proposers import affordable

FOLDS = 5
VALIDATION_ROWS = 5_000
"""Folds are tried until they have tested this many rows outside the most common class."""
NEAREST_ROWS = 2_000
SLOW_STEP = 3
"""What a step of building a trie, or of searching it for a nearest rule, costs in steps of firing rules."""
AUC_WEIGHT = 0.5
"""The accuracy that a unit of AUC is worth when one class has nearly all the rows."""
COST_OF_DOUBLING = 0.0003
"""The accuracy that twice as many rules must earn."""
COST_OF_COLUMN = 0.001
"""The accuracy that a column must earn, since a useless one can gain that much by luck."""
COST_OF_VOTING = 0.003
"""The accuracy that `additive` must earn, since a vote is harder to follow than one rule."""


class Verdict(NamedTuple):
    score: float
    reasoning: Reasoning
    work: float
    """In steps through the trie."""


class Fold(NamedTuple):
    tested: np.ndarray
    """Row numbers."""
    learnt: rules.Rules
    """From the other rows."""
    work: float


class Trials:
    def __init__(
        self, rows: pa.RecordBatch, classes: np.ndarray, class_rows: np.ndarray, weights: np.ndarray, params: ChiParams
    ) -> None:
        """Consecutive rows make a fold. `weights` are the classes'."""
        self._rows, self._classes, self._class_rows, self._weights = rows, classes, class_rows, weights
        self._priors, self._limit = rules.priors_of(class_rows, weights), params.max_rules
        self._reasonings: tuple[Reasoning, ...] = (params.reasoning,) if params.reasoning else get_args(Reasoning)
        uncommon = len(classes) - np.bincount(classes, minlength=1).max()
        self._fold_count = min(FOLDS, math.ceil(VALIDATION_ROWS * FOLDS / max(uncommon, 1)))

    def judge(self, partitions: list[Partition]) -> Verdict:
        """The accuracy under the better reasoning, less a little for each column and each doubling of the rules.

        The more one class dominates, the less accuracy tells models apart, and the more that class's AUC counts too.
        """
        positions, scale = positions_of(self._rows, partitions), ordered_labels(partitions)
        right, total, size, work = np.zeros(len(self._reasonings)), 0.0, 1, 0.0
        commonest, histograms = self._priors.argmax(), Histograms(1)
        for tested, learnt, learning_work in self._folds(positions):
            classes, work = self._classes[tested], work + learning_work
            weights = self._weights[classes]
            total += weights.sum()
            if not learnt:
                continue
            some = positions.take(tested, axis=1)
            first = rules.infer(learnt, some, scale, self._reasonings[0], self._priors, NEAREST_ROWS)
            others = [rules.infer(learnt, some, scale, each, self._priors, 0).winner for each in self._reasonings[1:]]
            winners = np.array([first.winner, *(np.where(first.score > 0, each, first.winner) for each in others)])
            # Nearest rules are slow to find, so a few of the rows that fire no rule stand for all.
            if len(unmatched := np.flatnonzero(first.score == 0)):
                weights[unmatched[:NEAREST_ROWS]] *= weights[unmatched].sum() / weights[unmatched[:NEAREST_ROWS]].sum()
            right += (((winners != trie.NONE) & (learnt.consequents[winners] == classes)) * weights).sum(axis=1)
            histograms.add(first.strengths[[commonest]].T.astype(np.float32), np.where(classes == commonest, 0, -1))
            size, work = len(learnt), work + SLOW_STEP * first.steps
        cost = COST_OF_DOUBLING * np.log2(size) + COST_OF_COLUMN * len(partitions)
        [ranking], dominance = histograms.rankings(), max(2 * self._priors[commonest] - 1, 0)
        ranked = AUC_WEIGHT * dominance * (ranking.auc - 0.5) if ranking.is_mixed else 0
        scores = right / total + ranked - cost - COST_OF_VOTING * np.arange(len(right))
        return Verdict(scores.max(), self._reasonings[scores.argmax()], work)

    def calibrate(self, partitions: list[Partition]) -> Calibration:
        """On the strengths that each fold's rows get from the rules of the other folds."""
        positions, scale = positions_of(self._rows, partitions), ordered_labels(partitions)
        strengths, truth = [np.empty((len(self._priors), 0))], [self._classes[:0]]
        for tested, learnt, _ in self._folds(positions):
            if learnt:
                tested = tested[: rows_wanted(len(self._priors)) // self._fold_count]
                found = rules.infer(learnt, positions.take(tested, axis=1), scale, "winner", self._priors)
                strengths.append(found.strengths)
                truth.append(self._classes[tested])
        return Calibration.fit(np.hstack(strengths), np.hstack(truth), self._class_rows, self._weights)

    def _folds(self, positions: np.ndarray) -> Iterator[Fold]:
        classes, weights, columns = self._classes, self._weights, len(positions)
        fold_of = np.arange(len(classes)) * FOLDS // max(len(classes), 1)
        for fold in range(self._fold_count):
            train, tested = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
            examples = positions.take(train, axis=1), classes[train]
            if not len(train):
                yield Fold(tested, rules.generate(*examples), 0)
                continue
            learnt, _, steps = affordable(*examples)
            work = len(classes) * (steps + columns) + SLOW_STEP * len(learnt) * columns
            learnt = rules.weigh(learnt, rules.matching_sums(learnt, [examples], len(weights)), weights)
            yield Fold(tested, rules.ranked(learnt, weights, self._limit), work)

"""Scoring partitions by Chi models that are cross-validated inside the sample."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa

from headframe.core.calibration import Calibration, rows_wanted
from headframe.core.folds import folds_of
from headframe.core.ranking import Histograms
from headframe.mr_tasks.chi.choice import Figures
from headframe.mr_tasks.chi.grid import rules, trie
from headframe.mr_tasks.chi.grid.model import GridModel
from headframe.mr_tasks.chi.grid.partitions import Partition, positions_of
from headframe.mr_tasks.chi.grid.proposers import affordable
from headframe.mr_tasks.chi.params import ChiParams, Reasoning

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
FEW_ERRORS = 0.01
"""Below this error rate both costs shrink, as luck does. Otherwise no column could earn its cost on tiny classes."""
COST_OF_VOTING = 0.003
"""The accuracy that `additive` must earn, since a vote is harder to follow than one rule."""


class Trial(NamedTuple):
    score: float
    reasoning: Reasoning
    work: float
    """In steps through the trie."""


class Fold(NamedTuple):
    positions: np.ndarray
    classes: np.ndarray
    model: GridModel
    """Learnt from the rows of the other folds."""
    work: float


class CrossValidation:
    def __init__(self, rows: pa.RecordBatch, draws: np.ndarray, model: GridModel, params: ChiParams) -> None:
        """`rows` are shuffled. `model` gives the classes and their weights."""
        self.rows, self.classes, self._model, self._limit = rows, model.truth(rows), model, params.max_rules
        self._reasonings: tuple[Reasoning, ...] = (params.reasoning,) if params.reasoning else get_args(Reasoning)
        uncommon = len(rows) - int(np.bincount(self.classes, minlength=1).max())
        self._tested = folds_of(draws, FOLDS)[: math.ceil(VALIDATION_ROWS * FOLDS / max(uncommon, 1))]

    def trial(self, partitions: list[Partition]) -> Trial:
        """The accuracy under the better reasoning, less a little for each column and each doubling of the rules.

        The more one class dominates, the less accuracy tells models apart, and the more that class's AUC counts too.
        """
        right, total, size, work = np.zeros(len(self._reasonings)), 0.0, 1, 0.0
        shares, histograms = np.divide(self._model.class_rows, sum(self._model.class_rows)), Histograms(1)
        commonest = shares.argmax()
        for positions, classes, model, learning_work in self._folds(partitions):
            weights = model.decision.weights[classes]
            total, work = total + weights.sum(), work + learning_work
            if not model.rules:
                continue
            first = model.infer(positions, NEAREST_ROWS)
            others = [replace(model, reasoning=each).infer(positions, 0).winner for each in self._reasonings[1:]]
            winners = np.array([first.winner, *(np.where(first.score > 0, each, first.winner) for each in others)])
            # Nearest rules are slow to find, so a few of the rows that fire no rule stand for all.
            if len(unmatched := np.flatnonzero(first.score == 0)):
                weights[unmatched[:NEAREST_ROWS]] *= weights[unmatched].sum() / weights[unmatched[:NEAREST_ROWS]].sum()
            right += (((winners != trie.NONE) & (model.rules.consequents[winners] == classes)) * weights).sum(axis=1)
            histograms.add(first.strengths[[commonest]].T, np.where(classes == commonest, 0, -1))
            size, work = len(model.rules), work + SLOW_STEP * first.steps
        cost = COST_OF_DOUBLING * np.log2(size) + COST_OF_COLUMN * len(partitions)
        accuracy = right / (total or 1)
        cost *= math.sqrt(np.clip((1 - accuracy.max()) / FEW_ERRORS, 0.05, 1))
        [ranking], dominance = histograms.rankings(), max(2 * shares[commonest] - 1, 0)
        ranked = AUC_WEIGHT * dominance * (ranking.auc - 0.5) if ranking.is_mixed else 0
        scores = accuracy + ranked - cost - COST_OF_VOTING * np.arange(len(right))
        return Trial(scores.max(), self._reasonings[scores.argmax()], work)

    def calibrated(self, model: GridModel) -> tuple[GridModel, Figures]:
        """On the strengths that each fold's rows get from the rules of the other folds; and how well they did."""
        found = [(np.empty((len(model.classes), 0)), self.classes[:0], self.classes[:0])]
        most = rows_wanted(len(model.classes)) // max(len(self._tested), 1)
        for fold in self._folds(model.partitions):
            if fold.model.rules:
                inferred = replace(fold.model, reasoning=model.reasoning).infer(
                    np.ascontiguousarray(fold.positions[:, :most])
                )
                found.append((inferred.strengths, fold.model.consequents[inferred.winner], fold.classes[:most]))
        strengths, predicted, truth = map(np.hstack, zip(*found, strict=True))
        calibration = Calibration.fit(strengths, truth, np.array(model.class_rows), model.decision.weights)
        figures = Figures.of(calibration.probabilities(strengths).T, predicted, truth, model.decision.weights)
        return replace(model, calibration=calibration), figures

    def _folds(self, partitions: list[Partition]) -> Iterator[Fold]:
        positions, classes, weights = positions_of(self.rows, partitions), self.classes, self._model.decision.weights
        for tested in self._tested:
            examples = positions.compress(~tested, axis=1), classes[~tested]
            learnt, _, steps = affordable(*examples)
            work = len(classes) * (steps + len(partitions)) + SLOW_STEP * len(learnt) * len(partitions)
            learnt = rules.weigh(learnt, rules.matching_sums(learnt, [examples], len(weights)), weights)
            learnt = rules.ranked(learnt, weights, self._limit)
            model = replace(self._model, partitions=partitions, rules=learnt, reasoning=self._reasonings[0])
            yield Fold(positions.compress(tested, axis=1), classes[tested], model, work)

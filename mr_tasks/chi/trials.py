"""Judging partitions: real Chi models, cross-validated inside the sample."""

import math
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa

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


class Trials:
    def __init__(self, rows: pa.RecordBatch, classes: np.ndarray, class_weights: np.ndarray, params: ChiParams) -> None:
        self._rows, self._classes, self._class_weights, self._limit = rows, classes, class_weights, params.max_rules
        self._reasonings: tuple[Reasoning, ...] = (params.reasoning,) if params.reasoning else get_args(Reasoning)
        uncommon = len(classes) - np.bincount(classes).max()
        self._folds = min(FOLDS, math.ceil(VALIDATION_ROWS * FOLDS / max(uncommon, 1)))

    def judge(self, partitions: list[Partition]) -> Verdict:
        """The accuracy under the better reasoning, less a little for each column and each doubling of the rules."""
        positions = positions_of(self._rows, partitions)
        classes, weights = self._classes, self._class_weights
        fold_of = np.arange(len(classes)) * FOLDS // len(classes)
        right, tested, size, work = np.zeros(len(self._reasonings)), 0.0, 1, 0.0
        for fold in range(self._folds):
            train, test = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
            tested += weights[classes[test]].sum()
            if not len(train):
                continue
            examples = positions.take(train, axis=1), classes[train]
            learnt, _, steps = affordable(*examples)
            work += len(classes) * (steps + len(partitions)) + SLOW_STEP * len(learnt) * len(partitions)
            learnt = rules.weigh(learnt, rules.matching_sums(learnt, [examples], len(weights)), weights)
            if learnt := rules.ranked(learnt, weights, self._limit):
                hits, searched = self._weight_right(learnt, positions.take(test, axis=1), classes[test], partitions)
                right, size, work = right + hits, len(learnt), work + SLOW_STEP * searched
        cost = COST_OF_DOUBLING * np.log2(size) + COST_OF_COLUMN * len(partitions)
        scores = right / tested - cost - COST_OF_VOTING * np.arange(len(right))
        return Verdict(scores.max(), self._reasonings[scores.argmax()], work)

    def _weight_right(
        self, learnt: rules.Rules, positions: np.ndarray, classes: np.ndarray, partitions: list[Partition]
    ) -> tuple[np.ndarray, int]:
        """Of the rows that each reasoning classifies rightly, and the steps spent on nearest rules.

        Those are slow to find, so a few rows speak for all.
        """
        weights = self._class_weights[classes]
        winners = np.array([rules.winners(learnt, positions, reasoning)[0] for reasoning in self._reasonings])
        unmatched, steps = np.flatnonzero(winners[0] == trie.NONE), 0
        if len(tried := unmatched[:NEAREST_ROWS]):
            scale = ordered_labels(partitions)
            winners[:, tried], steps = trie.nearest(learnt.region_trie, positions.take(tried, axis=1), scale)
            weights[tried] *= weights[unmatched].sum() / weights[tried].sum()
        return (((winners != trie.NONE) & (learnt.consequents[winners] == classes)) * weights).sum(axis=1), steps

"""Choosing columns and their partitions: a greedy search, judged by cross-validation inside a training sample."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pyarrow as pa

from headframe.mr_tasks.chi import rules, trie
from headframe.mr_tasks.chi.params import PAPER_LABELS, ChiParams
from headframe.mr_tasks.chi.partitions import Partition, best_labels, even_partition, ordered_labels
from headframe.mr_tasks.chi.proposals import propose
from headframe.mr_tasks.chi.screening import Cells
from headframe.mr_tasks.dataset import Column
from headframe.mr_tasks.tabular.domains import Domains

FOLDS = 5
VALIDATION_ROWS = 5_000
"""Folds are tried until they have tested this many rows outside the most common class."""
SCREENING_ROWS = 40_000
NEAREST_ROWS = 2_000
MAX_COLUMNS = 20
SHORTLIST = 4
"""How many of the screened options get a real trial."""
PATIENCE = 3
COST_OF_DOUBLING = 0.0003
"""The accuracy that twice as many rules must earn."""
NO_SIGNAL = 1e-3
"""A screening gain, in nats a row, that is as good as none."""
WORK_BUDGET = 4e8
"""In steps through the trie, some seconds' worth. A budget in seconds would make the model depend on the machine."""


@dataclass(frozen=True, eq=False)
class Option:
    partition: Partition
    labels: np.ndarray
    """Of the screening rows."""

    @property
    def name(self) -> str:
        return self.partition.column.name


Choice = tuple[Option, ...]


def select_partitions(
    rows: pa.RecordBatch, columns: list[Column], domains: Domains, class_weights: np.ndarray, params: ChiParams
) -> list[Partition]:
    """The last of `columns` is the target."""
    return [option.partition for option in Search(rows, columns, domains, class_weights, params).best()]


class Search:
    def __init__(
        self,
        rows: pa.RecordBatch,
        columns: list[Column],
        domains: Domains,
        class_weights: np.ndarray,
        params: ChiParams,
    ) -> None:
        *self._features, target = columns
        self._rows, self._domains, self._class_weights, self._params = rows, domains, class_weights, params
        self._classes = rows.column(target.name).indices.to_numpy().copy()
        self._scores: dict[frozenset[Option], float] = {}
        self._work = 0.0
        uncommon = len(self._classes) - np.bincount(self._classes).max()
        self._folds = min(FOLDS, math.ceil(VALIDATION_ROWS * FOLDS / max(uncommon, 1)))
        self._options = {
            column.name: [
                self._option(partition)
                for partition in propose(
                    column, domains[column.name], rows.column(column.name), self._classes, params.labels
                )
            ]
            for column in self._features
        }

    def best(self) -> Choice:
        if not self._features:
            return ()
        return self._refine(max([self._grow(), *self._whole_table()], key=self._score))

    def _grow(self) -> Choice:
        """Add a column at a time, until several in a row have not helped."""
        path = [max(self._openings(), key=self._score)]
        while len(path[-1]) < min(MAX_COLUMNS, len(self._features)) and self._work < WORK_BUDGET / 2:
            path.append(max(self._extensions(path[-1], self._unused(path[-1])), key=self._score))
            if max(path, key=self._score) not in path[-PATIENCE:]:
                break
        return max(path, key=self._score)

    def _openings(self) -> list[Choice]:
        """Single columns; or pairs, where the class shows in no column alone (a pair of cards, say)."""
        singles = self._extensions((), self._options)
        if self._cells(()).gain(singles[0][0].labels) > NO_SIGNAL or len(self._features) == 1:
            return singles
        finest = [max(options, key=lambda option: len(option.partition)) for options in self._options.values()]
        cells = {option: self._cells((option,)) for option in finest[:50]}
        return [*singles, max(permutations(cells, 2), key=lambda pair: cells[pair[0]].gain(pair[1].labels))]

    def _whole_table(self) -> Iterator[Choice]:
        """Every column, as in the paper. It wins where each column tells a little, as in handwriting."""
        if len(self._features) <= MAX_COLUMNS:
            for labels in [self._params.labels] if self._params.labels else [PAPER_LABELS, 5, 7]:
                yield tuple(self._option(even_partition(c, self._domains[c.name], labels)) for c in self._features)

    def _refine(self, choice: Choice) -> Choice:
        """Revisit each column given the others: drop it, or divide it differently. Then try one more."""
        while True:
            before = choice
            for name in [option.name for option in choice]:
                if self._work > WORK_BUDGET:
                    return choice
                others = tuple(option for option in choice if option.name != name)
                choice = max([choice, *self._extensions(others, [name]), others or choice], key=self._score)
            if len(choice) < MAX_COLUMNS:
                choice = max([choice, *self._extensions(choice, self._unused(choice))], key=self._score)
            if choice == before:
                return choice

    def _extensions(self, choice: Choice, names: Collection[str]) -> list[Choice]:
        """The most promising ways to add one of the named columns."""
        cells = self._cells(choice)
        options = [option for name in names for option in self._options[name]]
        # Under `max_rules` every label multiplies rules that must then be cut, so gain counts per bit spent.
        cost = (lambda labels: np.log2(labels + 1)) if self._params.max_rules else (lambda labels: 1.0)
        options.sort(key=lambda option: -round(cells.gain(option.labels) / cost(len(option.partition)), 9))
        if len(names) > 1:
            options = _two_of_each_column(options)
        return [(*choice, option) for option in options[:SHORTLIST]]

    def _score(self, choice: Choice) -> float:
        """The validation accuracy of Chi on these partitions, less a little for each doubling of its rules."""
        if frozenset(choice) not in self._scores:
            self._scores[frozenset(choice)] = self._cross_validate([option.partition for option in choice])
        return self._scores[frozenset(choice)]

    def _cross_validate(self, partitions: list[Partition]) -> float:
        positions = np.array(
            [partition.positions(self._rows.column(partition.column.name)) for partition in partitions]
        )
        classes, weights = self._classes, self._class_weights
        fold_of = np.arange(len(classes)) * FOLDS // len(classes)
        right, tested, size = 0.0, 0.0, 1
        for fold in range(self._folds):
            train, test = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
            tested += weights[classes[test]].sum()
            if not len(train):
                continue
            examples = positions.take(train, axis=1), classes[train]
            learnt = rules.generate(*examples)
            fired = np.minimum(2.0 ** (examples[0][:, :500] % 1 > 0).sum(axis=0), len(learnt)).mean()
            self._work += len(classes) * (fired + len(partitions))
            learnt = rules.weigh(learnt, rules.matching_sums(learnt, [examples], len(weights)), weights)
            if learnt := rules.ranked(learnt, weights, self._params.max_rules):
                right += self._weight_right(learnt, positions.take(test, axis=1), classes[test], partitions)
                size = len(learnt)
        return right / tested - COST_OF_DOUBLING * np.log2(size)

    def _weight_right(
        self, learnt: rules.Rules, positions: np.ndarray, classes: np.ndarray, partitions: list[Partition]
    ) -> float:
        """The weight of the rows classified rightly. Nearest rules are slow to find, so a few rows speak for all."""
        weights = self._class_weights[classes]
        winner = trie.winners(learnt.region_trie, positions, learnt.weights, learnt.consequents)[0]
        unmatched = np.flatnonzero(winner == trie.NONE)
        if len(tried := unmatched[:NEAREST_ROWS]):
            winner[tried] = trie.nearest(learnt.region_trie, positions.take(tried, axis=1), ordered_labels(partitions))
            weights[tried] *= weights[unmatched].sum() / weights[tried].sum()
        return weights[(winner != trie.NONE) & (learnt.consequents[winner] == classes)].sum()

    def _option(self, partition: Partition) -> Option:
        values = self._rows.column(partition.column.name)[:SCREENING_ROWS]
        return Option(partition, best_labels(partition.positions(values)))

    def _cells(self, choice: Choice) -> Cells:
        return Cells(self._classes[:SCREENING_ROWS], [option.labels for option in choice])

    def _unused(self, choice: Choice) -> list[str]:
        used = {option.name for option in choice}
        return [name for name in self._options if name not in used]


def _two_of_each_column(options: list[Option]) -> list[Option]:
    taken, kept = Counter[str](), []
    for option in options:
        taken[option.name] += 1
        if taken[option.name] <= 2:
            kept.append(option)
    return kept

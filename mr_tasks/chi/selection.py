"""Choosing columns and their partitions: a greedy search, judged by cross-validation inside a training sample."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pyarrow as pa

from headframe.mr_tasks.chi import rules, trie
from headframe.mr_tasks.chi.params import PAPER_LABELS, ChiParams
from headframe.mr_tasks.chi.partitions import Partition, best_labels, even_partition, ordered_labels, positions_of
from headframe.mr_tasks.chi.proposals import propose
from headframe.mr_tasks.chi.screening import Cells
from headframe.mr_tasks.dataset import Column
from headframe.mr_tasks.profiles import Profiles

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


class Search:
    def __init__(
        self,
        rows: pa.RecordBatch,
        columns: list[Column],
        profiles: Profiles,
        class_weights: np.ndarray,
        params: ChiParams,
        pool: Executor,
    ) -> None:
        """The last of `columns` is the target."""
        *self._features, target = columns
        self._rows, self._profiles, self._class_weights, self._params = rows, profiles, class_weights, params
        self._classes = rows.column(target.name).indices.to_numpy().copy()
        self._scores: dict[frozenset[Option], float] = {}
        self._work, self._pool = 0.0, pool
        uncommon = len(self._classes) - np.bincount(self._classes).max()
        self._folds = min(FOLDS, math.ceil(VALIDATION_ROWS * FOLDS / max(uncommon, 1)))
        self._options = dict(pool.map(self._propose, self._features))

    def best(self) -> Choice:
        if not self._features:
            return ()
        return self._refine(self._best_of([self._grow(), *self._whole_table()]))

    def _grow(self) -> Choice:
        """Add a column at a time, until several in a row have not helped."""
        path = [self._best_of(self._openings())]
        while len(path[-1]) < min(MAX_COLUMNS, len(self._features)) and self._work < WORK_BUDGET / 2:
            path.append(self._best_of(self._extensions(path[-1], self._unused(path[-1]))))
            if self._best_of(path) not in path[-PATIENCE:]:
                break
        return self._best_of(path)

    def _openings(self) -> list[Choice]:
        """Single columns; or pairs, where the class shows in no column alone (a pair of cards, say)."""
        singles = self._extensions((), self._options)
        if self._cells(()).gain(singles[0][0].labels) > NO_SIGNAL or len(self._features) == 1:
            return singles
        finest = [max(options, key=lambda option: len(option.partition)) for options in self._options.values()]
        cells = {option: self._cells((option,)) for option in finest[:50]}
        return [*singles, max(permutations(cells, 2), key=lambda pair: cells[pair[0]].gain(pair[1].labels))]

    def _whole_table(self) -> Iterator[Choice]:
        """Every column, or the most telling. That wins where each tells a little, as in handwriting."""
        columns = self._features if len(self._features) <= MAX_COLUMNS else self._most_telling()
        for labels in [self._params.labels] if self._params.labels else [PAPER_LABELS, 5, 7]:
            yield tuple(self._option(even_partition(c, self._profiles[c.name], labels)) for c in columns)

    def _most_telling(self) -> list[Column]:
        cells = self._cells(())
        told = {name: max(cells.gain(option.labels) for option in options) for name, options in self._options.items()}
        telling = sorted(told, key=lambda name: -round(told[name], 9))[:MAX_COLUMNS]
        return [column for column in self._features if column.name in telling]

    def _refine(self, choice: Choice) -> Choice:
        """Revisit each column given the others: drop it, or divide it differently. Then try one more."""
        while True:
            before = choice
            for name in [option.name for option in choice]:
                if self._work > WORK_BUDGET:
                    return choice
                others = tuple(option for option in choice if option.name != name)
                choice = self._best_of([choice, *self._extensions(others, [name]), others or choice])
            if len(choice) < MAX_COLUMNS:
                choice = self._best_of([choice, *self._extensions(choice, self._unused(choice))])
            if choice == before:
                return choice

    def _extensions(self, choice: Choice, names: Collection[str]) -> list[Choice]:
        """The most promising ways to add one of the named columns."""
        cells = self._cells(choice)
        options = [option for name in names for option in self._options[name]]
        # Under `max_rules` every label multiplies rules that must then be cut, so gain counts per bit spent.
        cost = (lambda labels: np.log2(labels + 1)) if self._params.max_rules else (lambda labels: 1.0)
        gains = dict(zip(options, self._pool.map(cells.gain, (option.labels for option in options)), strict=True))
        options.sort(key=lambda option: -round(gains[option] / cost(len(option.partition)), 9))
        if len(names) > 1:
            options = _two_of_each_column(options)
        return [(*choice, option) for option in options[:SHORTLIST]]

    def _best_of(self, choices: list[Choice]) -> Choice:
        """The first of those with the highest score."""
        untried = {frozenset(choice): choice for choice in reversed(choices) if frozenset(choice) not in self._scores}
        for key, (score, work) in zip(untried, self._pool.map(self._cross_validate, untried.values()), strict=True):
            self._scores[key] = score
            self._work += work
        return max(choices, key=lambda choice: self._scores[frozenset(choice)])

    def _cross_validate(self, choice: Choice) -> tuple[float, float]:
        """Chi's accuracy on these partitions, less a little for each doubling of its rules; and the work it took."""
        partitions = [option.partition for option in choice]
        positions = positions_of(self._rows, partitions)
        classes, weights = self._classes, self._class_weights
        fold_of = np.arange(len(classes)) * FOLDS // len(classes)
        right, tested, size, work = 0.0, 0.0, 1, 0.0
        for fold in range(self._folds):
            train, test = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
            tested += weights[classes[test]].sum()
            if not len(train):
                continue
            examples = positions.take(train, axis=1), classes[train]
            learnt = rules.generate(*examples)
            work += len(classes) * (rules.most_fired(examples[0], len(learnt)) + len(partitions))
            learnt = rules.weigh(learnt, rules.matching_sums(learnt, [examples], len(weights)), weights)
            if learnt := rules.ranked(learnt, weights, self._params.max_rules):
                right += self._weight_right(learnt, positions.take(test, axis=1), classes[test], partitions)
                size = len(learnt)
        return right / tested - COST_OF_DOUBLING * np.log2(size), work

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

    def _propose(self, column: Column) -> tuple[str, list[Option]]:
        profile, values = self._profiles[column.name], self._rows.column(column.name)
        return column.name, list(
            map(self._option, propose(column, profile, values, self._classes, self._params.labels))
        )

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

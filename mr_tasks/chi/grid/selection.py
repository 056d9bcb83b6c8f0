"""Choosing columns and their partitions: a greedy search, judged by cross-validation inside a training sample."""

from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from headframe.core.dataset import Column
from headframe.core.profiles import Profiles
from headframe.mr_tasks.chi.grid.cross_validation import CrossValidation, Trial
from headframe.mr_tasks.chi.grid.partitions import FuzzySets, Partition, best_labels, even_partition
from headframe.mr_tasks.chi.grid.proposals import FOLDED_COUNTS, propose
from headframe.mr_tasks.chi.grid.screening import Cells
from headframe.mr_tasks.chi.params import PAPER_LABELS, ChiParams, Reasoning

SCREENING_ROWS = 40_000
MAX_COLUMNS = 20
SHORTLIST = 4
"""How many of the screened options get a real trial."""
PATIENCE = 3
EVEN_LABELS = (3, 5, 7, 10)
WHOLE_TABLE_LABELS = (3, 5, 7)
NO_SIGNAL = 1e-3
"""Screening gains up to this, in nats a row, count as none."""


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
        features: list[Column],
        profiles: Profiles,
        folds: CrossValidation,
        params: ChiParams,
        pool: Executor,
        budget: float,
    ) -> None:
        self._features, self._profiles, self._folds, self._params = features, profiles, folds, params
        self._trials: dict[frozenset[Option], Trial] = {}
        self._evens: dict[tuple[Column, int], Option] = {}
        self._work, self._budget, self._pool = 0.0, budget, pool
        self._options = dict(pool.map(self._propose, self._features))
        self._gains_alone = self._gains((), [option for options in self._options.values() for option in options])

    def best(self) -> tuple[list[Partition], Reasoning]:
        if not self._features:
            return [], self._params.reasoning or "winner"
        grown = self._grow()
        choice = self._refine(self._best_of([grown, *self._evenly_divided(grown), *self._whole_table()]))
        return _partitions(choice), self._trials[frozenset(choice)].reasoning

    def _grow(self) -> Choice:
        """Add a column at a time, until several in a row have not helped."""
        path = [self._best_of(self._first_choices())]
        while len(path[-1]) < min(MAX_COLUMNS, len(self._features)) and self._work < self._budget / 2:
            path.append(self._best_of(self._extensions(path[-1], self._unused(path[-1]))))
            if self._best_of(path) not in path[-PATIENCE:]:
                break
        return self._best_of(path)

    def _first_choices(self) -> list[Choice]:
        """Single columns; or pairs, where the class shows in no column alone (a pair of cards, say)."""
        singles = self._extensions((), self._options)
        if self._gain_alone(singles[0][0]) > NO_SIGNAL or len(self._features) == 1:
            return singles
        finest = [max(options, key=lambda option: len(option.partition)) for options in self._options.values()]
        cells = {option: self._cells((option,)) for option in finest[:50]}
        return [*singles, max(permutations(cells, 2), key=lambda pair: cells[pair[0]].gain(pair[1].labels))]

    def _evenly_divided(self, choice: Choice) -> Iterator[Choice]:
        """The same columns, all divided alike: a greedy cut suits the columns before it, not those after."""
        scales = [option for option in choice if isinstance(option.partition, FuzzySets) and not _is_folded(option)]
        for labels in self._label_counts(EVEN_LABELS):
            yield tuple(self._even(each.partition.column, labels) if each in scales else each for each in choice)

    def _whole_table(self) -> Iterator[Choice]:
        """Every column, or the most informative. That wins where each adds a little, as in handwriting."""
        columns = self._features if len(self._features) <= MAX_COLUMNS else self._most_informative()
        for labels in self._label_counts(WHOLE_TABLE_LABELS):
            yield tuple(self._even(column, labels) for column in columns)
        folding = [column.name for column in columns if self._is_worth_folding(column)]
        for labels in FOLDED_COUNTS:
            options = (option for name in folding for option in self._options[name])
            if folded := {each.name: each for each in options if _is_folded(each) and len(each.partition) == labels}:
                plain = self._params.labels or PAPER_LABELS
                yield tuple(folded.get(column.name) or self._even(column, plain) for column in columns)

    def _is_worth_folding(self, column: Column) -> bool:
        """Whether, with the fewest labels, the distance from the middle has the highest gain."""
        best = max(self._options[column.name], key=lambda option: (-len(option.partition), self._gain_alone(option)))
        return _is_folded(best) and self._gain_alone(best) > NO_SIGNAL

    def _most_informative(self) -> list[Column]:
        gains = {name: max(map(self._gain_alone, options)) for name, options in self._options.items()}
        kept = sorted(gains, key=lambda name: -gains[name])[:MAX_COLUMNS]
        return [column for column in self._features if column.name in kept]

    def _gain_alone(self, option: Option) -> float:
        return round(self._gains_alone[option], 9)

    def _label_counts(self, usual: tuple[int, ...]) -> tuple[int, ...]:
        return (self._params.labels,) if self._params.labels else usual

    def _even(self, column: Column, labels: int) -> Option:
        """Cached, so that no choice is tried twice."""
        if (column, labels) not in self._evens:
            self._evens[column, labels] = self._option(even_partition(column, self._profiles[column.name], labels))
        return self._evens[column, labels]

    def _refine(self, choice: Choice) -> Choice:
        """Revisit each column given the others: drop it, or divide it differently. Then try one more."""
        while True:
            before = choice
            for name in [option.name for option in choice]:
                if self._work > self._budget:
                    return choice
                others = tuple(option for option in choice if option.name != name)
                choice = self._best_of([choice, *self._extensions(others, [name]), others or choice])
            if len(choice) < MAX_COLUMNS:
                choice = self._best_of([choice, *self._extensions(choice, self._unused(choice))])
            if choice == before:
                return choice

    def _extensions(self, choice: Choice, names: Collection[str]) -> list[Choice]:
        """The most promising ways to add one of the named columns."""
        options = [option for name in names for option in self._options[name]]
        # Under `max_rules` every label multiplies rules that must then be cut, so gain counts per bit spent.
        cost = (lambda labels: np.log2(labels + 1)) if self._params.max_rules else (lambda labels: 1.0)
        gains = self._gains(choice, options) if choice else self._gains_alone
        options.sort(key=lambda option: -round(gains[option] / cost(len(option.partition)), 9))
        if len(names) > 1:
            options = _two_of_each_column(options)
        return [(*choice, option) for option in options[:SHORTLIST]]

    def _gains(self, choice: Choice, options: list[Option]) -> dict[Option, float]:
        """What each option would add to the choice, by the quick estimate."""
        gains = self._pool.map(self._cells(choice).gain, (option.labels for option in options))
        return dict(zip(options, gains, strict=True))

    def _best_of(self, choices: list[Choice]) -> Choice:
        """The first of those with the highest score."""
        untried = {frozenset(choice): choice for choice in reversed(choices) if frozenset(choice) not in self._trials}
        trials = list(self._pool.map(self._folds.trial, map(_partitions, untried.values())))
        self._trials.update(zip(untried, trials, strict=True))
        self._work += sum(trial.work for trial in trials)
        return max(choices, key=lambda choice: self._trials[frozenset(choice)].score)

    def _propose(self, column: Column) -> tuple[str, list[Option]]:
        profile, values = self._profiles[column.name], self._folds.rows.column(column.name)
        partitions = propose(column, profile, values, self._folds.classes, self._params.labels)
        return column.name, list(map(self._option, partitions))

    def _option(self, partition: Partition) -> Option:
        values = self._folds.rows.column(partition.column.name)[:SCREENING_ROWS]
        return Option(partition, best_labels(partition.positions(values)))

    def _cells(self, choice: Choice) -> Cells:
        return Cells(self._folds.classes[:SCREENING_ROWS], [option.labels for option in choice])

    def _unused(self, choice: Choice) -> list[str]:
        used = {option.name for option in choice}
        return [name for name in self._options if name not in used]


def _is_folded(option: Option) -> bool:
    return isinstance(option.partition, FuzzySets) and option.partition.folded


def _partitions(choice: Choice) -> list[Partition]:
    return [option.partition for option in choice]


def _two_of_each_column(options: list[Option]) -> list[Option]:
    taken, kept = Counter[str](), []
    for option in options:
        taken[option.name] += 1
        if taken[option.name] <= 2:
            kept.append(option)
    return kept

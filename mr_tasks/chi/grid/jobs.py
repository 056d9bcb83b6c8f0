"""The grid's MapReduce jobs. Each handles all the fits of a run at once, under their indices as keys.

Where every mapper emits a rule base's worth, it is sharded among reducers, and a key is (fit, shard).
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from headframe.core.dataset import Column, Fit
from headframe.core.profiles import Profiles
from headframe.core.splits import ROW, Split, row_draws, validation_draws
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.infra.threads import cores, one_blas_thread
from headframe.mr_tasks.chi import choice, sample
from headframe.mr_tasks.chi.grid import rules
from headframe.mr_tasks.chi.grid.cross_validation import CrossValidation
from headframe.mr_tasks.chi.grid.model import GridModel
from headframe.mr_tasks.chi.grid.partitions import positions_of
from headframe.mr_tasks.chi.grid.proposers import proposing_share
from headframe.mr_tasks.chi.grid.rules import Rules
from headframe.mr_tasks.chi.grid.selection import Search
from headframe.mr_tasks.chi.params import ChiParams, Fusion

SAMPLE_ROWS = 120_000
TRIAL_ROWS = 4_000
WORK_BUDGET = 1e9
"""In steps through the trie, some seconds' worth. A budget in seconds would make the model depend on the machine."""


@dataclass(frozen=True)
class Training:
    """One fit's model, which each phase adds to."""

    fit: Fit
    model: GridModel
    proposing: float = 1.0
    """The share of the rows that propose rules. All of them weigh the rules."""

    @property
    def columns(self) -> list[Column]:
        return [*self.model.inputs, self.model.target]

    def examples(self, split: Split, share: float = 1.0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of (positions, classes)."""
        names = [column.name for column in self.columns]
        for batch in split.batches(names if share == 1 else [*names, ROW]):
            if rows := self.fit.rows(batch if share == 1 else batch.filter(row_draws(batch) < share)):
                yield positions_of(rows, self.model.partitions), self.model.truth(rows)


def quotas(class_rows: list[int], columns: int) -> np.ndarray:
    """The rows to sample of each class, in their shares of the table."""
    return np.divide(class_rows, sum(class_rows)) * min(SAMPLE_ROWS, sample.MAX_VALUES // columns)


@dataclass(frozen=True)
class Selection:
    """What choosing one fit's partitions takes."""

    training: Training
    sampling: sample.Sampling
    profiles: Profiles
    params: ChiParams
    rival: choice.Figures | None
    """That of the compact base, where `auto` has one to choose."""

    def best(
        self, rows: pa.RecordBatch, draws: np.ndarray, budget: float, threads: int
    ) -> tuple[GridModel, choice.Figures]:
        even = self.training.model
        folds = CrossValidation(rows, draws, even, self.params)
        with ThreadPoolExecutor(threads) as pool:
            partitions, reasoning = Search(even.inputs, self.profiles, folds, self.params, pool, budget).best()
        return folds.calibrated(replace(even, partitions=partitions, reasoning=reasoning))

    def trial(self, rows: pa.RecordBatch) -> choice.Figures:
        """How the grid does after a short search of a few shuffled rows."""
        rows = rows[:TRIAL_ROWS]
        with one_blas_thread():
            _, figures = self.best(rows, validation_draws(rows), WORK_BUDGET / 20, cores())
        return figures._replace(caveat=f", in a short trial on {len(rows):,} rows")


class Selected(NamedTuple):
    training: Training | None
    """None if the compact base is chosen."""
    figures: choice.Figures


class Select(ArrayJob[dict[int, Selection]]):
    """Mappers sample their rows; a reducer searches the sample for better partitions than the training's own."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        for index, selection in self.config.items():
            yield index, selection.sampling.draw(split)

    def reducer(self, index: int, samples: Iterable[sample.Sample]) -> Iterator[Pair]:
        selection = self.config[index]
        rows, draws = selection.sampling.rows(selection.sampling.pool(samples))
        model, figures = selection.best(rows, draws, WORK_BUDGET, self.reducer_threads)
        if selection.rival and (sampled := len(rows) / sum(model.class_rows)) < 0.5:
            half = CrossValidation(rows[: len(rows) // 2], draws[: len(rows) // 2], model, selection.params)
            figures = figures.projected(half.calibrated(model)[1], sampled)
        if selection.rival and not choice.grid_wins(figures, selection.rival):
            yield index, Selected(None, figures)
        else:
            share = proposing_share(positions_of(rows, model.partitions), model.truth(rows), sum(model.class_rows))
            yield index, Selected(Training(selection.training.fit, model, share), figures)


@dataclass(frozen=True)
class Plan:
    trainings: dict[int, Training]
    fusion: Fusion
    shards: int


FUSIONS: dict[Fusion, Callable[[Iterable[Rules]], Rules]] = {
    "exact": rules.union,
    "max": rules.fuse_max,
    "ave": rules.fuse_ave,
}


class Build(ArrayJob[Plan]):
    """Section 4.1: a rule base per split, then their fusion. `exact` leaves the weights to `Weigh`."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        for index, training in self.config.trainings.items():
            proposed = (rules.generate(*batch) for batch in training.examples(split, training.proposing))
            local = rules.union(chain([Rules.none(len(training.model.partitions))], proposed))
            if local and self.config.fusion != "exact":
                sums = rules.matching_sums(local, training.examples(split), len(training.model.classes))
                local = rules.weigh(local, sums, training.model.decision.weights)
            for shard, some in enumerate(rules.shard(local, self.config.shards)):
                yield (index, shard), some

    def reducer(self, key: tuple[int, int], rule_bases: Iterable[Rules]) -> Iterator[Pair]:
        yield key, FUSIONS[self.config.fusion](rule_bases)


class Weigh(ArrayJob[Plan]):
    """Sum every rule's matching degrees over all splits, which gives the serial algorithm's weights."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        for index, training in self.config.trainings.items():
            sums = rules.matching_sums(training.model.rules, training.examples(split), len(training.model.classes))
            for shard, some in enumerate(np.array_split(sums, self.config.shards)):
                yield (index, shard), some

    def reducer(self, key: tuple[int, int], sums: Iterable[np.ndarray]) -> Iterator[Pair]:
        yield key, reduce(rules.add_sums, sums)

"""Chi's MapReduce jobs. Each handles all the fits of a run at once, under their indices as keys.

Where every mapper emits a rule base's worth, it is sharded among reducers, and a key is (fit, shard).
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain

import numpy as np

from headframe.core.dataset import Column, Fit
from headframe.core.profiles import Profiles
from headframe.core.splits import DRAW, ROW, Split, row_draws
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.mr_tasks.chi import rules, sample
from headframe.mr_tasks.chi.cross_validation import CrossValidation
from headframe.mr_tasks.chi.model import ChiModel
from headframe.mr_tasks.chi.params import ChiParams, Fusion
from headframe.mr_tasks.chi.partitions import positions_of
from headframe.mr_tasks.chi.proposers import proposing_share
from headframe.mr_tasks.chi.rules import Rules
from headframe.mr_tasks.chi.selection import Search


@dataclass(frozen=True)
class Training:
    """One fit's model, which each phase adds to."""

    fit: Fit
    model: ChiModel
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


@dataclass(frozen=True)
class Selection:
    trainings: list[Training]
    profiles: list[Profiles]
    params: ChiParams
    seed: int
    share_read: float
    """Of all the rows, by the job's mappers together."""


class Select(ArrayJob[Selection]):
    """Mappers sample their rows; a reducer searches the sample for better partitions than the training's own."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        for index, training in enumerate(self.config.trainings):
            columns, share, profiles = training.columns, self._share(training), self.config.profiles[index]
            batches = map(training.fit.rows, split.batches([*(column.name for column in columns), DRAW]))
            drawn = (sample.draw(rows, columns, profiles, self.config.seed, share) for rows in batches)
            yield index, sample.pool(drawn, share)

    def reducer(self, index: int, samples: Iterable[sample.Sample]) -> Iterator[Pair]:
        training, profiles, params = self.config.trainings[index], self.config.profiles[index], self.config.params
        rows, draws = sample.pool(samples, self._share(training)).rows(training.columns, profiles, self.config.seed)
        folds = CrossValidation(rows, draws, training.model, params)
        with ThreadPoolExecutor(self.reducer_threads) as pool:
            partitions, reasoning = Search(training.model.inputs, profiles, folds, params, pool).best()
        model = folds.calibrated(replace(training.model, partitions=partitions, reasoning=reasoning))
        share = proposing_share(positions_of(rows, partitions), folds.classes, sum(model.class_rows))
        yield index, Training(training.fit, model, share)

    def _share(self, training: Training) -> float:
        return sample.size(len(training.columns)) / (sum(training.model.class_rows) * self.config.share_read)


@dataclass(frozen=True)
class Plan:
    trainings: list[Training]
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
        for index, training in enumerate(self.config.trainings):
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
        for index, training in enumerate(self.config.trainings):
            sums = rules.matching_sums(training.model.rules, training.examples(split), len(training.model.classes))
            for shard, some in enumerate(np.array_split(sums, self.config.shards)):
                yield (index, shard), some

    def reducer(self, key: tuple[int, int], sums: Iterable[np.ndarray]) -> Iterator[Pair]:
        yield key, reduce(rules.add_sums, sums)

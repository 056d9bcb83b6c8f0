"""Chi's MapReduce jobs. Each handles all the fits of a run at once, under their indices as keys.

Where every mapper emits a rule base's worth, several reducers share it, and a key is (fit, share).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa

from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.mr_tasks.chi import rules, sample
from headframe.mr_tasks.chi.params import ChiParams, Fusion
from headframe.mr_tasks.chi.partitions import Partition, positions_of
from headframe.mr_tasks.chi.rules import Rules
from headframe.mr_tasks.chi.selection import select_partitions
from headframe.mr_tasks.dataset import Column, Fit, Split
from headframe.mr_tasks.tabular.arrays import codes
from headframe.mr_tasks.tabular.domains import Domains


@dataclass(frozen=True)
class Training:
    """What one fit learns from."""

    fit: Fit
    target: Column
    classes: list[str]
    class_weights: np.ndarray
    partitions: list[Partition]

    def examples(self, split: Split) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of (positions, classes)."""
        for batch in split.batches([*(partition.column.name for partition in self.partitions), self.target.name]):
            if rows := self.fit.rows(batch):
                yield positions_of(rows, self.partitions), codes(rows.column(self.target.name), pa.array(self.classes))


class Select(ArrayJob[tuple[list[Training], list[Domains], ChiParams, int]]):
    """Mappers sample their rows; a reducer searches the sample for better partitions than the training's own."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        trainings, domains, _params, seed = self.config
        for index, training in enumerate(trainings):
            columns, share = self._sampling(index)
            batches = map(training.fit.rows, split.batches([column.name for column in columns]))
            yield (
                index,
                sample.pool((sample.draw(rows, columns, domains[index], seed, share) for rows in batches), share),
            )

    def reducer(self, index: int, samples: Iterable[sample.Sample]) -> Iterator[Pair]:
        trainings, domains, params, seed = self.config
        columns, share = self._sampling(index)
        rows = sample.pool(samples, share).rows(columns, domains[index], seed)
        yield index, select_partitions(rows, columns, domains[index], trainings[index].class_weights, params)

    def _sampling(self, index: int) -> tuple[list[Column], float]:
        training, domains = self.config[0][index], self.config[1][index]
        columns = [*(partition.column for partition in training.partitions), training.target]
        return columns, sample.share_to_sample(domains[training.target.name].present, len(columns))


class Build(ArrayJob[tuple[list[Training], Fusion, int]]):
    """Section 4.1: a rule base per split, then their fusion. `exact` leaves the weights to `Weigh`."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        trainings, fusion, shares = self.config
        for index, training in enumerate(trainings):
            none = rules.generate(np.empty((len(training.partitions), 0)), np.empty(0, np.int32))
            local = reduce(
                lambda so_far, batch: rules.union([so_far, rules.generate(*batch)]), training.examples(split), none
            )
            if local and fusion != "exact":
                sums = rules.matching_sums(local, training.examples(split), len(training.classes))
                local = rules.weigh(local, sums, training.class_weights)
            for share, some in enumerate(rules.deal(local, shares)):
                yield (index, share), some

    def reducer(self, key: tuple[int, int], rule_bases: Iterable[Rules]) -> Iterator[Pair]:
        fusion = self.config[1]
        yield key, rules.union(rule_bases) if fusion == "exact" else FUSIONS[fusion](rule_bases)


FUSIONS = {"max": rules.fuse_max, "ave": rules.fuse_ave}


class Weigh(ArrayJob[tuple[list[Training], list[Rules], int]]):
    """Sum every rule's matching degrees over all splits, which gives the serial algorithm's weights."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        trainings, rule_bases, shares = self.config
        for index, (training, unweighed) in enumerate(zip(trainings, rule_bases, strict=True)):
            sums = rules.matching_sums(unweighed, training.examples(split), len(training.classes))
            for share, some in enumerate(np.array_split(sums, shares)):
                yield (index, share), some

    def reducer(self, key: tuple[int, int], sums: Iterable[np.ndarray]) -> Iterator[Pair]:
        yield key, reduce(rules.add_sums, sums)

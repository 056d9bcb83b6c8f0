"""Chi's MapReduce jobs. Each handles all the fits of a run at once, under their indices as keys.

Where every mapper emits a rule base's worth, several reducers share it, and a key is (fit, share).
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain

import numpy as np
import pyarrow as pa

from headframe.core.arrays import codes
from headframe.core.calibration import Calibration
from headframe.core.dataset import Column, Fit
from headframe.core.decision import DecisionRule
from headframe.core.profiles import Profiles
from headframe.core.splits import DRAW, ROW, Split, row_draws
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.mr_tasks.chi import rules, sample
from headframe.mr_tasks.chi.params import ChiParams, Fusion, Reasoning
from headframe.mr_tasks.chi.partitions import Partition, positions_of
from headframe.mr_tasks.chi.proposers import proposing_share
from headframe.mr_tasks.chi.rules import Rules
from headframe.mr_tasks.chi.selection import Search
from headframe.mr_tasks.chi.trials import Trials


@dataclass(frozen=True)
class Training:
    """What one fit learns from."""

    fit: Fit
    target: Column
    classes: list[str]
    class_rows: list[int]
    decision: DecisionRule
    calibration: Calibration
    partitions: list[Partition]
    reasoning: Reasoning
    proposing: float = 1.0
    """The share of the rows that propose rules. All of them weigh the rules."""

    def examples(self, split: Split, share: float = 1.0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of (positions, classes)."""
        names = [*(partition.column.name for partition in self.partitions), self.target.name]
        for batch in split.batches(names if share == 1 else [*names, ROW]):
            if rows := self.fit.rows(batch if share == 1 else batch.filter(row_draws(batch) < share)):
                yield self.example(rows)

    def example(self, rows: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
        return positions_of(rows, self.partitions), self._truth(rows)

    def trials(self, rows: pa.RecordBatch, params: ChiParams) -> Trials:
        return Trials(rows, self._truth(rows), np.array(self.class_rows), self.decision.weights, params)

    def _truth(self, rows: pa.RecordBatch) -> np.ndarray:
        return codes(rows.column(self.target.name), pa.array(self.classes))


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
            (columns, share), profiles = self._sampling(training), self.config.profiles[index]
            batches = map(training.fit.rows, split.batches([*(column.name for column in columns), DRAW]))
            drawn = (sample.draw(rows, columns, profiles, self.config.seed, share) for rows in batches)
            yield index, sample.pool(drawn, share)

    def reducer(self, index: int, samples: Iterable[sample.Sample]) -> Iterator[Pair]:
        training, profiles = self.config.trainings[index], self.config.profiles[index]
        columns, share = self._sampling(training)
        rows = sample.pool(samples, share).rows(columns, profiles, self.config.seed)
        trials = training.trials(rows, self.config.params)
        with ThreadPoolExecutor(self.reducer_threads) as pool:
            search = Search(rows, columns, profiles, trials, self.config.params, pool)
            partitions, reasoning = search.best()
        calibration = trials.calibrate(partitions)
        training = replace(training, partitions=partitions, reasoning=reasoning, calibration=calibration)
        yield index, replace(training, proposing=proposing_share(*training.example(rows), sum(training.class_rows)))

    def _sampling(self, training: Training) -> tuple[list[Column], float]:
        columns = [*(partition.column for partition in training.partitions), training.target]
        return columns, sample.share_to_sample(sum(training.class_rows) * self.config.share_read, len(columns))


class Build(ArrayJob[tuple[list[Training], Fusion, int]]):
    """Section 4.1: a rule base per split, then their fusion. `exact` leaves the weights to `Weigh`."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        trainings, fusion, shares = self.config
        for index, training in enumerate(trainings):
            none = rules.generate(np.empty((len(training.partitions), 0)), np.empty(0, np.int32))
            proposed = (rules.generate(*batch) for batch in training.examples(split, training.proposing))
            local = rules.union(chain([none], proposed))
            if local and fusion != "exact":
                sums = rules.matching_sums(local, training.examples(split), len(training.classes))
                local = rules.weigh(local, sums, training.decision.weights)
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

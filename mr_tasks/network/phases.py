"""The phase that both neural algorithms begin with, and the training sets and plan that it leaves for their jobs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Self

import numpy as np
import pyarrow as pa

from headframe.core.arrays import codes, concatenated
from headframe.core.calibration import Calibration
from headframe.core.dataset import Column, Fit
from headframe.core.decision import DecisionRule, check_classes
from headframe.core.run import SAMPLE, Run, Saved
from headframe.core.splits import DRAW, FirstSplits, Split, validation_draws
from headframe.mr_tasks.network.encoding import Encoding, Feature
from headframe.mr_tasks.network.params import MAX_CLASSES, EncodingName
from headframe.mr_tasks.network.sample import Rows, join
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import Params

OVERSAMPLING = 2
"""A network draws its `max_rows` from this many times as many."""
CALIBRATION_SPREAD = 0.2
"""Small, since a network's scores are trained to be probabilities already."""


@dataclass(frozen=True)
class TrainingSet:
    """One fit's training rows, as a network sees them."""

    fit: Fit
    encoding: Encoding
    target: Column
    classes: list[str]
    class_rows: list[int]
    decision: DecisionRule

    @property
    def rows(self) -> int:
        return sum(self.class_rows)

    def blocks(self, splits: Iterable[Split]) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
        """Blocks of rows, each with the positions of the fit's training rows in it."""
        for split in splits:
            for batch in split.batches([*(column.name for column in self.encoding.columns), self.target.name, DRAW]):
                for block in self.encoding.blocks(batch):
                    if len(trained := np.flatnonzero(self.fit.mask(block))):
                        yield block, trained

    def truth(self, block: pa.RecordBatch) -> np.ndarray:
        return codes(block.column(self.target.name), pa.array(self.classes))

    def encode(self, block: pa.RecordBatch, positions: np.ndarray) -> Rows:
        block = block.take(positions)
        return Rows(self.encoding.encode(block), self.truth(block))

    def sampled(
        self, splits: Iterable[Split], share: float, rng: np.random.Generator, below: float = 1.0
    ) -> Iterator[tuple[Rows, np.ndarray]]:
        """Blocks of a random share of the rows whose validation draws are `below` that, with those draws."""
        for block, trained in self.blocks(splits):
            draws = validation_draws(block)
            taken = trained[(rng.random(len(trained)) < share) & (draws[trained] < below)]
            yield self.encode(block, taken), draws[taken]

    def calibrate(self, scores: np.ndarray, truth: np.ndarray) -> Calibration:
        return Calibration.fit(scores, truth, np.array(self.class_rows), np.ones(len(self.classes)), CALIBRATION_SPREAD)


TRAINING_SETS = Saved[list[TrainingSet]]("training_sets")


@dataclass(frozen=True)
class Plan(Generic[Params]):
    """What a training job's tasks are told."""

    training_sets: list[TrainingSet]
    source: FirstSplits
    """The splits that a network learns from. Shuffled splits are alike, so of a huge table it reads only the first."""
    params: Params
    seed: int

    @classmethod
    def of(cls, run: Run[Any]) -> Self:
        training_sets = run.load(TRAINING_SETS)
        needed = OVERSAMPLING * run.params.max_rows / min(training_set.rows for training_set in training_sets)
        return cls(training_sets, run.dataset.enough_splits(needed), run.params, run.job.seed)

    def sample(
        self, data: TrainingSet, rows: int, rng: np.random.Generator, below: float = 1.0
    ) -> tuple[Rows, np.ndarray]:
        """About so many of the training rows whose validation draws are `below` that, and those draws."""
        share = rows / below / data.rows
        read = self.source.enough_for(OVERSAMPLING * share)
        return with_draws(data.sampled(read.splits, share / read.share, rng, below))


def with_draws(sampled: Iterable[tuple[Rows, np.ndarray]]) -> tuple[Rows, np.ndarray]:
    blocks, draws = zip(*sampled, strict=True)
    return join(blocks), np.concatenate(draws)


def encode(run: Run[Any]) -> None:
    """Save `training_sets`, one for each fit."""
    target = run.dataset.target
    assert target is not None
    name: EncodingName = run.params.encoding or ("range" if run.params.network == "paper" else "quantiles")
    sample, features = concatenated(run.load(SAMPLE).to_batches()), run.dataset.features
    training_sets = []
    for fit in run.fits:
        profiles = run.dataset.profiles(fit)
        classes = profiles[target.name].categories
        if len(classes) > MAX_CLASSES:
            raise HeadframeError(
                f"The target {target.name!r} has {len(classes):,} classes, and {run.job.algorithm} takes at most "
                f"{MAX_CLASSES}. Check source.target; to predict a quantity, use `algorithm: curve`."
            )
        rows = fit.rows(sample)
        encoding = Encoding([Feature.of(each, profiles[each.name], rows[each.name], name) for each in features])
        decision = DecisionRule.of(run.params, classes)
        training_sets.append(TrainingSet(fit, encoding, target, list(classes), list(classes.values()), decision))
    check_classes(run, classes)
    run.save(TRAINING_SETS, training_sets)

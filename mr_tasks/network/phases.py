"""The phase that both neural algorithms begin with."""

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
from headframe.core.splits import DRAW, Split, validation_draws
from headframe.mr_tasks.network.encoding import Encoding, Feature
from headframe.mr_tasks.network.params import MAX_CLASSES, EncodingName
from headframe.mr_tasks.network.sample import Rows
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

    def blocks(self, splits: Iterable[Split]) -> Iterator[pa.RecordBatch]:
        for split in splits:
            for batch in split.batches([*(column.name for column in self.encoding.columns), self.target.name, DRAW]):
                yield from filter(len, map(self.fit.rows, self.encoding.blocks(batch)))

    def encode(self, block: pa.RecordBatch, positions: np.ndarray) -> Rows:
        block = block.take(positions)
        return Rows(self.encoding.encode(block), codes(block.column(self.target.name), pa.array(self.classes)))

    def sampled(
        self, splits: Iterable[Split], share: float, rng: np.random.Generator
    ) -> Iterator[tuple[Rows, np.ndarray]]:
        """Blocks of a random share of the rows, with their validation draws."""
        for block in self.blocks(splits):
            taken = np.flatnonzero(rng.random(len(block)) < share)
            yield self.encode(block, taken), validation_draws(block)[taken]

    def calibrate(self, scores: np.ndarray, truth: np.ndarray) -> Calibration:
        return Calibration.fit(scores, truth, np.array(self.class_rows), np.ones(len(self.classes)), CALIBRATION_SPREAD)


TRAINING_SETS = Saved[list[TrainingSet]]("training_sets")


@dataclass(frozen=True)
class Plan(Generic[Params]):
    """What a training job's tasks are told."""

    training_sets: list[TrainingSet]
    splits: list[Split]
    """Those that a network learns from. Shuffled splits are alike, so of a huge table it reads only the first."""
    share: float
    """Their share of all splits."""
    params: Params
    seed: int

    @classmethod
    def of(cls, run: Run[Any]) -> Self:
        training_sets = run.load(TRAINING_SETS)
        needed = OVERSAMPLING * run.params.max_rows / min(training_set.rows for training_set in training_sets)
        read = run.dataset.enough_splits(needed)
        return cls(training_sets, read, len(read) / run.dataset.split_count, run.params, run.job.seed)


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

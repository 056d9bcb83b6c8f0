"""The training job: a mapper for each network."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from headframe.core.splits import validation_draws
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.mr_tasks.cpbpnn.bootstrap import balanced_bootstrap
from headframe.mr_tasks.cpbpnn.cascade import Validation, exit_score
from headframe.mr_tasks.cpbpnn.model import Cascade
from headframe.mr_tasks.cpbpnn.params import CpbpnnParams
from headframe.mr_tasks.network.classifier import learning_curve_table
from headframe.mr_tasks.network.phases import Plan, TrainingSet
from headframe.mr_tasks.network.sample import Rows, Sample, collect, join
from headframe.mr_tasks.network.training import Settings, Trained, train

VALIDATION_ROWS = 1 << 15
VALIDATION_CELLS = 1 << 24
BOOTSTRAP_UNITS = 1 << 16
"""The bootstrap draws ranges of validation draws, not rows, so that no copy of an out-of-bag row is in the bag."""


class NetworkTask(NamedTuple):
    """The network that one mapper trains."""

    voter: int
    label: str | None
    """The one class that its network tells from the rest, or None for all classes."""


class Voter(NamedTuple):
    trained: Trained
    scores: np.ndarray
    """(its classes, validation rows); NaN for the rows that it trained on."""
    truth: np.ndarray


class Ensemble(NamedTuple):
    model: Cascade
    """As yet without rounds."""
    validation: Validation


class TrainVoters(ArrayJob[Plan[CpbpnnParams]]):
    def mapper(self, _: None, task: NetworkTask) -> Iterator[Pair]:
        for fit, training_set in enumerate(self.config.training_sets):
            if task.label is None or task.label in training_set.classes:
                yield fit, train_voter(self.config, training_set, task)

    def reducer(self, fit: int, values: Iterable[Voter]) -> Iterator[Pair]:
        data, params, voters = self.config.training_sets[fit], self.config.params, list(values)
        truth = voters[0].truth
        scores = np.concatenate([each.scores for each in voters]).reshape(params.voters, len(data.classes), len(truth))
        validation = Validation.of(scores, truth)
        networks, curves = map(list, zip(*(voter.trained for voter in voters), strict=True))
        shared = (
            data.target,
            data.classes,
            data.calibrate(validation.mean, validation.truth),
            data.decision,
            data.encoding,
        )
        sure = exit_score(data.class_rows) if params.exits_early else None
        model = Cascade(*shared, networks, learning_curve_table(curves), params.shares_hidden, [], sure)
        yield fit, Ensemble(model, validation)


def train_voter(plan: Plan[CpbpnnParams], training_set: TrainingSet, task: NetworkTask) -> Voter:
    """Train on the task's bootstrap sample, and validate on the rows of a common pool that the sample left out."""
    params, width, classes = plan.params, training_set.encoding.width, len(training_set.classes)
    label = None if task.label is None else training_set.classes.index(task.label)
    rows, readable = min(training_set.rows, params.max_rows), training_set.rows * plan.share
    pool_rows = min(VALIDATION_ROWS, VALIDATION_CELLS // max(width, classes * params.voters))
    # Every mapper makes the same draws from `common`, and so agrees on the samples and the validation rows.
    common, own = np.random.default_rng([plan.seed, 0]), np.random.default_rng([plan.seed, 1, task.voter, label or 0])
    times_drawn = np.bincount(
        balanced_bootstrap(BOOTSTRAP_UNITS, params.voters, common)[task.voter], minlength=BOOTSTRAP_UNITS
    )
    pool_blocks, out_of_bag_blocks = [], []

    def targets(block: Rows) -> Rows:
        return block if label is None else Rows(block.x, (block.y == label).astype(np.int32))

    def bootstrap_sample() -> Iterator[Rows]:
        for block in training_set.blocks(plan.splits):
            times = times_drawn[(validation_draws(block) * BOOTSTRAP_UNITS).astype(int)]
            drawn = np.repeat(np.arange(len(block)), times)
            drawn = drawn[own.random(len(drawn)) < rows / readable]
            pooled = np.flatnonzero(common.random(len(block)) < pool_rows / readable)
            pool_blocks.append(training_set.encode(block, pooled))
            out_of_bag_blocks.append(times[pooled] == 0)
            yield targets(training_set.encode(block, drawn))

    with collect(bootstrap_sample(), rows, width, own) as sample:
        pool, out_of_bag = join(pool_blocks), np.concatenate(out_of_bag_blocks)
        validation = targets(pool.where(out_of_bag) if out_of_bag.any() else pool)
        sample, settings = sample if sample.rows else Sample.of(validation), Settings.of(params, rows, classes)
        start = settings.start(training_set.encoding.layout, classes if label is None else 2, own)
        trained = train(start, sample, validation, settings, own)
    scores = np.where(out_of_bag, trained.network.scores(pool.x), np.nan)
    return Voter(trained, scores if label is None else scores[1:], pool.y)

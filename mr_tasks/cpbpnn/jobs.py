"""The training job: a mapper for each network."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.mr_tasks.cpbpnn.bootstrap import balanced_bootstrap
from headframe.mr_tasks.cpbpnn.cascade import Validation, exit_score
from headframe.mr_tasks.cpbpnn.model import Cascade
from headframe.mr_tasks.cpbpnn.params import CpbpnnParams
from headframe.mr_tasks.network.classifier import learning_curve_table
from headframe.mr_tasks.network.learner import VALIDATION_CELLS, Learner
from headframe.mr_tasks.network.phases import Plan, TrainingSet
from headframe.mr_tasks.network.training import Trained

VALIDATION_ROWS = 1 << 15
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
    """Train on the task's bootstrap sample, and score the rows of a common pool that the sample left out."""
    params, width, classes = plan.params, training_set.encoding.width, len(training_set.classes)
    label = None if task.label is None else training_set.classes.index(task.label)
    # Every mapper makes the same draws from `common`, and so agrees on the samples and the validation rows.
    common, own = np.random.default_rng([plan.seed, 0]), np.random.default_rng([plan.seed, 1, task.voter, label or 0])
    times_drawn = np.bincount(
        balanced_bootstrap(BOOTSTRAP_UNITS, params.voters, common)[task.voter], minlength=BOOTSTRAP_UNITS
    )
    learner = Learner(plan, training_set, lambda draws: times_drawn[(draws * BOOTSTRAP_UNITS).astype(int)], own, label)
    trained = learner.train(learner.start())
    pool_rows = min(VALIDATION_ROWS, VALIDATION_CELLS // max(width, classes * params.voters))
    pool, draws = plan.sample(training_set, pool_rows, common)
    scores = np.where(learner.times(draws) == 0, trained.network.scores(pool.x), np.nan)
    return Voter(trained, scores if label is None else scores[1:], pool.y)

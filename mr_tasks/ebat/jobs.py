"""The paper's one job: mappers select features, and a reducer trains the network on those chosen."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headframe.core.calibration import Calibration
from headframe.core.splits import Split
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.mr_tasks.ebat.model import BatNetwork, convergence_table, features_table
from headframe.mr_tasks.ebat.params import EbatParams
from headframe.mr_tasks.ebat.selection import JUDGE_FOLDS, fuse, select_features, subsets_of
from headframe.mr_tasks.ebat.swarm import Flight
from headframe.mr_tasks.ebat.weights import search_weights
from headframe.mr_tasks.network.classifier import learning_curve_table
from headframe.mr_tasks.network.phases import Plan, TrainingSet
from headframe.mr_tasks.network.sample import Rows, Sample, collect, join
from headframe.mr_tasks.network.training import Recipe, Trained, train

SELECTION_ROWS = 50_000
SWARM_ROWS = 512
VALIDATION_ROWS = 12_000
SAMPLE_CELLS = 1 << 24
FEW_ROWS, FEW_ROWS_DECAY = 2000, 5
"""A smaller table can spare no rows to tell training when to stop, so a stronger penalty restrains it instead."""
FEW_UNCOMMON_ROWS = 400
"""With fewer rows than this outside its commonest class, a table four times as large is still small."""
CALIBRATION_FOLDS = 3
"""Such a table is calibrated on the scores of further networks, each of which leaves a fold out."""


class Choice(NamedTuple):
    split: int
    flight: Flight


class SelectAndTrain(ArrayJob[Plan[EbatParams]]):
    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        for fit, training_set in enumerate(self.config.training_sets):
            yield fit, choose(self.config, training_set, split) if self.config.params.select else None

    def reducer(self, fit: int, values: Iterable[Choice | None]) -> Iterator[Pair]:
        choices = [choice for choice in values if choice]
        yield fit, fuse_and_train(self.config, self.config.training_sets[fit], choices)


def choose(plan: Plan[EbatParams], training_set: TrainingSet, split: Split) -> Choice | None:
    """The split's features, or None if it has too little to tell classes apart by."""
    encoding, rng = training_set.encoding, np.random.default_rng([plan.seed, 1, split.index])
    share = min(SELECTION_ROWS, SAMPLE_CELLS // (encoding.width + 1)) / max(split.rows, 1)
    blocks = list(training_set.sampled([split], share, rng))
    if not blocks or len((rows := _by_draw(blocks)).y) < JUDGE_FOLDS or np.ptp(rows.y) == 0:
        return None
    features, classes = len(encoding.features), len(training_set.classes)
    return Choice(split.index, select_features(rows, encoding.owners, features, classes, plan.params, rng))


def fuse_and_train(plan: Plan[EbatParams], training_set: TrainingSet, choices: list[Choice]) -> BatNetwork:
    everything = training_set.encoding
    votes = np.zeros(len(everything.features), int)
    for choice in choices:
        votes += subsets_of(choice.flight.best[None])[0]
    selected = fuse(votes, len(choices), plan.params.min_votes)
    encoding = everything.only(selected)
    (network, curve), flight, calibration = train_network(plan, replace(training_set, encoding=encoding))
    return BatNetwork(
        training_set.target,
        training_set.classes,
        calibration,
        training_set.decision,
        encoding,
        [network],
        learning_curve_table([curve]),
        features_table(everything.columns, selected, votes, len(choices)),
        convergence_table(dict(choices), flight),
    )


def train_network(plan: Plan[EbatParams], training_set: TrainingSet) -> tuple[Trained, Flight, Calibration]:
    params, inputs, rng = plan.params, training_set.encoding.width, np.random.default_rng([plan.seed, 2])
    rows = min(training_set.rows, params.max_rows)
    recipe = Recipe.of(params, rows)
    validation_share = min(rows // 10, VALIDATION_ROWS, SAMPLE_CELLS // (inputs + 1)) / rows
    share = rows / (training_set.rows * plan.share)
    held_back = []

    def not_held_back() -> Iterator[Rows]:
        for block, draws in training_set.sampled(plan.splits, share, rng):
            held_back.append(block.where(draws < validation_share))
            yield block.where(draws >= validation_share)

    def learn(sample: Sample, validation: Rows | None = None) -> tuple[Trained, Flight]:
        some = next(sample.stream(rng))
        searched = some.take(rng.permutation(len(some.y))[:SWARM_ROWS])
        network, flight = search_weights(recipe.start(inputs, len(training_set.classes), rng), searched, params, rng)
        if not params.backpropagation:
            return Trained(network, np.empty((0, 2))), flight
        return train(network, sample, validation if validation and len(validation.y) else some, recipe, rng), flight

    uncommon = rows * (1 - max(training_set.class_rows) / training_set.rows)
    if rows >= FEW_ROWS * (1 if uncommon >= FEW_UNCOMMON_ROWS else 4):
        with collect(not_held_back(), rows, inputs, rng) as sample:
            validation = join(held_back)
            trained, flight = learn(sample if sample.rows else Sample.of(validation), validation)
        return trained, flight, training_set.calibrate(trained.network.scores(validation.x), validation.y)

    recipe = replace(recipe, decay=recipe.decay * FEW_ROWS_DECAY)
    table = _by_draw(training_set.sampled(plan.splits, share, rng))
    trained, flight = learn(Sample.of(table))
    scores, everything = trained.network.scores(table.x), np.arange(len(table.y))
    for fold in np.array_split(everything, CALIBRATION_FOLDS) if len(everything) >= CALIBRATION_FOLDS else []:
        scores[:, fold] = learn(Sample.of(table.take(np.delete(everything, fold))))[0].network.scores(table.x[fold])
    return trained, flight, training_set.calibrate(scores, table.y)


def _by_draw(sampled: Iterable[tuple[Rows, np.ndarray]]) -> Rows:
    """Sorted by validation draw, so that consecutive rows make a fold."""
    blocks, draws = zip(*sampled, strict=True)
    return join(blocks).take(np.argsort(np.concatenate(draws), stable=True))

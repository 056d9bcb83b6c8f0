"""The paper's one job: mappers select features, and a reducer trains the network on those chosen."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headframe.core.calibration import Calibration
from headframe.core.folds import folds_of
from headframe.core.splits import Split, validation_draws
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.mr_tasks.ebat.model import BatNetwork, convergence_table, features_table
from headframe.mr_tasks.ebat.params import EbatParams
from headframe.mr_tasks.ebat.selection import (
    SURROGATE_FOLDS,
    best_surrogates,
    fuse,
    select_features,
    subsets_of,
    surrogate_inputs,
)
from headframe.mr_tasks.ebat.swarm import SearchResult
from headframe.mr_tasks.ebat.weights import search_weights
from headframe.mr_tasks.network.classifier import learning_curve_table
from headframe.mr_tasks.network.encoding import Encoding
from headframe.mr_tasks.network.network import Network
from headframe.mr_tasks.network.phases import Plan, TrainingSet
from headframe.mr_tasks.network.sample import Rows, Sample, collect, join
from headframe.mr_tasks.network.training import Settings, Trained, train

SELECTION_ROWS = 50_000
SWARM_ROWS = 512
VALIDATION_ROWS = 12_000
SAMPLE_CELLS = 1 << 24
FEW_ROWS, FEW_ROWS_FOLDS = 2000, 4
"""A smaller table can spare no rows, so each fold stops and calibrates a network of the others, and they are joined."""
FEW_UNCOMMON_ROWS = 400
"""With fewer rows than this outside its commonest class, a table four times as large is still small."""


class Choice(NamedTuple):
    split: int
    result: SearchResult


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
    owners = Encoding([feature.without_ramps() for feature in encoding.features]).owners
    share = min(SELECTION_ROWS, SAMPLE_CELLS // (len(owners) + 1)) / max(split.rows, 1)
    sampled = training_set.sampled([split], share, rng)
    blocks = [(Rows(surrogate_inputs(encoding, rows.x), rows.y), draws) for rows, draws in sampled]
    if not blocks:
        return None
    rows, draws = _joined(blocks)
    if len(draws) < SURROGATE_FOLDS or np.ptp(rows.y) == 0 or np.ptp(draws) == 0:
        return None
    surrogates = best_surrogates(rows, draws, len(training_set.classes), len(encoding.features), rng)
    return Choice(split.index, select_features(surrogates, owners, len(encoding.features), plan.params, rng))


def fuse_and_train(plan: Plan[EbatParams], training_set: TrainingSet, choices: list[Choice]) -> BatNetwork:
    everything = training_set.encoding
    votes = np.zeros(len(everything.features), int)
    for choice in choices:
        votes += subsets_of(choice.result.best[None])[0]
    selected = fuse(votes, len(choices), plan.params.min_votes)
    training_set = replace(training_set, encoding=everything.only(selected).bounded())
    (network, curve), result, calibration = train_network(plan, training_set)
    return BatNetwork(
        training_set.target,
        training_set.classes,
        calibration,
        training_set.decision,
        training_set.encoding,
        [network],
        learning_curve_table([curve]),
        features_table(everything.columns, selected, votes, len(choices)),
        convergence_table(dict(choices), result),
    )


def train_network(plan: Plan[EbatParams], training_set: TrainingSet) -> tuple[Trained, SearchResult, Calibration]:
    params, width, rng = plan.params, training_set.encoding.width, np.random.default_rng([plan.seed, 2])
    rows = min(training_set.rows, params.max_rows)
    settings = Settings.of(params, rows, len(training_set.classes))
    validation_share = min(rows // 10, VALIDATION_ROWS, SAMPLE_CELLS // (width + 1)) / rows
    share = rows / (training_set.rows * plan.share)
    held_back = []

    def not_held_back() -> Iterator[Rows]:
        for block, draws in training_set.sampled(plan.splits, share, rng):
            held_back.append(block.where(draws < validation_share))
            yield block.where(draws >= validation_share)

    def learn(sample: Sample, validation: Rows | None, params: EbatParams) -> tuple[Trained, SearchResult]:
        some = next(sample.stream(rng))
        searched = some.take(rng.permutation(len(some.y))[:SWARM_ROWS])
        start = settings.start(training_set.encoding.layout, len(training_set.classes), rng)
        network, result = search_weights(start, searched, params, rng)
        if not params.backpropagation:
            return Trained(network, np.empty((0, 2))), result
        return train(network, sample, validation if validation and len(validation.y) else some, settings, rng), result

    if not _is_small(training_set, plan.splits, rows):
        with collect(not_held_back(), rows, width, rng) as sample:
            validation = join(held_back)
            trained, result = learn(sample if sample.rows else Sample.of(validation), validation, params)
        return trained, result, training_set.calibrate(trained.network.scores(validation.x), validation.y)

    table, draws = _joined(training_set.sampled(plan.splits, share, rng))
    folds = folds_of(draws, FEW_ROWS_FOLDS)
    if params.backpropagation and params.network == "modern" and folds:
        # The swarm's search is half the work, and back-propagation reaches like scores without it.
        quick = params.model_copy(update={"iterations": 1})
        members = [
            learn(Sample.of(table.where(~fold)), table.where(fold), quick if index else params)
            for index, fold in enumerate(folds)
        ]
        networks, (trained, result) = [each.network for each, _ in members], members[0]
        trained = trained._replace(network=Network.mean_of(networks))
    else:
        trained, result = learn(Sample.of(table), None, params)
        networks = [learn(Sample.of(table.where(~fold)), None, params)[0].network for fold in folds]
    scores = trained.network.scores(table.x)
    for fold, network in zip(folds, networks, strict=True):
        scores[:, fold] = network.scores(table.x[fold])
    return trained, result, training_set.calibrate(scores, table.y)


def _is_small(training_set: TrainingSet, splits: list[Split], rows: int) -> bool:
    if not FEW_ROWS <= rows < 4 * FEW_ROWS:
        return rows < FEW_ROWS
    if rows * (1 - max(training_set.class_rows) / training_set.rows) < FEW_UNCOMMON_ROWS:
        return True
    # Copies of a row, and the rows of a group, are held back together, so they count as one.
    draws: set[float] = set()
    for block in training_set.blocks(splits):
        draws.update(validation_draws(block)[: 4 * FEW_ROWS].tolist())
        if len(draws) >= FEW_ROWS:
            return False
    return True


def _joined(sampled: Iterable[tuple[Rows, np.ndarray]]) -> tuple[Rows, np.ndarray]:
    blocks, draws = zip(*sampled, strict=True)
    return join(blocks), np.concatenate(draws)

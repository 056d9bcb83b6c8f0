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
from headframe.mr_tasks.network.learner import VALIDATION_ROWS, Learner, grows
from headframe.mr_tasks.network.network import Network
from headframe.mr_tasks.network.phases import Plan, TrainingSet, with_draws
from headframe.mr_tasks.network.sample import Rows, Sample
from headframe.mr_tasks.network.training import Settings, Trained, train

SELECTION_ROWS = 50_000
SWARM_ROWS = 512
GROWING_HELD_BACK = 0.05
"""The least share of the rows that is held back for validation under progressive sampling."""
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
    rows, draws = with_draws(blocks)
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
    if _is_small(training_set, plan.source.splits, rows):
        return _train_on_folds(plan, training_set, *plan.sample(training_set, rows, rng), rng)
    spared = min(rows // 10, VALIDATION_ROWS, SAMPLE_CELLS // (width + 1))
    # A growing network reads only some of the rows, and must find its validation rows among those.
    held_back = max(spared / rows, GROWING_HELD_BACK * grows(params, rows))
    learner = Learner(plan, training_set, lambda draws: (draws >= held_back).astype(int), rng)
    some, draws = plan.sample(training_set, 2 * SWARM_ROWS, rng)
    network, result = _search(learner.start(), some.where(draws >= held_back), params, rng)
    trained = learner.train(network) if params.backpropagation else Trained(network, np.empty((0, 2)))
    validation, _ = plan.sample(training_set, spared, rng, below=held_back)
    return trained, result, training_set.calibrate(trained.network.scores(validation.x), validation.y)


def _search(start: Network, rows: Rows, params: EbatParams, rng: np.random.Generator) -> tuple[Network, SearchResult]:
    return search_weights(start, rows.take(rng.permutation(len(rows.y))[:SWARM_ROWS]), params, rng)


def _train_on_folds(
    plan: Plan[EbatParams], training_set: TrainingSet, table: Rows, draws: np.ndarray, rng: np.random.Generator
) -> tuple[Trained, SearchResult, Calibration]:
    """For a small table. Each fold is scored by a network of the other folds, and those scores fit the calibration."""
    params = plan.params
    settings = Settings.of(params, min(training_set.rows, params.max_rows), len(training_set.classes))

    def learn(rows: Rows, validation: Rows, params: EbatParams) -> tuple[Trained, SearchResult]:
        start = settings.start(training_set.encoding.layout, len(training_set.classes), rng)
        network, result = _search(start, rows, params, rng)
        if not params.backpropagation:
            return Trained(network, np.empty((0, 2))), result
        return train(network, Sample.of(rows), validation, settings, rng), result

    folds = folds_of(draws, FEW_ROWS_FOLDS)
    if params.backpropagation and params.network == "modern" and folds:
        # The swarm's search is half the work, and back-propagation reaches like scores without it.
        quick = params.model_copy(update={"iterations": 1})
        members = [
            learn(table.where(~fold), table.where(fold), quick if index else params) for index, fold in enumerate(folds)
        ]
        networks, (trained, result) = [each.network for each, _ in members], members[0]
        trained = trained._replace(network=Network.mean_of(networks))
    else:
        trained, result = learn(table, table, params)
        networks = [learn(rest, rest, params)[0].network for rest in (table.where(~fold) for fold in folds)]
    scores = trained.network.scores(table.x)
    for fold, network in zip(folds, networks, strict=True):
        scores[:, fold] = network.scores(table.x[fold])
    return trained, result, training_set.calibrate(scores, table.y)


def _is_small(training_set: TrainingSet, splits: Iterable[Split], rows: int) -> bool:
    """Whether the table can spare no rows for validation."""
    if not FEW_ROWS <= rows < 4 * FEW_ROWS:
        return rows < FEW_ROWS
    if rows * (1 - max(training_set.class_rows) / training_set.rows) < FEW_UNCOMMON_ROWS:
        return True
    # Copies of a row, and the rows of a group, are held back together, so they count as one.
    draws: set[float] = set()
    for block, trained in training_set.blocks(splits):
        draws.update(validation_draws(block)[trained[: 4 * FEW_ROWS]].tolist())
        if len(draws) >= FEW_ROWS:
            return False
    return True

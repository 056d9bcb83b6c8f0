"""Feature selection (the paper's section 4.1).

Training a classifier for every subset is what makes wrapper methods slow. Here a few small networks, the
surrogates, are trained once on all features, with a penalty that zeroes useless inputs. A subset is then scored by
giving them their validation rows with the other features held at their means.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headframe.core.folds import folds_of
from headframe.core.ranking import entropy
from headframe.mr_tasks.ebat.params import EbatParams
from headframe.mr_tasks.ebat.swarm import SearchResult, maximise
from headframe.mr_tasks.network.encoding import Encoding
from headframe.mr_tasks.network.kernels import Layout
from headframe.mr_tasks.network.network import Network, cross_entropy
from headframe.mr_tasks.network.params import NetworkParams
from headframe.mr_tasks.network.sample import Rows, Sample
from headframe.mr_tasks.network.training import LEAST_PATIENCE, TOLERANCE, Settings, train

SURROGATE_FOLDS = 5
SURROGATE_HIDDEN = 32
SURROGATE_SPARSITY = 0.3
MANY_FEATURES, MANY_ROWS = 100, 30_000
VALIDATION_ROWS = 4000
CHI = 0.995
"""The decay of loudness. It is slow, since only a long step takes a coordinate past 0.5 and so changes the subset."""


class Surrogate(NamedTuple):
    network: Network
    validation: Rows

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """(subsets, classes, validation rows), given which inputs (subsets, inputs) each subset has."""
        swarm = np.tile(self.network.weights, (len(inputs), 1))
        swarm[:, : self.network.inputs * self.network.hidden] *= np.repeat(inputs, self.network.hidden, axis=1)
        return self.network.swarm_scores(swarm, self.validation.x)


def surrogate_inputs(encoding: Encoding, x: np.ndarray) -> np.ndarray:
    """Encoded rows with every input written out, and no ramps, which would multiply the noise to select from.

    Where a long tail leaves the scaled number flat, the sum of the ramps takes its place.
    """
    columns: list[np.ndarray] = []
    plain, positions = iter(x.T), iter(x.T[len(encoding.layout.plain) :])
    for feature in encoding.features:
        if feature.column.kind == "categorical" and feature.value_inputs:
            columns.extend(next(positions) == np.arange(1, feature.value_inputs + 1)[:, None])
        elif feature.value_inputs:
            columns.append(next(plain))
            if feature.ramps:
                position = next(positions)
                if feature.crowding > feature.ramps:
                    columns[-1] = position * np.float32(math.sqrt(12) / feature.ramps)
        if feature.marks_missing:
            columns.append(next(plain))
    return np.array(columns, np.float32).reshape(len(columns), len(x)).T.copy()


def best_surrogates(
    rows: Rows, draws: np.ndarray, classes: int, features: int, rng: np.random.Generator
) -> list[Surrogate]:
    """Among many features the usual penalty can silence those that matter only together, so half of it is tried too."""
    penalties = [SURROGATE_SPARSITY, SURROGATE_SPARSITY / 2] if features > MANY_FEATURES else [SURROGATE_SPARSITY]
    tried = (train_surrogates(rows, draws, classes, rng, penalty) for penalty in penalties)
    return min(tried, key=lambda surrogates: sum(network.loss(*validation) for network, validation in surrogates))


def train_surrogates(
    rows: Rows, draws: np.ndarray, classes: int, rng: np.random.Generator, penalty: float = SURROGATE_SPARSITY
) -> list[Surrogate]:
    """A surrogate for each fold, or for as few as give enough validation rows."""
    rows = Rows(rows.x - rows.x.mean(axis=0), rows.y)
    count = len(rows.y)
    folds = folds_of(draws, max(SURROGATE_FOLDS, count // VALIDATION_ROWS))
    # As with the lasso, the penalty follows the strongest signal that so many inputs show by chance.
    sparsity = penalty * math.sqrt(math.log(rows.x.shape[1] + 1) / count)
    settings = replace(Settings.of(NetworkParams(hidden=SURROGATE_HIDDEN), count, classes), sparsity=sparsity)
    if count >= MANY_ROWS:
        settings = replace(settings, patience=LEAST_PATIENCE, slowdowns=1, tolerance=3 * TOLERANCE)
    surrogates = []
    for fold in folds[: math.ceil(VALIDATION_ROWS * len(folds) / count)]:
        sample, validation = Sample.of(rows.where(~fold)), rows.where(fold)
        start = settings.start(Layout.dense(rows.x.shape[1]), classes, rng)
        surrogates.append(Surrogate(train(start, sample, validation, settings, rng).network, validation))
    return surrogates


def strongest_features(surrogates: list[Surrogate], owners: np.ndarray, features: int, count: int) -> np.ndarray:
    """`count` subsets, from all features down to one, each of those that the surrogates weigh most."""
    strength = sum(np.square(network.layers[0][:-1]).sum(axis=1) * rows.x.var(axis=0) for network, rows in surrogates)
    rank = np.argsort(np.argsort(-np.bincount(owners, strength, features), kind="stable"))
    return rank < np.geomspace(features, 1, count).round()[:, None]


def subsets_of(positions: np.ndarray) -> np.ndarray:
    """A bat holds the features whose coordinates pass one half, and always its highest: no subset is empty."""
    subsets = positions > 0.5
    subsets[np.arange(len(positions)), positions.argmax(axis=1)] = True
    return subsets


def paper_fitness(scores: np.ndarray, truth: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    """Equations 17 to 19: the share of features left out, plus accuracy."""
    return 1 - subsets.mean(axis=1) + (scores.argmax(axis=1) == truth).mean(axis=1)


def likelihood_fitness(scores: np.ndarray, truth: np.ndarray, subsets: np.ndarray, feature_cost: float) -> np.ndarray:
    """The share of the class shares' cross-entropy that is saved, after a charge for each feature.

    Unlike accuracy, it notices a feature that makes right answers surer. The charge, that of the risk inflation
    criterion, falls as rows grow, and rises with the number of features, since more of them help by chance.
    """
    charge = feature_cost * math.log(subsets.shape[1]) / len(truth) * subsets.sum(axis=1)
    return 1 - (cross_entropy(scores, truth) + charge) / (entropy(np.bincount(truth)) or 1)


def select_features(
    surrogates: list[Surrogate], owners: np.ndarray, features: int, params: EbatParams, rng: np.random.Generator
) -> SearchResult:
    """Search the subsets of `features`. `owners` gives each input's feature."""
    truth = np.concatenate([surrogate.validation.y for surrogate in surrogates])
    known: dict[bytes, float] = {}

    def scores_of(subsets: np.ndarray) -> np.ndarray:
        return np.concatenate([surrogate.scores(subsets[:, owners]) for surrogate in surrogates], axis=2)

    # In proportion to what all the features save, so that a table with little to find keeps what there is.
    everything = np.ones((1, features), bool)
    size_charge = params.size_weight * max(likelihood_fitness(scores_of(everything), truth, everything, 0)[0], 0)

    def fitness(positions: np.ndarray) -> np.ndarray:
        subsets = subsets_of(positions)
        if new := {subset.tobytes(): subset for subset in subsets if subset.tobytes() not in known}:
            fresh = np.array(list(new.values()))
            scores = scores_of(fresh)
            if params.fitness == "paper":
                figures = paper_fitness(scores, truth, fresh)
            else:
                figures = likelihood_fitness(scores, truth, fresh, params.feature_cost)
                figures -= size_charge * fresh.mean(axis=1)
            known.update(zip(new, figures, strict=True))
        return np.array([known[subset.tobytes()] for subset in subsets])

    start = rng.random((params.bats, features), np.float32)
    if params.warm_start:
        start[::2] = (start[::2] + strongest_features(surrogates, owners, features, len(start[::2]))) / 2
    return maximise(fitness, start, params.iterations, params.search, rng, CHI)


def fuse(votes: np.ndarray, voters: int, min_votes: float) -> np.ndarray:
    """The features that enough of the splits chose; if there is none, those chosen most."""
    return (votes / max(voters, 1) >= min_votes) | (votes == votes.max())

import math
from itertools import product

import numpy as np
import pytest

from headframe.mr_tasks.ebat import selection
from headframe.mr_tasks.ebat.params import EbatParams
from headframe.mr_tasks.ebat.selection import fuse, likelihood_fitness, paper_fitness, subsets_of, train_surrogates
from headframe.mr_tasks.network.sample import Rows

# One bat with one of four features; three of its four rows are right.
SCORES = np.array([[[0.8, 0.8, 0.2, 0.8], [0.2, 0.2, 0.8, 0.2]]])
TRUTH, SUBSETS = np.array([0, 0, 1, 1]), np.array([[True, False, False, False]])


def product_of_two(columns):
    """Neither of the first two columns says anything alone."""
    x = np.random.default_rng(0).normal(size=(800, columns)).astype(np.float32)
    return Rows(x, (x[:, 0] * x[:, 1] > 0).astype(np.int32))


def test_the_papers_fitness_worked_by_hand():
    assert paper_fitness(SCORES, TRUTH, SUBSETS).tolist() == [(1 - 1 / 4) + 3 / 4]


def test_the_default_fitness_worked_by_hand():
    wanted = 1 - (-3 * math.log(0.8) - math.log(0.2) + 0.5 * math.log(4)) / (4 * math.log(2))
    assert likelihood_fitness(SCORES, TRUTH, SUBSETS, feature_cost=0.5) == pytest.approx([wanted])


def test_no_subset_is_empty():
    assert subsets_of(np.array([[0.6, 0.1, 0.9], [0.2, 0.4, 0.3]])).tolist() == [[1, 0, 1], [0, 1, 0]]


def test_the_whole_swarm_scores_as_each_bat_would_alone():
    surrogate = train_surrogates(product_of_two(3), np.arange(800), 2, np.random.default_rng(0))[0]
    subsets = np.array(list(product([False, True], repeat=3)))
    alone = [surrogate.network.scores(surrogate.validation.x * subset) for subset in subsets]
    np.testing.assert_allclose(surrogate.scores(subsets), alone, atol=1e-6)


@pytest.mark.parametrize("warm_start", [True, False])
def test_features_that_help_only_together_are_found(warm_start):
    params, rng = EbatParams(warm_start=warm_start), np.random.default_rng(0)
    surrogates = train_surrogates(product_of_two(20), np.arange(800), 2, rng)
    result = selection.select_features(surrogates, np.arange(20), 20, params, rng)
    assert np.flatnonzero(subsets_of(result.best[None])[0]).tolist() == [0, 1]


def test_five_products_are_found_among_hundreds_of_columns():
    x, rng = np.random.default_rng(0).normal(size=(3200, 300)).astype(np.float32), np.random.default_rng(0)
    rows = Rows(x, ((x[:, :5] * x[:, 5:10]).sum(axis=1) > 0).astype(np.int32))
    surrogates = selection.best_surrogates(rows, np.arange(3200), 2, 300, rng)
    result = selection.select_features(surrogates, np.arange(300), 300, EbatParams(iterations=10), rng)
    kept = subsets_of(result.best[None])[0]
    assert kept[:10].sum() >= 8 and kept[10:].sum() <= 10


@pytest.mark.parametrize(
    ("votes", "voters", "min_votes", "wanted"),
    [
        ([4, 2, 1], 4, 0.5, [1, 1, 0]),
        ([25, 7, 6], 25, 0.28, [1, 1, 0]),
        ([2, 1, 2], 8, 0.5, [1, 0, 1]),
        ([0, 0, 0], 0, 0.5, [1, 1, 1]),
    ],
)
def test_fusion(votes, voters, min_votes, wanted):
    assert fuse(np.array(votes), voters, min_votes).tolist() == wanted

import pyarrow as pa
import pytest

from examples.quest import quest_baskets
from tests.mr_tasks.apriori.oracle import brute_force


def baskets(seed):
    return pa.concat_arrays(quest_baskets(3_000, length=8, items=500, seed=seed)).to_pylist()


def test_baskets_follow_the_seed_and_have_the_shape_asked_for():
    first = baskets(1)
    assert first == baskets(1) != baskets(2)
    assert len(first) == 3_000
    assert sum(map(len, first)) / 3_000 == pytest.approx(8, rel=0.05)
    assert all(basket == sorted(set(basket)) and basket[-1] < 500 for basket in first)


def test_items_sell_together_far_more_often_than_by_chance():
    counts = brute_force(baskets(1), 10, 2)
    pairs = [(count, *(counts[frozenset([item])] for item in pair)) for pair, count in counts.items() if len(pair) == 2]
    assert sum(both * 3_000 > 5 * first * second for both, first, second in pairs) > 10

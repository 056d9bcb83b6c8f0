import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from headframe.mr_tasks.apriori.mining import STRIDE, TILE_ITEMS, count_itemsets, count_pairs, mine
from tests.mr_tasks.apriori.oracle import ITEMS, basket_lists, brute_force, counts_in, indexed, itemset_of_each_node


def test_no_baskets_hold_no_itemsets():
    assert len(mine(indexed([]), 1, 5, 10)) == 0


@given(basket_lists, st.integers(1, 12), st.integers(1, ITEMS))
def test_mining_equals_brute_force(baskets, threshold, longest):
    assert counts_in(mine(indexed(baskets), threshold, longest, 1000)) == brute_force(baskets, threshold, longest)


def test_baskets_longer_than_a_stride_and_more_than_a_word_of_them():
    rng = np.random.default_rng(0)
    baskets = [rng.permutation(3 * STRIDE)[: rng.integers(1, 3 * STRIDE)].tolist() for _ in range(150)]
    expected = brute_force(baskets, 55, 2)
    assert 100 < len(expected) < 4000
    assert counts_in(mine(indexed(baskets, 3 * STRIDE), 55, 2, 10_000)) == expected


def test_baskets_of_many_tiles_with_one_longer_than_a_tile():
    rng = np.random.default_rng(0)
    baskets = [rng.permutation(9)[: rng.integers(0, 9)].tolist() for _ in range(TILE_ITEMS)]
    baskets[100] += range(9, 2 * TILE_ITEMS)
    kept = [[item for item in basket if item < 7] for basket in baskets]
    assert counts_in(mine(indexed(baskets, 7), 1, 2, 1000)) == brute_force(kept, 1, 2)


@given(basket_lists)
def test_ranks_past_the_last_are_left_out(baskets):
    kept = [[item for item in basket if item < 4] for basket in baskets]
    assert counts_in(mine(indexed(baskets, 4), 1, 9, 1000)) == brute_force(kept, 1)


def test_the_budget_is_exact():
    baskets = indexed([[0, 1, 2, 3]])
    assert len(mine(baskets, 1, 9, 15)) == 15
    assert [mine(baskets, 1, 9, budget) for budget in (7, 14)] == [None, None]


@given(basket_lists, basket_lists)
def test_counting_candidates_from_other_baskets(baskets, others):
    candidates = mine(indexed(others), 1, 9, 1000)
    expected = [sum(itemset <= set(basket) for basket in baskets) for itemset in itemset_of_each_node(candidates)]
    assert count_itemsets(indexed(baskets), candidates).tolist() == expected


@given(basket_lists, st.integers(0, ITEMS))
def test_pairs_fill_a_triangle_in_any_two_pieces(baskets, cut):
    counts = brute_force(baskets, 1, 2)
    pieces = [count_pairs(indexed(baskets), low, high) for low, high in ((0, cut), (cut, ITEMS))]
    assert np.concatenate(pieces).tolist() == [counts.get(frozenset({a, b}), 0) for a in range(ITEMS) for b in range(a)]

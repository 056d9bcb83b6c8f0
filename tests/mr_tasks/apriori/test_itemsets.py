from itertools import combinations, compress

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from headframe.mr_tasks.apriori.itemsets import ap_gen
from headframe.mr_tasks.apriori.mining import mine
from tests.mr_tasks.apriori.oracle import ITEMS, basket_lists, brute_force, indexed, itemset_of_each_node


def tree_of(baskets, threshold=1, longest=ITEMS):
    return mine(indexed(baskets), threshold, longest, 1000)


@given(basket_lists, basket_lists)
def test_the_sum_of_two_trees_is_the_tree_of_all_their_baskets(first, second):
    merged, whole = tree_of(first) + tree_of(second), tree_of(first + second)
    for name in ("length", "item", "count"):
        np.testing.assert_array_equal(getattr(merged, name), getattr(whole, name))


@given(basket_lists, st.integers(1, 5), st.integers(2, 5))
def test_ap_gen_gives_the_itemsets_whose_subsets_are_all_frequent(baskets, threshold, k):
    frequent = brute_force(baskets, threshold, k - 1)
    expected = {
        frozenset(items)
        for items in combinations(range(ITEMS), k)
        if all(frozenset(part) in frequent for part in combinations(items, k - 1))
    }
    candidates = ap_gen(tree_of(baskets, threshold, k - 1), k)
    assert set(map(frozenset, candidates.members(k).tolist())) == expected


@given(basket_lists, st.integers(1, 5))
def test_closed_and_maximal_follow_their_definitions(baskets, threshold):
    tree, counts = tree_of(baskets, threshold), brute_force(baskets, threshold)
    itemsets = itemset_of_each_node(tree)[1:]
    closed = {a for a in counts if not any(a < b and counts[a] == counts[b] for b in counts)}
    maximal = {a for a in counts if not any(a < b for b in counts)}
    assert set(compress(itemsets, tree.closed()[1:])) == closed
    assert set(compress(itemsets, tree.maximal()[1:])) == maximal

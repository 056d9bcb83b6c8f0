import math
from fractions import Fraction

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from headframe.mr_tasks.apriori.mining import mine
from headframe.mr_tasks.apriori.rules import derive_rules
from tests.mr_tasks.apriori.oracle import basket_lists, brute_force, indexed, itemset_of_each_node, subsets


def textbook_rules(baskets, threshold):
    support = {itemset: Fraction(count, len(baskets)) for itemset, count in brute_force(baskets, threshold, 4).items()}
    for whole in support:
        for right in subsets(whole, len(whole) - 1):
            confidence = support[whole] / support[whole - right]
            lift = confidence / support[right]
            leverage = support[whole] - support[whole - right] * support[right]
            conviction = (1 - support[right]) / (1 - confidence) if confidence < 1 else math.inf
            yield (whole - right, right), (confidence, lift, leverage, conviction)


floors = st.tuples(*map(st.sampled_from, [("0", "0.6", "0.7", "1"), ("0", "1.2"), ("-1", "0", "0.05"), ("0", "1.5")]))


@given(basket_lists, st.integers(1, 4), floors, st.integers(0, 3))
def test_rules_equal_the_textbook_formulas_in_exact_arithmetic(baskets, threshold, floors, max_consequent):
    expected = {
        sides: list(map(float, measures))
        for sides, measures in textbook_rules(baskets, threshold)
        if len(sides[1]) <= max_consequent
        and all(value >= Fraction(floor) for value, floor in zip(measures, floors, strict=True))
    }
    tree = mine(indexed(baskets), threshold, 4, 1000)
    itemsets = itemset_of_each_node(tree)
    rules = derive_rules(tree, np.array(floors, float), max_consequent, 10_000)
    sides = [(itemsets[left], itemsets[right]) for _, left, right in rules.nodes]
    assert len(sides) == len(expected)
    assert dict(zip(sides, rules.measures.tolist(), strict=True)) == expected


@given(basket_lists, st.integers(1, 4), st.sampled_from(["0", "0.6"]))
@example([[0, 1, 2, 3]] * 3 + [[0, 1], [0, 2], [1, 2], [0, 1, 2]] + [[0, 3]] * 9, 1, "0.7").via("two items shorter")
def test_pruning_keeps_the_rules_that_are_more_confident_than_every_shorter_one(baskets, threshold, floor):
    confidence = {sides: measures[0] for sides, measures in textbook_rules(baskets, threshold)}
    expected = {
        (left, right)
        for (left, right), own in confidence.items()
        if own >= Fraction(floor) and all(own > confidence[part, right] for part in subsets(left, len(left) - 1))
    }
    tree = mine(indexed(baskets), threshold, 4, 1000)
    itemsets = itemset_of_each_node(tree)
    rules = derive_rules(tree, np.array([floor, 0, -1, 0], float), 3, 10_000, prune=True)
    assert {(itemsets[left], itemsets[right]) for _, left, right in rules.nodes} == expected


def test_the_budget_is_exact():
    tree = mine(indexed([[0, 1, 2]]), 1, 3, 10)
    assert len(derive_rules(tree, np.zeros(4), 3, 12).nodes) == 12
    assert derive_rules(tree, np.zeros(4), 3, 11) is None

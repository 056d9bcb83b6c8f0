import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from headframe.core.lists import NOTHING, Lists
from headframe.mr_tasks.apriori.firing import index_rules, recommend

sides = st.sets(st.integers(0, 6), min_size=1, max_size=3).map(sorted)


def lists(rows):
    return Lists(np.cumsum([0, *map(len, rows)]), np.array([item for row in rows for item in row], np.int32))


@given(st.lists(st.tuples(sides, sides), max_size=40), st.lists(st.lists(st.integers(NOTHING, 6))), st.integers(1, 4))
@example([([item], [item + 1]) for item in range(40)], [[7], [40], [3, 30]], 2).via("children found by bisection")
def test_recommendations_equal_a_scan_of_every_rule(rules, baskets, most):
    index = index_rules(lists([r[0] for r in rules]), lists([r[1] for r in rules]), np.full(len(rules), 0.5), 41)
    found = recommend(index, lists(baskets), most)
    offered = held = 0
    for basket, items, behind in zip(baskets, found.items.tolist(), found.rules.tolist(), strict=True):
        best, offers = {}, set()
        for number, (antecedent, consequent) in enumerate(rules):
            for item in consequent if set(antecedent) <= set(basket) else []:
                offers.add((*antecedent, item))
                if item not in basket:
                    best.setdefault(item, number)
        assert list(zip(items, behind, strict=True)) == [*best.items(), *[(NOTHING, NOTHING)] * most][:most]
        offered += len(offers)
        held += sum(offer[-1] in basket for offer in offers)
    assert (found.offered, found.held, found.promised) == (offered, held, pytest.approx(offered / 2))

"""Finding the rules that fire on a basket, without looking at those that do not."""

from typing import NamedTuple

import numpy as np

from headframe.core.lists import NOTHING, Lists
from headframe.infra.kernel import kernel


class RuleIndex(NamedTuple):
    """A prefix tree of antecedents, level by level. A node offers items, each by the best rule that gives it."""

    items: int
    offer_confidence: np.ndarray
    first_child: np.ndarray
    node_item: np.ndarray
    first_offer: np.ndarray
    offer_item: np.ndarray
    offer_rule: np.ndarray


class Recommendations(NamedTuple):
    items: np.ndarray
    """A basket a row: the items that it lacks, best first, padded with `NOTHING`."""
    rules: np.ndarray
    """The rule behind each."""
    offered: int
    """Offers by all the antecedents that the baskets hold."""
    held: int
    """Those whose item was in the basket."""
    promised: float
    """How many should have been, going by the rules' confidence."""


def index_rules(antecedents: Lists, consequents: Lists, confidence: np.ndarray, items: int) -> RuleIndex:
    """Index rules that are listed best first, each with its items in ascending order."""
    lengths = np.diff(antecedents.offsets)
    node = np.zeros(len(lengths), np.int64)
    edges = [np.array([-1])]
    for depth in range(lengths.max(initial=0)):
        longer = np.flatnonzero(lengths > depth)
        steps = node[longer] * items + antecedents.codes[antecedents.offsets[longer] + depth]
        level, child = np.unique(steps, return_inverse=True)
        node[longer] = sum(map(len, edges)) + child
        edges.append(level)
    parent, node_item = np.divmod(np.concatenate(edges), max(items, 1))

    rule = np.repeat(np.arange(len(node)), np.diff(consequents.offsets))
    offers, best = np.unique(node[rule] * items + consequents.codes, return_index=True)
    offerer, offer_item = np.divmod(offers, max(items, 1))
    nodes = np.arange(len(parent) + 1)
    first_child, first_offer = np.searchsorted(parent, nodes), np.searchsorted(offerer, nodes)
    # Unsigned, since numba tests every signed index for wrapping around.
    arrays = (each.astype(np.uint32) for each in (first_child, node_item, first_offer, offer_item, rule[best]))
    return RuleIndex(items, confidence[rule[best]], *arrays)


def recommend(index: RuleIndex, baskets: Lists, most: int) -> Recommendations:
    """A basket's items may come in any order. `NOTHING` stands for one that no rule knows."""
    ranked = np.full((len(baskets.offsets) - 1, most), NOTHING)
    totals = _recommend(index, baskets.offsets.astype(np.int64), baskets.codes.astype(np.int32), ranked)
    rules, items = np.divmod(ranked, max(index.items, 1))
    return Recommendations(np.where(ranked == NOTHING, NOTHING, items), rules, *totals)


@kernel()
def _recommend(index: RuleIndex, offsets: np.ndarray, codes: np.ndarray, ranked: np.ndarray) -> tuple[int, int, float]:
    """Fill each row of `ranked` with its lowest values of rule x items + item."""
    held_by, offered_to = np.full(index.items, -1), np.full(index.items, -1)
    basket, lacking, best = np.empty(index.items, np.int64), np.empty(index.items, np.int64), np.empty_like(held_by)
    pending = np.empty(len(index.node_item), np.uint32)
    offered, held, promised = 0, 0, 0.0
    for row in range(len(ranked)):
        size = lacks = 0
        for item in codes[offsets[row] : offsets[row + 1]]:
            if item != NOTHING and held_by[item] != row:
                held_by[item], basket[size] = row, item
                size += 1
        pending[0], waiting = 0, 1
        while waiting:
            waiting -= 1
            node = pending[waiting]
            for offer in range(index.first_offer[node], index.first_offer[node + 1]):
                item = index.offer_item[offer]
                offered += 1
                promised += index.offer_confidence[offer]
                if held_by[item] == row:
                    held += 1
                elif offered_to[item] == row:
                    best[item] = min(best[item], index.offer_rule[offer])
                else:
                    offered_to[item], best[item], lacking[lacks] = row, index.offer_rule[offer], item
                    lacks += 1
            low, high = index.first_child[node], index.first_child[node + 1]
            if high - low <= 16 * size:
                for child in range(low, high):
                    pending[waiting] = child
                    waiting += held_by[index.node_item[child]] == row
            else:
                for item in basket[:size]:
                    child = low + np.searchsorted(index.node_item[low:high], item)
                    pending[waiting] = child
                    waiting += child < high and index.node_item[child] == item
        for item in lacking[:lacks]:
            _insert(ranked[row], best[item] * index.items + item)
    return offered, held, promised


@kernel(inline="always")
def _insert(lowest: np.ndarray, value: int) -> None:
    for place in range(len(lowest)):
        if lowest[place] == NOTHING:
            lowest[place] = value
            return
        if value < lowest[place]:
            lowest[place], value = value, lowest[place]

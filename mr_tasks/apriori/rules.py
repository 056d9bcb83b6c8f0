"""Association rules: each frequent itemset cut in two, antecedent => consequent."""

from typing import NamedTuple

import numpy as np

from headframe.infra.kernel import kernel
from headframe.mr_tasks.apriori.itemsets import Itemsets

MEASURES = ("confidence", "lift", "leverage", "conviction")
MAX_TRIED = 10**8
"""Confident rules to look through before giving up, since the other filters cannot prune the search."""


class Rules(NamedTuple):
    nodes: np.ndarray
    """A rule a row: the nodes of its whole itemset, its antecedent and its consequent."""
    measures: np.ndarray
    """A rule a row, in the order of `MEASURES`."""

    @classmethod
    def empty(cls, rules: int) -> "Rules":
        return cls(np.empty((rules, 3), np.int32), np.empty((rules, len(MEASURES))))

    def take(self, rows: np.ndarray | slice) -> "Rules":
        return Rules(self.nodes[rows], self.measures[rows])


def derive_rules(
    frequent: Itemsets, floors: np.ndarray, max_consequent: int, budget: int, prune: bool = False
) -> Rules | None:
    """The rules whose `MEASURES` all reach their `floors`, or None as soon as there are over `budget`."""
    rules = Rules.empty(budget)
    found = _derive(*frequent.subsets(), frequent.count, floors, max_consequent, prune, *rules)
    return rules.take(slice(found)) if found >= 0 else None


@kernel()
def _measures(both: float, left: float, right: float, baskets: float) -> tuple[float, float, float, float]:
    """Each is one division of whole numbers, so a rule exactly at a floor such as 0.7 is never rounded below it."""
    confidence = both / left
    lift = both * baskets / (left * right)
    leverage = (both * baskets - left * right) / (baskets * baskets)
    conviction = left * (baskets - right) / (baskets * (left - both)) if left > both else np.inf
    return confidence, lift, leverage, conviction


@kernel()
def _has_shorter(
    start: np.ndarray,
    without: np.ndarray,
    count: np.ndarray,
    whole: int,
    left: int,
    consequent: int,
    most_dropped: int,
    path: np.ndarray,
) -> bool:
    """Whether the rule is as confident without some of its antecedent. `consequent` has a bit for each position.

    A row of `path` is a shorter rule's itemset and antecedent, and in each the position to drop items below.
    """
    size = start[left + 1] - start[left]
    deepest, depth = min(most_dropped, size - 1), 0
    path[0, 0], path[0, 1], path[0, 2], path[0, 3] = whole, left, start[whole + 1] - start[whole], size
    while depth >= 0:
        if path[depth, 3] == 0 or depth == deepest:
            depth -= 1
            continue
        in_whole, in_left = path[depth, 2] - 1, path[depth, 3] - 1
        while consequent >> in_whole & 1:
            in_whole -= 1
        both, antecedent = without[start[path[depth, 0]] + in_whole], without[start[path[depth, 1]] + in_left]
        if count[both] * count[left] >= count[whole] * count[antecedent]:
            return True
        path[depth, 2], path[depth, 3] = in_whole, in_left
        depth += 1
        path[depth, 0], path[depth, 1], path[depth, 2], path[depth, 3] = both, antecedent, in_whole, in_left
    return False


@kernel()
def _derive(
    start: np.ndarray,
    without: np.ndarray,
    count: np.ndarray,
    floors: np.ndarray,
    max_consequent: int,
    prune: bool,
    nodes: np.ndarray,
    measures: np.ndarray,
) -> int:
    """Move items to the consequent one at a time. Confidence only falls, so a failed rule ends its branch."""
    found = tried = 0
    antecedent, moved, position = np.empty(64, np.int64), np.zeros(64, np.int64), np.empty(64, np.int64)
    path = np.empty((64, 4), np.int64)
    for whole in range(1, len(count)):
        length = start[whole + 1] - start[whole]
        deepest = min(length - 1, max_consequent)
        depth, antecedent[0], position[0] = 0, whole, length
        while depth >= 0:
            # Positions descend, so that taking an item out shifts none that is still to come.
            position[depth] -= 1
            if position[depth] < 0 or depth == deepest:
                depth -= 1
                continue
            left = without[start[antecedent[depth]] + position[depth]]
            if count[whole] / count[left] < floors[0]:
                continue
            depth += 1
            antecedent[depth], position[depth] = left, position[depth - 1]
            moved[depth] = moved[depth - 1] | 1 << position[depth]
            right = whole
            for stays in range(length - 1, -1, -1):
                if not moved[depth] >> stays & 1:
                    right = without[start[right] + stays]
            values = _measures(float(count[whole]), float(count[left]), float(count[right]), float(count[0]))
            wanted = values[1] >= floors[1] and values[2] >= floors[2] and values[3] >= floors[3]
            if wanted and prune:
                # Most redundant rules are shown up by dropping one item, so that is tried before every subset.
                wanted = not (
                    _has_shorter(start, without, count, whole, left, moved[depth], 1, path)
                    or _has_shorter(start, without, count, whole, left, moved[depth], length, path)
                )
            tried += 1
            if (wanted and found == len(nodes)) or tried > max(MAX_TRIED, len(nodes)):
                return -1
            if wanted:
                nodes[found, 0], nodes[found, 1], nodes[found, 2] = whole, left, right
                for column in range(len(values)):
                    measures[found, column] = values[column]
                found += 1
    return found

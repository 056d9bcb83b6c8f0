"""Kernels over a trie of antecedents, a level per column.

A row matches at most two labels of each column, so walking down the trie visits only the rules that fire.
The trie is one int32 array. A node is its lowest label, its number of slots, then a slot per label from
that one up, holding the child's offset (in the last level, the rule's index) or `NONE`. The root is at 0.
"""

from typing import Any

import numpy as np

from headframe.infra.kernel import kernel

NONE = -1
RULE = np.dtype([("weight", np.float64), ("certainty", np.float32), ("consequent", np.uint32)])
NEAREST_STEPS = 5_000
"""Bounds the search for a nearest rule, which in a wide table could otherwise visit them all."""


def build(antecedents: np.ndarray) -> np.ndarray:
    """The trie of (rules, columns) distinct antecedents; there must be at least one."""
    if not antecedents.shape[1]:
        return np.zeros(0, np.int32)
    return _build(np.ascontiguousarray(antecedents), np.lexsort(antecedents.T[::-1]))


@kernel()
def _build(antecedents: np.ndarray, order: np.ndarray) -> np.ndarray:
    trie, used = np.empty(1024, np.int32), 0
    pending = [(0, len(order), 0, NONE)]
    while pending:
        start, end, column, parent_slot = pending.pop()
        lowest: Any = np.int64(antecedents[order[start], column])
        slots = antecedents[order[end - 1], column] - lowest + 1
        while used + 2 + slots > len(trie):
            trie = np.concatenate((trie, trie))
        if parent_slot != NONE:
            trie[parent_slot] = used
        trie[used], trie[used + 1] = lowest, slots
        trie[used + 2 : used + 2 + slots] = NONE
        while start < end:
            label, stop = antecedents[order[start], column], start
            while stop < end and antecedents[order[stop], column] == label:
                stop += 1
            slot = used + 2 + label - lowest
            if column + 1 == antecedents.shape[1]:
                trie[slot] = order[start]
            else:
                pending.append((start, stop, column + 1, slot))
            start = stop
        used += 2 + slots
    return trie[:used].copy()


@kernel(inline="always")
def _fire(
    trie: np.ndarray, positions: np.ndarray, row: int, nodes: np.ndarray, degrees: np.ndarray
) -> tuple[np.uint64, np.uint64, np.uint64]:
    """Find the rules that a row fires and its matching degrees, the products of its memberships.

    Levels alternate between the halves of `nodes` and `degrees`; returns the range that holds the answer,
    and the nodes visited.
    Indices are unsigned and appends unconditional, which keeps branches out of the inner loops.
    """
    one, two = np.uint64(1), np.uint64(2)
    half = np.uint64(len(nodes) // 2)
    start, end, steps = np.uint64(0), one, one
    nodes[0], degrees[0] = 0, 1.0
    for column in range(positions.shape[0]):
        label = np.int64(positions[column, row])
        upper = positions[column, row] - label
        begin = tail = half - start
        for index in range(start, end):
            node, degree = np.uint64(nodes[index]), degrees[index]
            slot, slots = np.uint64(label - trie[node]), np.uint64(trie[node + one])
            child = trie[node + two + slot] if slot < slots else NONE
            nodes[tail], degrees[tail] = child, degree * (1.0 - upper)
            tail += np.uint64(child != NONE)
            if upper > 0.0:
                child = trie[node + two + slot + one] if slot + one < slots else NONE
                nodes[tail], degrees[tail] = child, degree * upper
                tail += np.uint64(child != NONE)
        start, end, steps = begin, tail, steps + tail - begin
        if start == end:
            break
    return start, end, steps


@kernel()
def mean_steps(trie: np.ndarray, positions: np.ndarray, rules: int) -> float:
    """The nodes that a row visits, which is what weighing and classifying it cost."""
    nodes, degrees = np.empty(2 * rules + 2, np.int32), np.empty(2 * rules + 2)
    total = 0.0
    for row in range(positions.shape[1]):
        total += _fire(trie, positions, row, nodes, degrees)[2]
    return total / positions.shape[1]


@kernel()
def add_degrees(trie: np.ndarray, positions: np.ndarray, classes: np.ndarray, sums: np.ndarray) -> None:
    """Add each row's matching degrees to `sums[rule, class]`.

    Each sum is a pair, value and rounding error (Knuth's two-sum), so that it comes to the same float
    whatever the order of the rows.
    """
    nodes, degrees = np.empty(2 * len(sums) + 2, np.int32), np.empty(2 * len(sums) + 2)
    for row in range(positions.shape[1]):
        start, end, _ = _fire(trie, positions, row, nodes, degrees)
        actual = np.uint64(classes[row])
        for index in range(start, end):
            rule = np.uint64(nodes[index])
            before, degree = sums[rule, actual, 0], degrees[index]
            after = before + degree
            added = after - before
            sums[rule, actual, 0] = after
            sums[rule, actual, 1] += (before - (after - added)) + (degree - added)


@kernel()
def winners(
    trie: np.ndarray,
    positions: np.ndarray,
    rules: np.ndarray,
    additive: bool,
    priors: np.ndarray,
    cited: np.ndarray,
    sizes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Equation 3: each row's rule of greatest degree x weight, that product, whether it won outright, and strengths.

    If `additive`, only the rules of the class whose products have the greatest sum compete. The strengths (classes,
    rows) are the `priors`, moved towards each fired rule's class by its certainty times its share of the degrees.
    `rules` are records of `RULE`, so that firing one reads a single cache line. Each row of `cited` and `sizes` is
    filled with its strongest rules and their products.
    """
    rows = positions.shape[1]
    winner, score, outright = np.full(rows, NONE, np.int64), np.zeros(rows), np.zeros(rows, np.bool_)
    nodes, degrees = np.empty(2 * len(rules) + 2, np.int32), np.empty(2 * len(rules) + 2)
    strengths, moved, votes = np.empty((len(priors), rows), np.float32), np.zeros(len(priors)), np.zeros(len(priors))
    for row in range(rows):
        start, end, _ = _fire(trie, positions, row, nodes, degrees)
        total = top = 0.0
        for index in range(start, end):
            rule, degree = rules[np.uint64(nodes[index])], degrees[index]
            total += degree
            moved[rule.consequent] += degree * rule.certainty
            degrees[index] = product = degree * rule.weight
            top = max(top, product)
            if additive:
                votes[rule.consequent] += product
            place = cited.shape[1]
            while place and np.float32(product) > sizes[row, place - 1]:
                place -= 1
                if place + 1 < cited.shape[1]:
                    cited[row, place + 1], sizes[row, place + 1] = cited[row, place], sizes[row, place]
                cited[row, place], sizes[row, place] = nodes[index], product
        if additive:
            most, top = votes.max(), 0.0
            for index in range(start, end):
                degrees[index] *= votes[rules[np.uint64(nodes[index])].consequent] == most
                top = max(top, degrees[index])
        best, tied = NONE, False
        for index in range(start, end):
            if degrees[index] == top and top > 0:
                tied |= best != NONE and rules[nodes[index]].consequent != rules[best].consequent
                best = nodes[index] if best == NONE else min(best, nodes[index])
        winner[row], score[row], outright[row] = best, top, best != NONE and not tied
        share = 1 / max(total, 1e-305)
        left = 1 - moved.sum() * share
        for label in range(len(priors)):
            strengths[label, row] = moved[label] * share + priors[label] * left
            moved[label] = votes[label] = 0.0
    return winner, score, outright, strengths


@kernel()
def nearest(trie: np.ndarray, positions: np.ndarray, ordered_labels: np.ndarray) -> tuple[np.ndarray, int]:
    """Each row's nearest rule, by depth-first branch and bound; the earlier rule in a tie. And the steps of all rows.

    Distance adds up over columns: the gap in positions among a column's `ordered_labels`, and otherwise
    (categories, missing values) 1 for a mismatch.
    """
    columns, rows = positions.shape
    found, total = np.zeros(rows, np.int64), 0
    # The stack holds no node twice, so the trie's size bounds it. Only the part in use takes memory.
    distances, nodes, depths = (
        np.empty(len(trie) + 1),
        np.empty(len(trie) + 1, np.int32),
        np.empty(len(trie) + 1, np.int32),
    )
    for row in range(rows):
        best, steps, top = np.inf, 0, 1
        distances[0], nodes[0], depths[0] = 0.0, 0, 0
        while top and (steps < NEAREST_STEPS or best == np.inf):
            top -= 1
            distance, node, column = distances[top], nodes[top], depths[top]
            if distance > best:
                continue
            if column == columns:
                if distance < best or node < found[row]:
                    best, found[row] = distance, node
                continue
            position, first = positions[column, row], top
            for slot in range(trie[node + 1]):
                child, label = trie[node + 2 + slot], trie[node] + slot
                gap = abs(position - label)
                if max(position, label) >= ordered_labels[column]:
                    gap = min(gap, 1.0)
                if child != NONE and distance + gap <= best:
                    # The nearest child stays on top, so that a good bound comes early.
                    place = top - (top > first and distances[top - 1] < distance + gap)
                    distances[top], nodes[top], depths[top] = distances[place], nodes[place], column + 1
                    distances[place], nodes[place] = distance + gap, child
                    top, steps = top + 1, steps + 1
        total += steps
    return found, total


@kernel()
def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row of a matrix first occurs, and which of those every row equals. By hashing."""
    count, width = rows.shape
    mask = 1
    while mask < 2 * count:
        mask = 2 * mask + 1
    table = np.full(mask + 1, NONE, np.int32)
    firsts, groups, found = np.empty(count, np.int64), np.empty(count, np.int64), 0
    for row in range(count):
        code = np.uint64(0)
        for column in range(width):
            code = (code + rows[row, column]) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(code >> np.uint64(33)) & mask
        while table[slot] != NONE:
            other, column = firsts[table[slot]], 0
            while column < width and rows[other, column] == rows[row, column]:
                column += 1
            if column == width:
                break
            slot = (slot + 1) & mask
        if table[slot] == NONE:
            table[slot], firsts[found] = found, row
            found += 1
        groups[row] = table[slot]
    return firsts[:found], groups

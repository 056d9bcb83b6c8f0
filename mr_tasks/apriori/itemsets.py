"""A family of itemsets with their counts, as a prefix tree in three arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from headframe.infra.kernel import kernel

ABSENT = -1


@dataclass(frozen=True)
class Itemsets:
    """A node per itemset, in depth-first order. Node 0 is the empty set, which every basket holds.

    Items are ranks, 0 the commonest. A node adds to its parent an item commoner than all of the parent's, and
    siblings ascend. Every task shares the ranks, so equal families are equal arrays, and two merge in one pass.
    """

    length: np.ndarray
    """int8: the size of the itemset, which is the depth of its node."""
    item: np.ndarray
    """int32: the item that the node adds."""
    count: np.ndarray
    """int64: the baskets that hold the itemset."""

    @classmethod
    def singles(cls, items: int) -> Self:
        """C1: each item alone, not yet counted."""
        item = np.arange(-1, items, dtype=np.int32)
        return cls((item >= 0).astype(np.int8), item, np.zeros(len(item), np.int64))

    def __len__(self) -> int:
        """The empty set is left out."""
        return len(self.item) - 1

    def __add__(self, other: Self) -> Self:
        """The union, with counts summed."""
        return type(self)(*_merge(self.length, self.item, self.count, other.length, other.item, other.count))

    @cached_property
    def parent(self) -> np.ndarray:
        return _parents(self.length)

    def with_counts(self, count: np.ndarray) -> Self:
        return replace(self, count=count)

    def select(self, keep: np.ndarray) -> Self:
        """The empty set and the nodes under a mask, which keeps the parent of each node that it keeps."""
        keep = keep | (self.length == 0)
        return type(self)(self.length[keep], self.item[keep], self.count[keep])

    def frequent(self, threshold: int) -> Self:
        return self.select(self.count >= threshold)

    def level(self, length: int) -> np.ndarray:
        """The nodes of the itemsets of one length."""
        return np.flatnonzero(self.length == length)

    def members(self, length: int) -> np.ndarray:
        """The items of `level(length)`, an itemset a row."""
        nodes = self.level(length)
        items = np.empty((len(nodes), length), np.int32)
        for position in reversed(range(length)):
            items[:, position], nodes = self.item[nodes], self.parent[nodes]
        return items

    def leading_to(self, length: int) -> np.ndarray:
        """A mask of the itemsets of one length, and of their ancestors."""
        mask = (self.length == length) | (self.length == 0)
        for _ in range(length):
            mask[self.parent[mask]] = True
        return mask

    def rarest(self) -> np.ndarray:
        """Each node's rarest item: the branch of the tree that it is on."""
        return self.item[np.maximum.accumulate(np.where(self.length == 1, np.arange(len(self.item)), 0))]

    def grow(self, parents: np.ndarray, items: np.ndarray, counts: np.ndarray | int = 0) -> Self:
        """Give leaves children, listed by parent and then by item."""
        return type(self)(
            np.insert(self.length, parents + 1, self.length[parents] + 1),
            np.insert(self.item, parents + 1, items),
            np.insert(self.count, parents + 1, counts),
        )

    def subsets(self) -> tuple[np.ndarray, np.ndarray]:
        """`(start, without)`: `without[start[n] + j]` is node n less its item at position j, or `ABSENT`."""
        start = np.concatenate([[0], np.cumsum(self.length, dtype=np.int64)])
        children = np.argsort(self.parent[1:], kind="stable").astype(np.int32) + 1
        first_child = np.concatenate([[0], np.cumsum(np.bincount(self.parent[1:], minlength=len(self.item)))])
        return start, _subsets(self.parent, self.item, start, first_child, children, self.item[children])

    def closed(self) -> np.ndarray:
        """A mask of the itemsets that have no superset of the same count."""
        _, without = self.subsets()
        return self._all_but(without[self.count[without] == np.repeat(self.count, self.length)])

    def maximal(self) -> np.ndarray:
        """A mask of the itemsets that have no superset."""
        return self._all_but(self.subsets()[1])

    def _all_but(self, nodes: np.ndarray) -> np.ndarray:
        return np.bincount(nodes, minlength=len(self.item)) == 0


def join_size(frequent: Itemsets, k: int) -> int:
    """How many itemsets `ap_gen` would join, known before any is built."""
    return int(_earlier_siblings(frequent, frequent.level(k - 1)).sum())


def ap_gen(frequent: Itemsets, k: int) -> Itemsets:
    """Add Ck to a tree that ends at L(k-1): join siblings, then prune those with an infrequent subset."""
    nodes = frequent.level(k - 1)
    earlier = _earlier_siblings(frequent, nodes)
    parents = np.repeat(nodes, earlier)
    # Sibling leaves lie side by side, so a node's earlier siblings are the nodes just before it.
    siblings = parents + np.arange(len(parents)) - np.repeat(np.cumsum(earlier), earlier)
    joined = frequent.grow(parents, frequent.item[siblings])
    start, without = joined.subsets()
    return joined.select(np.concatenate([[True], np.minimum.reduceat(without, start[1:-1]) != ABSENT]))


def _earlier_siblings(tree: Itemsets, level: np.ndarray) -> np.ndarray:
    return level - tree.parent[level] - 1


@kernel()
def _parents(length: np.ndarray) -> np.ndarray:
    parent = np.zeros(len(length), np.int32)
    path = np.zeros(128, np.int32)
    for node in range(1, len(length)):
        parent[node] = path[length[node] - 1]
        path[length[node]] = node
    return parent


@kernel()
def _merge(
    length_a: np.ndarray,
    item_a: np.ndarray,
    count_a: np.ndarray,
    length_b: np.ndarray,
    item_b: np.ndarray,
    count_b: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both next nodes hang from the path to the last one written: the deeper goes first, then the lower item."""
    room = len(item_a) + len(item_b)
    length, item, count = np.empty(room, np.int8), np.empty(room, np.int32), np.zeros(room, np.int64)
    a = b = size = 0
    while a < len(item_a) or b < len(item_b):
        key_a = item_a[a] - (np.int64(length_a[a]) << 32) if a < len(item_a) else 1
        key_b = item_b[b] - (np.int64(length_b[b]) << 32) if b < len(item_b) else 1
        if key_a <= key_b:
            length[size], item[size], count[size] = length_a[a], item_a[a], count_a[a]
            a += 1
        if key_b <= key_a:
            length[size], item[size], count[size] = length_b[b], item_b[b], count[size] + count_b[b]
            b += 1
        size += 1
    return length[:size], item[:size], count[:size]


@kernel()
def _subsets(
    parent: np.ndarray,
    item: np.ndarray,
    start: np.ndarray,
    first_child: np.ndarray,
    children: np.ndarray,
    child_item: np.ndarray,
) -> np.ndarray:
    """A node less its last item is its parent. Less any other, it is a child of its parent less that one."""
    without = np.full(start[-1], ABSENT, np.int32)
    for node in range(1, len(item)):
        last = start[node + 1] - start[node] - 1
        without[start[node] + last] = parent[node]
        for position in range(last):
            subset = without[start[parent[node]] + position]
            if subset != ABSENT:
                low, high = first_child[subset], first_child[subset + 1]
                found = low + np.searchsorted(child_item[low:high], item[node])
                if found < high and child_item[found] == item[node]:
                    without[start[node] + position] = children[found]
    return without

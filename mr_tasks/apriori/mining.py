"""Mining and counting the baskets of one split, in memory.

Both take one item at a time and look only at the baskets that hold it, cut down to their commoner items.
That projection is small enough to stay in cache, where each partner item becomes a bitset over its baskets,
and the count of an itemset is the number of bits left after ANDing its items.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core.cgutils import raw_memcpy
from numba.extending import intrinsic

from headframe.infra.kernel import kernel
from headframe.mr_tasks.apriori.itemsets import Itemsets

STRIDE = 32
"""Baskets are copied this many items at a time, overshooting: a fixed size leaves no branch to mispredict."""
TILE_ITEMS = 1 << 15
"""Baskets are sorted about this many items at a time, which stay in the second-level cache."""


class Baskets(NamedTuple):
    """Baskets by row and by item."""

    size: int
    items: np.ndarray
    """uint32: basket after basket, each in ascending order."""
    first: np.ndarray
    """The rows of `prefixes` from `first[i]` to `first[i + 1]` are those of item i."""
    prefixes: np.ndarray
    """uint32 (start, stop) in `items`: a basket from its beginning up to and including the item."""


def index_baskets(offsets: np.ndarray, ranks: np.ndarray, items: int) -> Baskets:
    """Index baskets given as a list array of ranks without repeats. Ranks of `items` or more are left out."""
    return Baskets(len(offsets) - 1, *_transpose(offsets, ranks, items))


def mine(baskets: Baskets, threshold: int, longest: int, budget: int) -> Itemsets | None:
    """Every itemset in `threshold` baskets or more, or None as soon as there are over `budget`."""
    # Pages that the kernel never reaches cost nothing.
    length, item, count = (np.empty(budget + 1, kind) for kind in (np.int8, np.int32, np.int64))
    length[0], item[0], count[0] = 0, -1, baskets.size
    size = _eclat(baskets, threshold, longest, length, item, count)
    return Itemsets(length[:size], item[:size], count[:size]) if size else None


def count_itemsets(baskets: Baskets, candidates: Itemsets) -> np.ndarray:
    """How many baskets hold each candidate."""
    return _count(baskets, candidates.length, candidates.item, int(candidates.length.max()))


@kernel()
def count_pairs(baskets: Baskets, low: int, high: int) -> np.ndarray:
    """Rows `low` to `high` of the triangle that counts each item with every commoner one, end to end."""
    triangle = np.zeros((high * (high - 1) - low * (low - 1)) // 2 + 1, np.int32)
    projection = np.empty(len(baskets.items), np.uint32)
    for root in range(low, high):
        row = triangle[(root * (root - 1) - low * (low - 1)) // 2 :]
        for partner in projection[: _project(baskets, root, projection)]:
            row[partner] += 1
        row[root] = 0
    return triangle[:-1]


@intrinsic
def _popcount(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def _copy_stride(_: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    """`target[at : at + STRIDE] = source[start : start + STRIDE]`, in a few vector moves."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to, of = (
            builder.gep(context.make_array(kind)(context, builder, array).data, [index])
            for kind, array, index in ((target, *arguments[:2]), (source, *arguments[2:]))
        )
        raw_memcpy(builder, to, of, context.get_constant(types.intp, STRIDE), 4)

    return types.void(target, types.intp, source, types.intp), generate


@kernel()
def _transpose(offsets: np.ndarray, ranks: np.ndarray, items: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List each item's baskets, then refill the baskets item by item, which sorts them without a comparison."""
    first = _starts(ranks[offsets[0] : offsets[-1]], items)
    ordered, prefixes = np.empty(first[items] + STRIDE, np.uint32), np.empty((first[items], 2), np.uint32)
    free, low, total = first.copy(), 0, 0
    while low < len(offsets) - 1:
        # A tile takes a step for each item that exists, so it must hold several times as many.
        high = min(np.searchsorted(offsets, offsets[low] + max(TILE_ITEMS, 4 * items)), len(offsets) - 1)
        places = _starts(ranks[offsets[low] : offsets[high]], items)
        holders = np.empty(offsets[high] - offsets[low], np.uint32)
        spans = np.empty((high - low, 2), np.uint32)
        for basket in range(high - low):
            spans[basket, 0] = spans[basket, 1] = total
            for rank in ranks[offsets[low + basket] : offsets[low + basket + 1]]:
                place = places[np.uint64(min(rank, items))]
                holders[np.uint64(place)] = basket
                places[np.uint64(min(rank, items))] = place + 1
                total += rank < items
        for rank in range(items):
            row = np.uint64(free[rank])
            for holder in holders[places[rank - 1] if rank else 0 : places[rank]]:
                stop = spans[holder, 1]
                ordered[stop] = rank
                prefixes[row, 0] = spans[holder, 0]
                prefixes[row, 1] = spans[holder, 1] = stop + 1
                row += np.uint64(1)
            free[rank] = row
        low = high
    return ordered, first, prefixes


@kernel()
def _starts(ranks: np.ndarray, items: int) -> np.ndarray:
    """Where each rank would start if they were sorted. Those left out go to the end: cheaper than a branch."""
    starts = np.zeros(items + 1, np.int64)
    for rank in ranks:
        starts[np.uint64(min(rank, items))] += 1
    end = 0
    for rank in range(items + 1):
        starts[rank], end = end, end + starts[rank]
    return starts


@kernel()
def _project(baskets: Baskets, root: int | np.int64, projection: np.ndarray) -> np.int64:
    """Lay the root's prefixes end to end, so that the root itself marks where each basket ends."""
    size = np.int64(0)
    prefixes, items = baskets.prefixes[baskets.first[root] : baskets.first[root + 1]], baskets.items
    for place in range(len(prefixes)):
        start, length = np.int64(prefixes[place, 0]), np.int64(prefixes[place, 1] - prefixes[place, 0])
        _copy_stride(projection, size, items, start)
        for done in range(STRIDE, length, STRIDE):
            _copy_stride(projection, size + done, items, start + done)
        size += length
    return size


@kernel()
def _fill_bitsets(projection: np.ndarray, root: int | np.int64, row_of: np.ndarray, bits: np.ndarray) -> None:
    """Set each item's baskets in its row of `bits`. Items of no interest share row 0."""
    basket = np.uint64(0)
    for item in projection:
        bits[row_of[item], basket >> np.uint64(6)] |= np.uint64(1) << (basket & np.uint64(63))
        basket += np.uint64(item == root)


@kernel(inline="always")
def _intersect(bits: np.ndarray, first: int, second: int, target: int) -> int:
    a, b, out = np.uint64(first), np.uint64(second), np.uint64(target)
    count = 0
    for word in range(bits.shape[1]):
        both = bits[a, word] & bits[b, word]
        bits[out, word] = both
        count += _popcount(both)
    return count


@kernel()
def _eclat(
    baskets: Baskets, threshold: int, longest: int, length: np.ndarray, item: np.ndarray, count: np.ndarray
) -> int:
    """Fill the tree's arrays and return its size, or 0 if they are too short."""
    items = len(baskets.first) - 1
    projection = np.empty(len(baskets.items), np.uint32)
    together, row_of = np.zeros(items, np.int32), np.zeros(items, np.uint32)
    partners = np.empty((items, 3), np.int64)
    size = 1
    for root in range(items):
        holders = baskets.first[root + 1] - baskets.first[root]
        if holders < threshold:
            continue
        if size == len(item):
            return 0
        length[size], item[size], count[size] = 1, root, holders
        size += 1
        if longest == 1:
            continue
        projected = projection[: _project(baskets, root, projection)]
        for partner in projected:
            together[partner] += 1
        found = 0
        for partner in range(root):
            if together[partner] >= threshold:
                partners[found, 0], partners[found, 1], partners[found, 2] = partner, together[partner], found + 1
                row_of[partner] = found + 1
                found += 1
        together[: root + 1] = 0
        depth = min(found, longest - 1)
        bits = np.empty((1 + found * depth, (holders + 63) // 64), np.uint64)
        if depth > 1:
            bits[: 1 + found] = 0
            _fill_bitsets(projected, root, row_of, bits)
        size = _extend(partners[:found], bits, threshold, depth, length, item, count, size)
        if not size:
            return 0
        for index in range(found):
            row_of[partners[index, 0]] = 0
    return size


@kernel()
def _extend(
    partners: np.ndarray,
    bits: np.ndarray,
    threshold: int,
    depth: int,
    length: np.ndarray,
    item: np.ndarray,
    count: np.ndarray,
    size: int,
) -> int:
    """Write the subtree of the last node, depth first: a node's children are its earlier siblings, ANDed with it.

    `partners` holds its children as (item, count, row of `bits`). An item in all of its parent's baskets
    changes no bitset, and so needs no AND. Dense data is mostly such items.
    """
    width = len(partners)
    siblings = np.empty((depth + 1, width, 3), np.int64)
    total, turn, parent_count = (
        np.zeros(depth + 1, np.int64),
        np.zeros(depth + 1, np.int64),
        np.empty(depth + 1, np.int64),
    )
    for index in range(width):
        for field in range(3):
            siblings[0, index, field] = partners[index, field]
    level, total[0], parent_count[0] = 0, width, count[size - 1]
    while level >= 0:
        index = turn[level]
        if index == total[level]:
            level -= 1
            continue
        if size == len(item):
            return 0
        turn[level] += 1
        own_count, own_row = siblings[level, index, 1], siblings[level, index, 2]
        length[size], item[size], count[size] = level + 2, siblings[level, index, 0], own_count
        size += 1
        if index == 0 or level + 1 == depth:
            continue
        found = 0
        for earlier in range(index):
            both, row = siblings[level, earlier, 1], siblings[level, earlier, 2]
            if both == parent_count[level]:
                both, row = own_count, own_row
            elif own_count != parent_count[level]:
                target = 1 + (level + 1) * width + found
                both, row = _intersect(bits, row, own_row, target), target
            siblings[level + 1, found, 0] = siblings[level, earlier, 0]
            siblings[level + 1, found, 1], siblings[level + 1, found, 2] = both, row
            found += both >= threshold
        level += 1
        total[level], turn[level], parent_count[level] = found, 0, own_count
    return size


@kernel()
def _count(baskets: Baskets, length: np.ndarray, item: np.ndarray, longest: int) -> np.ndarray:
    count = np.zeros(len(item), np.int64)
    count[0] = baskets.size
    projection = np.empty(len(baskets.items), np.uint32)
    row_of, path = np.zeros(len(baskets.first), np.uint32), np.zeros(longest + 1, np.int64)
    stop = 1
    while stop < len(item):
        branch, root, rows = stop, np.int64(item[stop]), 1
        count[branch] = baskets.first[root + 1] - baskets.first[root]
        stop += 1
        while stop < len(item) and length[stop] > 1:
            if not row_of[item[stop]]:
                row_of[item[stop]] = rows + 1
                rows += 1
            stop += 1
        if rows == 1:
            continue
        row_of[root] = path[1] = 1
        bits = np.zeros((1 + rows + longest, (count[branch] + 63) // 64), np.uint64)
        _fill_bitsets(projection[: _project(baskets, root, projection)], root, row_of, bits)
        for node in range(branch + 1, stop):
            path[length[node]] = rows + length[node]
            count[node] = _intersect(bits, path[length[node] - 1], row_of[item[node]], path[length[node]])
        for node in range(branch, stop):
            row_of[item[node]] = 0
    return count

"""The partitions of a column among which `select` chooses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from headframe.core.arrays import numbers
from headframe.core.dataset import Column
from headframe.core.profiles import Profile
from headframe.mr_tasks.chi.partitions import CategorySets, FuzzySets, Partition, even_partition, triangles

LABEL_COUNTS = (2, 3, 5, 7, 10, 15)
FOLDED_COUNTS = (2, 3)
TAIL = 0.015
"""The share of rows at each end that are wholly extreme."""
MAX_BINS = 128
SLOPE = 0.25
"""The share of a label's rows that its slope to a neighbour takes."""


def propose(
    column: Column, profile: Profile, values: pa.Array, classes: np.ndarray, labels: int | None
) -> list[Partition]:
    """Distinct partitions for a column, given its sampled values and their classes."""
    counts = (labels,) if labels else LABEL_COUNTS
    if column.kind == "categorical":
        return list({str(sets.groups): sets for sets in _groupings(column, profile, values, classes)}.values())
    shapes = _shapes(column, profile, values, classes, counts)
    return list({(sets.cores.tobytes(), sets.folded): sets for sets in shapes}.values())


def _shapes(
    column: Column, profile: Profile, values: pa.Array, classes: np.ndarray, counts: Sequence[int]
) -> Iterator[FuzzySets]:
    """Triangles spaced evenly, triangles at quantiles, and trapezoids that meet where the classes change."""
    present = ~np.isnan(numbers(values))
    known = numbers(values)[present]
    ascending = np.sort(known)
    distinct = np.unique(ascending)
    for count in counts:
        if len(distinct) <= count:
            yield triangles(column, np.append(distinct, [profile.low, profile.high]))
            break
        even = even_partition(column, profile, count)
        assert isinstance(even, FuzzySets)
        yield even
        yield triangles(column, _at(ascending, (np.arange(count) + 0.5) / count))
    if len(distinct) <= 2:
        return
    yield from _folds(column, ascending, counts)

    # Rare values at either end can be a class of their own, so bins divide the distinct values as well as the rows.
    shares = np.linspace(0, 1, MAX_BINS // 2)
    tops = np.union1d(_at(ascending, shares), _at(distinct, shares))
    cuts = _best_cuts(_histogram(np.searchsorted(tops, known), classes[present], len(tops)), max(counts) - 1)
    for count in counts:
        bounds = np.searchsorted(ascending, tops[sorted(cuts[: count - 1])], side="right")
        segments = list(pairwise([0, *bounds, len(ascending)]))
        slopes = [int(SLOPE * min(b - a, d - c)) for (a, b), (c, d) in pairwise(segments)]
        cores = [
            ascending[[start + before, end - 1 - after]]
            for (start, end), before, after in zip(segments, [0, *slopes], [*slopes, 0], strict=True)
        ]
        yield FuzzySets(column, np.array(cores))


def _folds(column: Column, ascending: np.ndarray, counts: Sequence[int]) -> Iterator[FuzzySets]:
    """Even triangles from the median out to each tail."""
    low, middle, high = _at(ascending, np.array([TAIL, 0.5, 1 - TAIL])) / 2
    for count in set(counts) & set(FOLDED_COUNTS):
        peaks = 2 * np.append(np.linspace(low, middle, count), np.linspace(middle, high, count))
        if len((sets := triangles(column, peaks)).cores) == 2 * count - 1:
            yield replace(sets, folded=True)


def _groupings(column: Column, profile: Profile, values: pa.Array, classes: np.ndarray) -> Iterator[CategorySets]:
    """Categories with like class shares under one label, and a label for each."""
    categories = list(profile.categories)
    present = values.is_valid().to_numpy(zero_copy_only=False)
    if present.any():
        histogram = _histogram(values.indices.drop_null().to_numpy(), classes[present], len(categories))
        rows, overall = histogram.sum(axis=1, keepdims=True), histogram.sum(axis=0) / histogram.sum()
        # Line categories up along the direction in which their class shares, shrunk towards the overall, differ most.
        shares = (histogram + 2 * overall) / (rows + 2) - overall
        direction = np.linalg.svd(shares * np.sqrt(rows), full_matrices=False)[2][0]
        order = np.argsort(
            np.round(shares @ direction * np.sign(direction[np.abs(direction) > 1e-6][0]), 9), stable=True
        )
        cuts = _best_cuts(histogram[order], max(LABEL_COUNTS) - 1)
        for count in LABEL_COUNTS:
            if count < len(categories):
                groups = np.split(order, [cut + 1 for cut in sorted(cuts[: count - 1])])
                yield CategorySets(column, [[categories[code] for code in sorted(group)] for group in groups])
    yield CategorySets(column, [[category] for category in categories])


def _at(ascending: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return ascending[np.round(shares * (len(ascending) - 1)).astype(np.int64)]


def _histogram(bins: np.ndarray, classes: np.ndarray, size: int) -> np.ndarray:
    width = int(classes.max()) + 1
    return np.bincount(bins.astype(np.int64) * width + classes, minlength=size * width).reshape(size, width)


def _best_cuts(histogram: np.ndarray, most: int) -> list[int]:
    """Bins after which to cut, each the one that then lowers the classes' entropy most."""
    below = np.vstack([np.zeros(histogram.shape[1]), histogram.cumsum(axis=0)])
    cuts: list[int] = []
    bounds = np.array([0, len(histogram)])
    places = np.arange(1, len(histogram))
    while len(cuts) < most and len(places):
        segment = np.searchsorted(bounds, places)
        start, end = below[bounds[segment - 1]], below[bounds[segment]]
        gains = _entropy(end - start) - _entropy(below[places] - start) - _entropy(end - below[places])
        # The best of n places gains up to about ln(n) by chance. Such a cut would flatter the trials on these rows.
        if gains.max() < np.log(len(histogram)):
            break
        place = int(places[np.round(gains, 6).argmax()])
        cuts.append(place - 1)
        bounds = np.union1d(bounds, [place])
    return cuts


def _entropy(counts: np.ndarray) -> np.ndarray:
    """In nats, summed over the rows counted."""
    total = counts.sum(axis=1)
    return total * np.log(np.maximum(total, 1)) - (counts * np.log(np.maximum(counts, 1))).sum(axis=1)

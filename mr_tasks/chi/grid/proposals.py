"""The partitions of a column among which `select` chooses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from headframe.core.arrays import numbers
from headframe.core.dataset import Column
from headframe.core.profiles import Profile
from headframe.mr_tasks.chi.cuts import best_cuts, class_histogram, quantiles
from headframe.mr_tasks.chi.grid.partitions import CategorySets, FuzzySets, Partition, even_partition, triangles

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
        yield triangles(column, quantiles(ascending, (np.arange(count) + 0.5) / count))
    if len(distinct) <= 2:
        return
    yield from _folds(column, ascending, counts)

    # Rare values at either end can be a class of their own, so bins divide the distinct values as well as the rows.
    shares = np.linspace(0, 1, MAX_BINS // 2)
    tops = np.union1d(quantiles(ascending, shares), quantiles(distinct, shares))
    cuts = best_cuts(class_histogram(np.searchsorted(tops, known), classes[present], len(tops)), max(counts) - 1)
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
    low, middle, high = quantiles(ascending, np.array([TAIL, 0.5, 1 - TAIL])) / 2
    for count in set(counts) & set(FOLDED_COUNTS):
        peaks = 2 * np.append(np.linspace(low, middle, count), np.linspace(middle, high, count))
        if len((sets := triangles(column, peaks)).cores) == 2 * count - 1:
            yield replace(sets, folded=True)


def _groupings(column: Column, profile: Profile, values: pa.Array, classes: np.ndarray) -> Iterator[CategorySets]:
    """Categories with like class shares under one label, and a label for each."""
    categories = list(profile.categories)
    present = values.is_valid().to_numpy(zero_copy_only=False)
    if present.any():
        histogram = class_histogram(values.indices.drop_null().to_numpy(), classes[present], len(categories))
        rows, overall = histogram.sum(axis=1, keepdims=True), histogram.sum(axis=0) / histogram.sum()
        # Line categories up along the direction in which their class shares, shrunk towards the overall, differ most.
        shares = (histogram + 2 * overall) / (rows + 2) - overall
        direction = np.linalg.svd(shares * np.sqrt(rows), full_matrices=False)[2][0]
        order = np.argsort(
            np.round(shares @ direction * np.sign(direction[np.abs(direction) > 1e-6][0]), 9), kind="stable"
        )
        cuts = best_cuts(histogram[order], max(LABEL_COUNTS) - 1)
        for count in LABEL_COUNTS:
            if count < len(categories):
                groups = np.split(order, [cut + 1 for cut in sorted(cuts[: count - 1])])
                yield CategorySets(column, [[categories[code] for code in sorted(group)] for group in groups])
    yield CategorySets(column, [[category] for category in categories])

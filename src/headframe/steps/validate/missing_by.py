"""Which columns tell where another one is missing, as `region` does if only one region reports a `rating`.

Scoring uses this to tell one segment of the data from a column that arrived empty.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from headframe.core.arrays import codes, numbers

KEPT_COLUMNS = 3
SIGNIFICANT = 8
"""In standard deviations of chi-squared. It is high because every pair of columns is tested."""
MAX_STEPS = 20_000_000
"""Of missing cells times columns. The sample of a wider table is thinned."""


def missing_by(sample: pa.Table, features: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """By feature, the columns that its missing share most depends on, each with that share for each of its `counts`."""
    if not (names := [row["column"] for row in features if row["missing"]]):
        return {}
    steps = sum(sample[name].null_count for name in names) * len(features)
    sample = sample.take(np.arange(0, len(sample), math.ceil((steps + 1) / MAX_STEPS)))
    owners, rows = np.nonzero([sample[name].is_null().to_numpy() for name in names])
    found = defaultdict(list)
    for feature in features:
        if 1 < (width := len(feature.get("counts") or ())) < len(sample):
            # Bin 0, of rows that lack this column too, is left out, or two empty columns would excuse each other.
            bins = _bins(sample[feature["column"]].combine_chunks(), feature) + 1
            missing = np.bincount(owners * (width + 1) + bins[rows], minlength=len(names) * (width + 1))
            sizes = np.bincount(bins, minlength=width + 1)[1:]
            for owner, excess, shares in _dependent(missing.reshape(len(names), -1)[:, 1:], sizes):
                found[names[owner]].append((excess, feature["column"], shares))
    return {
        name: [{"column": column, "shares": shares.tolist()} for _, column, shares in sorted(each)[-KEPT_COLUMNS:]]
        for name, each in found.items()
    }


def _bins(values: pa.Array, feature: dict[str, Any]) -> np.ndarray:
    """Each value's place in the feature's `counts`, or -1."""
    if feature["kind"] != "numeric":
        return codes(values, pa.array(feature["categories"], pa.string())).clip(min=-1)
    return np.where(np.isnan(found := numbers(values)), -1, np.searchsorted(feature["edges"], found))


def _dependent(missing: np.ndarray, sizes: np.ndarray) -> Iterator[tuple[int, float, np.ndarray]]:
    """The rows of `missing` (column x bin) that differ by bin: how far chi-squared exceeds chance, and their shares."""
    freedom = int(np.count_nonzero(sizes)) - 1
    with np.errstate(all="ignore"):
        overall = missing.sum(axis=1, keepdims=True) / sizes.sum()
        shares = np.where(sizes, missing / sizes, overall)
        excess = (shares - overall) ** 2 @ sizes / (overall * (1 - overall)).ravel() - freedom
    for owner in np.flatnonzero(excess > SIGNIFICANT * math.sqrt(2 * max(freedom, 1))).tolist():
        yield owner, excess[owner], shares[owner]

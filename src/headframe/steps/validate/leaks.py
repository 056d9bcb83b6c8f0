"""Finding a column that alone gives the target away. No model learns from the answer."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from headframe.core.arrays import numbers
from headframe.core.dataset import Column
from headframe.core.splits import DRAW

MIN_EVIDENCE = 20
"""How many disagreements chance must lead us to expect, or rows a correlation must have, before we give a score."""


def leak_scores(sample: pa.Table, features: Sequence[Column], target: Column) -> dict[str, float]:
    """For each feature that can be judged, how much of the target it explains alone, from 0 to 1."""
    # Shuffled, or else the rows of a file sorted by class would agree with their neighbours.
    order = np.random.default_rng(0).permutation(sample.num_rows)
    if DRAW in sample.column_names:
        # One row of each entity, and no copies: those would agree in any column.
        order = order[np.sort(np.unique(sample[DRAW].to_numpy()[order], return_index=True)[1])]

    def values(column: Column) -> np.ndarray:
        array = sample.column(column.name).combine_chunks()
        return numbers(array if column.kind == "numeric" else array.indices).astype(np.float64)[order]

    truth = values(target)
    if target.kind == "categorical":
        scores = {column.name: class_leak(values(column), truth, column.kind == "numeric") for column in features}
    elif len(features) > 1:
        scores = {column.name: number_leak(values(column), truth, column.kind == "numeric") for column in features}
    else:
        # A curve's only predictor is meant to explain its response.
        scores = {}
    return {name: score for name, score in scores.items() if score is not None}


def class_leak(values: np.ndarray, classes: np.ndarray, ordered: bool) -> float | None:
    """Sort the rows by the column, and see how much less often than by chance neighbours differ in class.

    Each row is thus predicted from another, so a column of many rare values does not score highly.
    """
    values = np.where(np.isnan(values), np.inf, values)
    order = np.argsort(values)
    values, classes = values[order], classes[order]
    differs, tied = classes[1:] != classes[:-1], values[1:] == values[:-1]
    shares = np.bincount(classes.astype(np.intp)) / len(classes)
    if 2 * np.count_nonzero(tied) > len(tied):
        pairs, misses = int(np.count_nonzero(tied)), np.count_nonzero(differs & tied)
    elif ordered:
        # Even a perfect column has a border between each class and the next.
        pairs, misses = len(tied), np.count_nonzero(differs) - (np.count_nonzero(shares) - 1)
    else:
        return None
    by_chance = pairs * (1 - shares @ shares)
    return float(np.clip(1 - misses / by_chance, 0, 1)) if by_chance >= MIN_EVIDENCE else None


def number_leak(values: np.ndarray, target: np.ndarray, ordered: bool) -> float | None:
    """R^2: of a straight line for a numeric column, and of each category's mean, adjusted, for a categorical one."""
    known = ~np.isnan(values)
    values, target = values[known], target[known]
    if len(values) < MIN_EVIDENCE or values.min() == values.max() or target.min() == target.max():
        return None
    with np.errstate(all="ignore"):
        if ordered:
            return float(np.nan_to_num(np.corrcoef(values, target)[0, 1] ** 2))
        _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
        if (spare := len(values) - len(sizes)) < MIN_EVIDENCE:
            return None
        errors = target - (np.bincount(groups, target) / sizes)[groups]
        return float(np.nan_to_num(max(1 - errors @ errors / spare / target.var(ddof=1), 0)))

"""Finding a column that alone gives the target away. Nothing is learned from the answer: it is only reported."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from headframe.core.arrays import numbers
from headframe.core.dataset import Column

MIN_EVIDENCE = 20
"""How many disagreements chance must lead us to expect, or rows a correlation must have, before we give a score."""
COPY = 0.9999
"""The R^2 from which a column is a rescaled copy of a numeric target. Less is what a good predictor has."""


def leak_scores(sample: pa.Table, features: Sequence[Column], target: Column) -> dict[str, float]:
    """For each feature that can be judged, how much of the target it explains alone, from 0 to 1."""
    # Shuffled, or else the rows of a file sorted by class would agree with their neighbours.
    order = np.random.default_rng(0).permutation(sample.num_rows)

    def values(column: Column) -> np.ndarray:
        array = sample.column(column.name).combine_chunks()
        return numbers(array if column.kind == "numeric" else array.indices).astype(np.float64)[order]

    truth = values(target)
    if target.kind == "categorical":
        scores = {column.name: class_leak(values(column), truth, column.kind == "numeric") for column in features}
    elif len(features) > 1:
        scores = {column.name: copy_of(values(column), truth) for column in features if column.kind == "numeric"}
    else:
        # That a curve's one predictor explains its response is the very hope.
        scores = {}
    return {name: score for name, score in scores.items() if score is not None}


def class_leak(values: np.ndarray, classes: np.ndarray, ordered: bool) -> float | None:
    """Sort the rows by the column, and see how much less often than by chance neighbours differ in class.

    Each row is so predicted from another, and a column of many rare values earns nothing by its variety.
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


def copy_of(values: np.ndarray, target: np.ndarray) -> float | None:
    """R^2 if the column is as good as a copy of the target."""
    known = ~np.isnan(values)
    if np.count_nonzero(known) < MIN_EVIDENCE:
        return None
    with np.errstate(all="ignore"):
        explained = float(np.corrcoef(values[known], target[known])[0, 1] ** 2)
    return explained if explained >= COPY else None

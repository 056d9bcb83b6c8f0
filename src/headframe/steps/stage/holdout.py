"""Which rows are tested.

A row's side of the holdout follows from the seed and its feature values, so it keeps that side however the data
grows or is reordered, and a champion is never judged on rows that it trained on.
"""

import numpy as np
import pyarrow as pa

from headframe.core.hashing import GOLDEN, hash_rows
from headframe.core.splits import NEVER_TESTED
from headframe.ingest.conform import loose
from headframe.ingest.files import natural_order

BLOCK_ROWS = 1 << 16
"""Equal rows are told apart within blocks of this many, which stay in the processor's cache."""


def holdout_folds(features: pa.Table, share: float, seed: int) -> np.ndarray:
    """Fold 0 for about `share` of the rows, and `NEVER_TESTED` for the others."""
    # In the order of their names, so that moving a column moves no row.
    names = sorted(features.column_names, key=lambda name: natural_order(loose(name)))
    folds = np.full(len(features), NEVER_TESTED, np.int8)
    for start in range(0, len(features), BLOCK_ROWS):
        hashes = hash_rows(features.slice(start, BLOCK_ROWS).select(names).columns, seed)
        # Otherwise a table with few distinct rows would hold out all of a kind, or none.
        hashes += _earlier_equals(hashes) * GOLDEN
        folds[start : start + BLOCK_ROWS] += hashes < np.uint64(share * 2**64)
    return folds


def stratified_folds(classes: np.ndarray, folds: int, random: np.random.Generator) -> np.ndarray:
    """Deal each class round the folds in random order, taking up where the last class left off."""
    shuffled = random.permutation(len(classes))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    dealt = np.empty(len(classes), np.int8)
    dealt[by_class] = (np.arange(len(classes)) + random.integers(folds)) % folds
    return dealt


def _earlier_equals(hashes: np.ndarray) -> np.ndarray:
    """For each hash, how many before it are the same."""
    places = np.arange(len(hashes), dtype=np.uint64)
    low = np.uint64(BLOCK_ROWS - 1)
    # With the place in the low bits, a plain sort is stable, and several times as fast as argsort.
    ordered = np.sort(hashes & ~low | places)
    repeats = (ordered[1:] ^ ordered[:-1]) <= low
    counts = np.zeros(len(hashes), np.uint64)
    if repeats.any():
        run_starts = np.maximum.accumulate(np.where(np.append(False, repeats), 0, places))
        counts[ordered & low] = places - run_starts
    return counts

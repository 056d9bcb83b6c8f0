"""Which rows are tested.

A row's side of the holdout follows from the seed and its feature values, so it keeps that side however the data
grows or is reordered, and a champion is never judged on rows that it trained on.
"""

import hashlib

import numpy as np
import pyarrow as pa

from headframe.mr_tasks.splits import NEVER_TESTED
from headframe.reading.conform import loose
from headframe.reading.files import natural_order

BLOCK_ROWS = 1 << 16
"""Equal rows are told apart within blocks of this many, which stay in the processor's cache."""

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""2^64 over the golden ratio: its multiples spread as evenly over the uint64s as any number's."""


def holdout_folds(features: pa.Table, share: float, seed: int) -> np.ndarray:
    """Fold 0 for about `share` of the rows, and `NEVER_TESTED` for the others."""
    # In the order of their names, so that moving a column moves no row.
    names = sorted(features.column_names, key=lambda name: natural_order(loose(name)))
    salts = _mix(np.arange(1, len(names) + 2, dtype=np.uint64) * _GOLDEN + np.uint64(seed)) | np.uint64(1)
    known: dict[str, int] = {}
    folds = np.full(len(features), NEVER_TESTED, np.int8)
    for start in range(0, len(features), BLOCK_ROWS):
        block = features.slice(start, BLOCK_ROWS)
        hashes = np.full(len(block), salts[-1])
        for name, salt in zip(names, salts, strict=False):
            position = 0
            for values in block[name].chunks:
                keys = _keys(values, known)
                keys *= salt
                hashes[position : position + len(keys)] += keys
                position += len(keys)
        hashes = _mix(hashes)
        # Otherwise a table with few distinct rows would hold out all of a kind, or none.
        hashes += _earlier_equals(hashes) * _GOLDEN
        folds[start : start + BLOCK_ROWS] += hashes < np.uint64(share * 2**64)
    return folds


def stratified_folds(classes: np.ndarray, folds: int, random: np.random.Generator) -> np.ndarray:
    """Deal each class round the folds in random order, taking up where the last class left off."""
    shuffled = random.permutation(len(classes))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    dealt = np.empty(len(classes), np.int8)
    dealt[by_class] = (np.arange(len(classes)) + random.integers(folds)) % folds
    return dealt


def _keys(values: pa.Array, known: dict[str, int]) -> np.ndarray:
    """A fresh uint64 array, equal where the values are."""
    if pa.types.is_list(values.type):
        offsets = values.offsets.to_numpy()
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(_keys(values.flatten(), known))])
        return np.diff(sums[offsets - offsets[0]])
    if pa.types.is_dictionary(values.type):
        words = values.dictionary.to_pylist()
        known |= {word: _digest(word) for word in words if word not in known}
        return np.array([*map(known.get, words), 0], np.uint64)[values.indices.fill_null(-1).to_numpy()]
    bits = values.to_numpy(zero_copy_only=False).view(np.uint64)
    # Round numbers differ in their high bits only, which a multiplication would push out.
    keys = bits >> np.uint64(32)
    keys ^= bits
    return keys


def _digest(word: str) -> int:
    return int.from_bytes(hashlib.blake2b(word.encode(), digest_size=8).digest())


def _mix(hashes: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64, in place."""
    for shift, multiplier in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(multiplier)
    hashes ^= hashes >> np.uint64(31)
    return hashes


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

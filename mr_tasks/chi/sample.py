"""The sample of training rows on which `select` works.

A hash of its values and its validation draw decides whether a row is in, however the rows are split.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from headframe.core.arrays import codes, numbers
from headframe.core.dataset import Column
from headframe.core.hashing import hash_rows
from headframe.core.profiles import Profiles
from headframe.core.splits import validation_draws

MAX_ROWS = 120_000
MAX_VALUES = 6_000_000
MIN_DISTINCT = 2_000
"""Kept whatever the share: a few rows repeated a million times might otherwise all be left out."""


@dataclass(frozen=True)
class Sample:
    hashes: np.ndarray
    """Of the distinct rows, ascending."""
    copies: np.ndarray
    values: np.ndarray
    """(columns + 1, distinct rows): numbers, or the codes of categories; then the validation draws."""

    def thinned(self, share: float) -> Self:
        """Merge equal rows, and keep those whose hashes are in the lowest `share`."""
        hashes, firsts, groups = np.unique(self.hashes, return_index=True, return_inverse=True)
        kept = max(MIN_DISTINCT, int(np.count_nonzero(hashes <= share * 2.0**64)))
        copies = np.bincount(groups, self.copies).astype(np.int64)
        return type(self)(hashes[:kept], copies[:kept], self.values[:, firsts[:kept]])

    def rows(self, columns: list[Column], profiles: Profiles, seed: int) -> tuple[pa.RecordBatch, np.ndarray]:
        """Shuffled rows in their staged types, and their draws. Repeats are scaled down to keep within `size`."""
        scale = min(1.0, size(len(columns)) / self.copies.sum())
        repeated = np.repeat(np.arange(len(self.copies)), np.ceil(self.copies * scale).astype(np.int64))
        order = np.random.default_rng(seed).permutation(repeated)
        arrays = {}
        for column, values in zip(columns, self.values[:-1].take(order, axis=1), strict=True):
            if column.kind == "numeric":
                arrays[column.name] = pa.array(values)
            else:
                categories = pa.array(profiles[column.name].categories, pa.string())
                arrays[column.name] = pa.DictionaryArray.from_arrays(values.astype(np.int32), categories, values < 0)
        return pa.record_batch(arrays), self.values[-1, order]


def size(columns: int) -> int:
    return min(MAX_ROWS, MAX_VALUES // columns)


def draw(rows: pa.RecordBatch, columns: list[Column], profiles: Profiles, seed: int, share: float) -> Sample:
    values = np.empty((len(columns) + 1, rows.num_rows))
    for index, column in enumerate(columns):
        staged = rows.column(column.name)
        if column.kind == "numeric":
            values[index] = numbers(staged)
        else:
            values[index] = codes(staged, pa.array(profiles[column.name].categories, pa.string()))
    values[-1] = validation_draws(rows)
    return Sample(hash_rows([*map(pa.array, values)], seed), np.ones(len(rows), np.int64), values).thinned(share)


def pool(samples: Iterable[Sample], share: float) -> Sample:
    remaining = iter(samples)
    total = next(remaining)
    for sample in remaining:
        total = Sample(
            np.concatenate([total.hashes, sample.hashes]),
            np.concatenate([total.copies, sample.copies]),
            np.concatenate([total.values, sample.values], axis=1),
        ).thinned(share)
    return total

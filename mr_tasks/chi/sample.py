"""The samples of training rows on which `search` and `select` work.

A hash of its values and its validation draw decides whether a row is in, however the rows are split.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from headframe.core.arrays import codes, numbers
from headframe.core.dataset import Column, Fit
from headframe.core.hashing import hash_rows
from headframe.core.profiles import Profiles
from headframe.core.splits import DRAW, Split, validation_draws

MAX_VALUES = 6_000_000
MIN_DISTINCT = 2_000
"""Kept whatever the share: a few rows repeated a million times might otherwise all be left out."""


class Sample(NamedTuple):
    hashes: np.ndarray
    copies: np.ndarray
    values: np.ndarray
    """(columns + 1, distinct rows): numbers, or the codes of categories; then the validation draws."""


@dataclass(frozen=True)
class Sampling:
    fit: Fit
    columns: list[Column]
    """The target is last."""
    categories: dict[str, pa.Array]
    shares: np.ndarray
    """Of each class's rows, among those that are read."""
    size: int
    seed: int

    @classmethod
    def of(cls, fit: Fit, columns: list[Column], profiles: Profiles, shares: np.ndarray, size: int, seed: int) -> Self:
        named = (column.name for column in columns if column.kind != "numeric")
        categories = {name: pa.array(profiles[name].categories, pa.string()) for name in named}
        return cls(fit, columns, categories, shares, size, seed)

    def draw(self, split: Split) -> Sample:
        return self.pool(map(self._draw, split.batches([*(column.name for column in self.columns), DRAW])))

    def pool(self, samples: Iterable[Sample]) -> Sample:
        held: list[Sample] = []
        for sample in samples:
            held.append(sample)
            if sum(len(each.hashes) for each in held[1:]) > self.size:
                held = [self._merged(held)]
        return self._merged(held)

    def rows(self, sample: Sample) -> tuple[pa.RecordBatch, np.ndarray]:
        """Shuffled rows in their staged types, and their draws. Repeats are scaled down to keep within `size`."""
        scale = min(1.0, self.size / sample.copies.sum())
        repeated = np.repeat(np.arange(len(sample.copies)), np.ceil(sample.copies * scale).astype(np.int64))
        *columns, draws = sample.values.take(np.random.default_rng(self.seed).permutation(repeated), axis=1)
        arrays = {
            column.name: pa.array(values)
            if column.kind == "numeric"
            else pa.DictionaryArray.from_arrays(values.astype(np.int32), self.categories[column.name], values < 0)
            for column, values in zip(self.columns, columns, strict=True)
        }
        return pa.record_batch(arrays), draws

    def _draw(self, batch: pa.RecordBatch) -> Sample:
        trained, target = np.flatnonzero(self.fit.mask(batch)), self.columns[-1].name
        hashes = hash_rows(batch.select([*(column.name for column in self.columns), DRAW]).columns, self.seed)[trained]
        classes = codes(batch.column(target), self.categories[target])[trained]
        kept, copies = self._thinned(hashes, np.ones(len(hashes)), classes)
        rows = batch.take(trained[kept])
        values = [
            numbers(rows.column(name))
            if name not in self.categories
            else codes(rows.column(name), self.categories[name])
            for name in (column.name for column in self.columns)
        ]
        return Sample(hashes[kept], copies, np.array([*values, validation_draws(rows)]))

    def _merged(self, samples: list[Sample]) -> Sample:
        hashes, copies, values = (np.concatenate(part, axis=-1) for part in zip(*samples, strict=True))
        kept, copies = self._thinned(hashes, copies, values[-2].astype(np.int64))
        return Sample(hashes[kept], copies, values.take(kept, axis=1))

    def _thinned(self, hashes: np.ndarray, copies: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the rows to keep first occur, in the order of their hashes, and their copies."""
        distinct, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
        ranks = distinct * 2.0**-64 / self.shares[classes[firsts]]
        kept = ranks <= (
            max(1, np.partition(ranks, MIN_DISTINCT)[MIN_DISTINCT]) if len(ranks) > MIN_DISTINCT else np.inf
        )
        return firsts[kept], np.bincount(groups, copies)[kept].astype(np.int64)

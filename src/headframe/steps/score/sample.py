"""What scoring tasks report about their rows: exact counts of missing values, and a uniform sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from headframe.core.arrays import decoded

PREDICTION = "__prediction__"

SAMPLE_ROWS = 10_000
SAMPLE_CELLS = 500_000
FEWEST_TASK_ROWS = 50


@dataclass(frozen=True)
class Sample:
    """Every row gets a random draw from 0 to 1, and those below `cutoff` are kept."""

    rows: int
    missing: np.ndarray
    """By column of `table`, among all the rows."""
    table: pa.Table
    """The model's inputs and `PREDICTION`, without dictionaries."""
    draws: np.ndarray
    cutoff: float


def merge_samples(parts: Sequence[Sample]) -> Sample:
    cutoff, draws = min(part.cutoff for part in parts), np.concatenate([part.draws for part in parts])
    table = pa.concat_tables(part.table for part in parts).filter(draws < cutoff)
    missing = np.sum([part.missing for part in parts], axis=0)
    return Sample(sum(part.rows for part in parts), missing, table, draws[draws < cutoff], cutoff)


class Sampler:
    """Takes one task's share of the sample, from a batch at a time."""

    def __init__(self, task: int, tasks: int, columns: int) -> None:
        self._size = max(min(SAMPLE_ROWS, SAMPLE_CELLS // (columns + 1)) // tasks, FEWEST_TASK_ROWS)
        self._random, self._lowest = np.random.default_rng(task), np.ones(1)
        self.parts: list[Sample] = []

    def add(self, inputs: pa.RecordBatch, prediction: pa.Array) -> None:
        draws = self._random.random(len(prediction))
        self._lowest = np.concatenate([self._lowest, draws[draws < self._lowest.max()]])
        if len(self._lowest) > self._size:
            self._lowest = np.partition(self._lowest, self._size)[: self._size + 1]
        cutoff = float(self._lowest.max())
        columns, kept = [*inputs.columns, prediction], pa.array(np.flatnonzero(draws < cutoff))
        table = pa.table([_plain(each.take(kept)) for each in columns], [*inputs.schema.names, PREDICTION])
        missing = np.array([each.null_count for each in columns])
        self.parts.append(Sample(len(draws), missing, table, draws[kept], cutoff))


def _plain(values: pa.Array) -> pa.Array:
    """A whole dictionary would outweigh the few rows that use it."""
    return values.cast(pa.list_(pa.string())) if pa.types.is_list(values.type) else decoded(values)

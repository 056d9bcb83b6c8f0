"""What scoring tasks report about their rows: exact counts of missing values, and a uniform sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from headframe.core.arrays import decoded
from headframe.ingest.names import find_name

PREDICTION = "__prediction__"
UNREAD = "__unread__"
"""The prefix of a sampled column that the model does not read."""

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
    """The model's inputs and `PREDICTION`, without dictionaries. Other columns are as they came, under `UNREAD`."""
    draws: np.ndarray
    cutoff: float


def merge_samples(parts: Sequence[Sample]) -> Sample:
    cutoff, draws = min(part.cutoff for part in parts), np.concatenate([part.draws for part in parts])
    table = pa.concat_tables(part.table for part in parts).filter(draws < cutoff)
    missing = np.sum([part.missing for part in parts], axis=0)
    return Sample(sum(part.rows for part in parts), missing, table, draws[draws < cutoff], cutoff)


class Sampler:
    """Takes one task's share of the sample, from a batch at a time."""

    def __init__(self, task: int, tasks: int, columns: int, unread: Sequence[str] = ()) -> None:
        """`unread` are columns to sample although the model does not read them, if the input has them."""
        self._unread = unread
        self._size = max(min(SAMPLE_ROWS, SAMPLE_CELLS // (columns + 1)) // tasks, FEWEST_TASK_ROWS)
        self._random, self._lowest = np.random.default_rng(task), np.ones(1)
        self.parts: list[Sample] = []

    def add(self, inputs: pa.RecordBatch, prediction: pa.Array, came: pa.RecordBatch) -> None:
        draws = self._random.random(len(prediction))
        self._lowest = np.concatenate([self._lowest, draws[draws < self._lowest.max()]])
        if len(self._lowest) > self._size:
            self._lowest = np.partition(self._lowest, self._size)[: self._size + 1]
        cutoff = float(self._lowest.max())
        columns = dict(zip(inputs.schema.names, inputs.columns, strict=True)) | {PREDICTION: prediction}
        columns |= {
            UNREAD + name: came[found] for name in self._unread if (found := find_name(name, came.schema.names))
        }
        kept = pa.array(np.flatnonzero(draws < cutoff))
        table = pa.table({name: _plain(values.take(kept)) for name, values in columns.items()})
        missing = np.array([values.null_count for values in columns.values()])
        self.parts.append(Sample(len(draws), missing, table, draws[kept], cutoff))


def _plain(values: pa.Array) -> pa.Array:
    """A whole dictionary would outweigh the few rows that use it."""
    return values.cast(pa.list_(pa.string())) if pa.types.is_list(values.type) else decoded(values)

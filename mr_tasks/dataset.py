"""Staged data, as algorithms see it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from headframe.infra.location import Location
from headframe.schemas.job import Evaluation
from headframe.schemas.metrics import Part

FOLD = "__fold__"
"""An int8 column of every split: the fold that tests the row, or `NEVER_TESTED`."""
NEVER_TESTED = -1
ITEMS = "items"
"""The one feature of baskets."""

BATCH_ROWS = 65_536


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["numeric", "categorical", "items"]
    """Numeric is float64, finite or null. Categorical is a dictionary of strings, which may differ from batch
    to batch and hold unused entries. Items is a list of such strings, without repeats."""
    source_type: Literal["text", "integer", "float", "boolean"] = "text"
    """What the user's file held. Predicted classes are given back in it."""


@dataclass(frozen=True)
class Fit:
    """One model to train. A job trains every fit of a run in the same pass."""

    held_out: int | None
    """The fold that this model is tested on, and must not learn from."""

    def rows(self, batch: pa.RecordBatch, part: Part = "train") -> pa.RecordBatch:
        if self.held_out is None:
            return batch if part == "train" else batch.slice(0, 0)
        return batch.filter(self.mask(batch, part))

    def mask(self, batch: pa.RecordBatch, part: Part = "train") -> np.ndarray:
        tested = batch.column(FOLD).to_numpy() == self.held_out
        return tested if part == "test" else ~tested


def fits_for(evaluation: Evaluation) -> list[Fit]:
    """The models that an evaluation needs. The last is the one published."""
    if evaluation.folds:
        return [*map(Fit, range(evaluation.folds)), Fit(None)]
    return [Fit(0 if evaluation.test or evaluation.holdout else None)]


@dataclass(frozen=True)
class Split:
    """One map task's rows, training and test rows together."""

    index: int
    rows: int
    files: list[Location]

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """The given columns and `FOLD`. Batches are the same on every engine, and small enough to hold."""
        wanted = None if columns is None else [*columns, FOLD]
        for file in self.files:
            with file.open() as source:
                yield from pq.ParquetFile(source).iter_batches(BATCH_ROWS, columns=wanted, use_threads=False)


@dataclass(frozen=True)
class Dataset:
    splits: list[Split]
    features: list[Column]
    target: Column | None

    @property
    def rows(self) -> int:
        return sum(split.rows for split in self.splits)

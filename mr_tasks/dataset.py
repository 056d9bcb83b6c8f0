"""Staged data, as algorithms see it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from headframe.infra import staged_file
from headframe.infra.location import Location
from headframe.schemas.job import Evaluation
from headframe.schemas.metrics import Part

FOLD = "__fold__"
"""An int8 column of every split: the fold that tests the row, or `NEVER_TESTED`."""
NEVER_TESTED = -1
ROW = "__row__"
"""An int64 column that a split gives on request: the row's number, from 0, in the order of the source."""
ITEMS = "items"
"""The one feature of baskets."""

BATCH_ROWS = 65_536
BATCH_CELLS = 1 << 20
SPLITS_PER_REDUCER = 32
MAX_REDUCERS = 64

SourceType = Literal["text", "integer", "float", "boolean"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["numeric", "categorical", "items"]
    """Numeric is float64, finite or null. Categorical is a dictionary of strings, which may differ from batch
    to batch and hold unused entries. Items is a list of such strings, without repeats."""
    source_type: SourceType = "text"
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
        folds = batch.column(FOLD).to_numpy()
        tested = np.zeros(len(folds), bool) if self.held_out is None else folds == self.held_out
        return tested if part == "test" else ~tested


def fits_for(evaluation: Evaluation) -> list[Fit]:
    """The models that an evaluation needs. The last is the one published."""
    if evaluation.folds:
        return [*map(Fit, range(evaluation.folds)), Fit(None)]
    return [Fit(0 if evaluation.test or evaluation.holdout else None)]


class Piece(NamedTuple):
    """Consecutive rows of a staged file."""

    file: Location
    first_row: int
    """The `ROW` at which the file's part of the source begins."""
    start: int
    rows: int

    def batches(self, columns: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        """By default, all columns but `ROW`."""
        for rows in staged_file.read(self.file, self.start, self.start + self.rows, columns):
            if (place := rows.schema.get_field_index(ROW)) >= 0 and columns is None:
                rows = rows.remove_column(place)
            elif place >= 0:
                rows = rows.set_column(place, ROW, pa.array(rows[ROW].to_numpy() + np.int64(self.first_row)))
            yield from (rows.slice(start, BATCH_ROWS) for start in range(0, len(rows), BATCH_ROWS))


@dataclass(frozen=True)
class Split:
    """One map task's rows, training and test rows together."""

    index: int
    pieces: list[Piece]

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """The given columns and `FOLD`. Batches are the same on every engine, and small enough to hold."""
        wanted = None if columns is None else list(dict.fromkeys([*columns, FOLD]))
        held: list[pa.RecordBatch] = []
        for piece in self.pieces:
            for batch in piece.batches(wanted):
                rows = sum(map(len, held))
                if held and (rows + len(batch) > BATCH_ROWS or _is_worth_a_call(rows, batch.num_columns)):
                    yield _joined(held)
                    held = []
                held.append(batch)
        if held:
            yield _joined(held)


def _is_worth_a_call(rows: int, columns: int) -> bool:
    """Joining batches costs a copy, which pays only while they are small."""
    return rows >= BATCH_ROWS // 8 or rows * columns >= BATCH_CELLS


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


@dataclass(frozen=True)
class Dataset:
    splits: list[Split]
    features: list[Column]
    target: Column | None
    fold_rows: dict[int, int] = field(default_factory=dict)
    """How many rows have each value of `FOLD`."""
    item_counts: dict[str, int] = field(default_factory=dict)
    """How many of the source's baskets hold each item, held-out baskets included."""
    basket_lengths: dict[int, int] = field(default_factory=dict)
    """How many of them have each length."""

    @property
    def rows(self) -> int:
        return sum(split.rows for split in self.splits)

    @property
    def reducers(self) -> int:
        """For a job in which every mapper emits about a model's worth."""
        return min(math.ceil(len(self.splits) / SPLITS_PER_REDUCER), MAX_REDUCERS)

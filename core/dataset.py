"""Staged data, as algorithms see it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa

from headframe.core.profiles import ByFold, Profiles, merge
from headframe.core.splits import CELL_BYTES, FOLD, WITHHELD, FirstSplits, Piece, Splits
from headframe.infra.mapreduce import reducers_for
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import Evaluation
from headframe.schemas.metrics import Part

ITEMS = "items"
"""The one feature of baskets."""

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
        if self.held_out is None:
            return np.full(len(folds), part == "train")
        return folds == self.held_out if part == "test" else (folds != self.held_out) & (folds != WITHHELD)


def fits_for(evaluation: Evaluation) -> list[Fit]:
    """The models that an evaluation needs. The last is the one published."""
    if evaluation.folds:
        return [*map(Fit, range(evaluation.folds)), Fit(None)]
    tested = [Fit(0)] if evaluation.test or evaluation.holdout else []
    return tested if tested and not evaluation.refits else [*tested, Fit(None)]


@dataclass(frozen=True)
class Dataset:
    inputs: list[list[Piece]]
    """The staged files of the source, and of `evaluate.test` if there is one."""
    split_count: int
    shuffled: bool
    features: list[Column]
    target: Column | None
    by_fold: dict[str, ByFold]
    """Each column's profiles."""
    segments: dict[str, str] = field(default_factory=dict)
    """For each column of `evaluate.segments`, the staged column that holds its values as categories."""
    time: str | None = None
    """The staged column that holds `evaluate.time` as float64: seconds since 1970, or the plain number."""
    labels: pa.Table | None = None
    """Under `source.item_label`, each `item` and its `label`."""

    @cached_property
    def splits(self) -> Splits:
        """For a job that learns from each split alone. Unless the job file says otherwise, they are alike."""
        return Splits(self.inputs, self.split_count, alike=self.shuffled)

    @cached_property
    def file_ranges(self) -> Splits:
        """For a job that only adds up. Each is a few neighbouring files, so a task can run beside its data."""
        return Splits(self.inputs, self.split_count, alike=False)

    @property
    def rows(self) -> int:
        return sum(file.rows for files in self.inputs for file in files)

    @property
    def size(self) -> int:
        """About how many bytes the features and the target take."""
        if self.target:
            return self.rows * (len(self.features) + 1) * CELL_BYTES
        return sum(sum(profile.categories.values()) for profile in self.by_fold[ITEMS].values()) * CELL_BYTES

    @property
    def reducers(self) -> int:
        return reducers_for(self.split_count)

    def enough_splits(self, share: float) -> FirstSplits:
        """Splits that hold a fair sample of this share of the rows, or more."""
        return FirstSplits(self.splits, self.split_count, self.shuffled).enough_for(share)

    def profiles(self, fit: Fit) -> Profiles:
        """Of the fit's training rows."""
        unused = () if fit.held_out is None else (fit.held_out, WITHHELD)
        found = {
            name: merge(profile for fold, profile in folds.items() if fold not in unused)
            for name, folds in self.by_fold.items()
        }
        if not any(profile.rows for profile in found.values()):
            noun = "row" if self.target else "basket"
            raise HeadframeError(
                f"No {noun} is left to train on: all {self.rows} are held out. "
                f"Add {noun}s, or set `evaluate: {{holdout: 0}}`."
            )
        return found

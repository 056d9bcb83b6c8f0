"""The job that measures a run's models on staged rows, all in one pass."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

from headframe.core.arrays import MISSING, codes
from headframe.core.dataset import Fit
from headframe.core.model import Model, Tally, add_tallies
from headframe.core.splits import Split
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.schemas.metrics import Part

PARTS = "parts"
"""In a tally, what the keys of `Model.tally_parts` are paired with."""


class Subset(NamedTuple):
    """A model's training or test rows: all, or the segment with one value in a staged column of categories."""

    model: int
    part: Part
    column: str | None = None
    value: str | None = None

    def segment_of(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        if self.column is None:
            return rows
        found = codes(rows.column(self.column), pa.array([self.value or ""]))
        return rows.filter(found == (MISSING if self.value is None else 0))


class Plan(NamedTuple):
    models: list[Model]
    fits: list[Fit]
    subsets: list[Subset]
    columns: list[str]
    train_share: float
    """Of the training rows, to measure."""


class Measure(ArrayJob[Plan]):
    """The Chi paper's classification job. Reducers, if any, add up the counts. A key is a position in `subsets`."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        models, fits, subsets, columns, train_share = self.config
        totals: dict[int, Tally] = defaultdict(dict)
        described = _described(subsets, len(models) - 1)
        for batch in split.batches(columns):
            parts_of = {"test": batch, "train": batch.slice(0, math.ceil(train_share * len(batch)))}
            for index, subset in enumerate(subsets):
                if rows := fits[subset.model].rows(subset.segment_of(parts_of[subset.part]), subset.part):
                    model = models[subset.model]
                    parts = add_tallies(map(model.tally_parts, model.slices(rows))) if subset == described else {}
                    named: Tally = {(PARTS, key): amount for key, amount in parts.items()}
                    totals[index] = add_tallies([totals[index], model.tally(rows), named])
        yield from totals.items()

    def reducer(self, index: int, tallies: Iterable[Tally]) -> Iterator[Pair]:
        yield index, add_tallies(tallies)


def _described(subsets: list[Subset], published: int) -> Subset:
    """The rows on which the published model's parts are measured: its test rows, if it has any."""
    return Subset(published, "test" if Subset(published, "test") in subsets else "train")


def with_parts(model: Model, tallies: list[tuple[Subset, Tally]]) -> Model:
    """The published model, with its parts' figures from the job's results."""
    for subset, tally in tallies:
        if parts := {key[1]: each for key, each in tally.items() if isinstance(key, tuple) and key[0] == PARTS}:
            return model.with_parts(parts, subset.part)
    return model

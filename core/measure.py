"""The job that measures a run's models on staged rows, all in one pass."""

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


class Measure(ArrayJob[Plan]):
    """The Chi paper's classification job, with a reducer to add up the counts. A key is a position in `subsets`."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        models, fits, subsets, columns = self.config
        totals: dict[int, Tally] = defaultdict(dict)
        for batch in split.batches(columns):
            for index, subset in enumerate(subsets):
                if rows := fits[subset.model].rows(subset.segment_of(batch), subset.part):
                    totals[index] = add_tallies([totals[index], models[subset.model].tally(rows)])
        yield from totals.items()

    def reducer(self, index: int, tallies: Iterable[Tally]) -> Iterator[Pair]:
        yield index, add_tallies(tallies)

"""The job that measures models on staged rows: any algorithm's, and any number in one pass."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from headframe.core.arrays import MISSING, codes
from headframe.core.dataset import Fit
from headframe.core.model import Model, Tally, add_tallies
from headframe.core.run import Run
from headframe.core.splits import Split
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.schemas.metrics import Part


class Segment(NamedTuple):
    """The rows with one value in a staged column of categories."""

    column: str
    value: str | None

    def rows(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        found = codes(batch.column(self.column), pa.array([self.value or ""]))
        return batch.filter(found == (MISSING if self.value is None else 0))


Tallies = dict[Part | Segment, Tally]


@dataclass(frozen=True)
class Trial:
    """A model, and the rows to measure it on."""

    model: Model
    fit: Fit
    parts: tuple[Part, ...]
    segments: tuple[Segment, ...] = ()
    """Of the first part."""

    @property
    def subsets(self) -> tuple[Part | Segment, ...]:
        return self.parts + self.segments

    def rows(self, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        """For each of `subsets`."""
        parts = [self.fit.rows(batch, part) for part in self.parts]
        yield from parts
        yield from (segment.rows(parts[0]) for segment in self.segments)


class Measure(ArrayJob[tuple[list[Trial], list[str]]]):
    """The Chi paper's classification job, with a reducer to add up the mappers' counts."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        trials, columns = self.config
        totals: dict[tuple[int, int], Tally] = defaultdict(dict)
        for batch in split.batches(columns):
            for index, trial in enumerate(trials):
                for subset, rows in enumerate(trial.rows(batch)):
                    if rows:
                        totals[index, subset] = add_tallies([totals[index, subset], trial.model.tally(rows)])
        yield from totals.items()

    def reducer(self, key: tuple[int, int], tallies: Iterable[Tally]) -> Iterator[Pair]:
        yield key, add_tallies(tallies)


def tally_trials(run: Run[Any], trials: list[Trial], splits: Sequence[Split] = ()) -> list[Tallies]:
    """Each trial's tally for each of its parts and segments that has rows: of the given splits, or else of all."""
    columns = {column.name for trial in trials for column in trial.model.inputs}
    columns |= {segment.column for trial in trials for segment in trial.segments}
    if run.dataset.target:
        columns.add(run.dataset.target.name)
    totals: list[Tallies] = [{} for _ in trials]
    tasks, reducers = splits or run.dataset.file_ranges, sum(len(trial.subsets) for trial in trials)
    pairs = run.map_reduce(Measure, (trials, sorted(columns)), tasks, min(reducers, run.dataset.reducers))
    for (index, subset), tally in pairs:
        totals[index][trials[index].subsets[subset]] = tally
    return totals

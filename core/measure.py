"""The job that measures models on staged rows: any algorithm's, and any number in one pass."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from headframe.core.dataset import Fit
from headframe.core.model import Model, Tally
from headframe.core.run import Run
from headframe.core.splits import Split
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.schemas.metrics import Part


@dataclass(frozen=True)
class Trial:
    """A model, and the rows to measure it on."""

    model: Model
    fit: Fit
    parts: tuple[Part, ...]


def add_tallies(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for tally in tallies:
        for key, amount in tally.items():
            total[key] = total[key] + amount if key in total else amount
    return total


class Measure(ArrayJob[tuple[list[Trial], list[str]]]):
    """Map only, as in the Chi paper's classification job."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        trials, columns = self.config
        totals: dict[tuple[int, Part], Tally] = defaultdict(dict)
        for batch in split.batches(columns):
            for index, trial in enumerate(trials):
                for part in trial.parts:
                    if rows := trial.fit.rows(batch, part):
                        totals[index, part] = add_tallies([totals[index, part], trial.model.tally(rows)])
        yield from totals.items()


def tally_trials(run: Run[Any], trials: list[Trial], splits: Sequence[Split] = ()) -> list[dict[Part, Tally]]:
    """Each trial's tally for each of its parts that has rows: of the given splits, or else of all."""
    columns = {column.name for trial in trials for column in trial.model.inputs}
    if run.dataset.target:
        columns.add(run.dataset.target.name)
    totals: list[dict[Part, Tally]] = [{} for _ in trials]
    for (index, part), tally in run.map_reduce(Measure, (trials, sorted(columns)), splits or run.dataset.file_ranges):
        totals[index][part] = add_tallies([totals[index].get(part, {}), tally])
    return totals

"""A model's figures on the test rows, with standard errors."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from headframe.core.dataset import Fit
from headframe.core.model import Model, Tally, add_tallies
from headframe.core.run import Run
from headframe.core.splits import BATCH_CELLS, DRAW, Split
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.ingest.parts import gathered
from headframe.schemas.errors import HeadframeError
from headframe.steps.gate.figures import Figures
from headframe.steps.gate.jobs import BUCKETS
from headframe.steps.gate.row_sample import hashes_of

_WHOLE = -1
"""In place of a bucket's number."""


class Plan(NamedTuple):
    tested: list[tuple[Model, Fit]]
    columns: list[str]


class MeasureBuckets(ArrayJob[Plan]):
    """Tallies the test rows whole, just as a run does, and again in buckets for the jackknife."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        totals: dict[int, Tally] = defaultdict(dict)

        def test_rows(model: Model, fit: Fit) -> Iterator[pa.RecordBatch]:
            for batch in split.batches(self.config.columns):
                if rows := fit.rows(batch, "test"):
                    totals[_WHOLE] = add_tallies([totals[_WHOLE], model.tally(rows)])
                    yield rows

        for model, fit in self.config.tested:
            # A tally costs much the same for few rows as for many.
            for rows in gathered(test_rows(model, fit), BATCH_CELLS, lambda rows: len(rows) * rows.num_columns):
                # Copies of a row, and the rows of one group, share a draw and so a bucket.
                buckets = hashes_of(rows, [DRAW]) % BUCKETS
                for bucket in np.unique(buckets).tolist():
                    totals[bucket] = add_tallies([totals[bucket], model.tally(rows.filter(buckets == bucket))])
        yield from totals.items()

    def reducer(self, bucket: int, tallies: Iterable[Tally]) -> Iterator[Pair]:
        yield bucket, add_tallies(tallies)


@dataclass(frozen=True)
class Measured:
    metrics: dict[str, float]
    figures: Figures
    """For standard errors."""


def measure(run: Run[Any], tested: list[tuple[Model, Fit]], described: Model) -> Measured:
    """Each model is tested on its fit's rows. `described` is the one whose size is reported."""
    dataset = run.dataset
    columns = {column.name for model, _ in tested for column in [*model.inputs, dataset.target] if column}
    plan = Plan(tested, sorted({*columns, DRAW}))
    tallies = dict(run.map_reduce(MeasureBuckets, plan, dataset.file_ranges, dataset.reducers))
    if not tallies:
        raise HeadframeError("No row was held out, so there is nothing to measure on. Try `evaluate: {folds: 5}`.")
    metrics = [*described.metrics(tallies.pop(_WHOLE)), *described.summary()]
    figures = Figures.of(described, [tallies[bucket] for bucket in sorted(tallies)])
    return Measured({each.metric: float(each.value) for each in metrics if each.label is None}, figures)

"""A published model, and applying it to rows in memory."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from headframe.core.arrays import concatenated
from headframe.core.model import Model
from headframe.core.splits import FEWEST_BATCH_ROWS
from headframe.infra.storage import locate
from headframe.infra.threads import one_blas_thread, parallel_map
from headframe.ingest.scoring import as_table, conform, for_scoring
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.notebook import inline_report
from headframe.registry import Registry, Version
from headframe.schemas.scoring import SCORE_DATE, SCORE_RUN, SCORED_AT
from headframe.schemas.source import Reading
from headframe.steps.score.sample import Sampler
from headframe.store import job_home

SLICE_CELLS = 1 << 21
"""Rows x columns that `predict` takes at once."""


@dataclass(frozen=True)
class PublishedModel:
    name: str
    version: str
    model: Model = field(repr=False)
    spec: ReadSpec = field(repr=False)
    """How the training data was read."""
    path: str
    """The version's folder."""

    @classmethod
    def of(cls, name: str, version: Version, reading: Reading | None = None) -> Self:
        spec = for_scoring(ReadSpec.from_manifest(version.manifest), reading or Reading())
        return cls(name, version.name, version.model, spec, version.folder.uri)

    def _repr_html_(self) -> str | None:
        return inline_report(locate(self.path))

    @cached_property
    def inputs(self) -> dict[str, ColumnSpec]:
        trained = self.spec.outputs
        return {column.name: trained[column.name] for column in self.model.inputs}

    def predict(self, table: Any) -> pa.Table:
        """Score an Arrow table, a pandas or Polars frame, a dict of columns or a list of row dicts.

        The result has the input's columns, `prediction`, the columns that explain it, and `version`.
        """
        rows = as_table(table)
        size = min(self.model.batch_rows, max(SLICE_CELLS // max(rows.num_columns, 1), FEWEST_BATCH_ROWS))

        def scored(start: int) -> pa.Table:
            # A table may come in thousands of small chunks, and each call of the model has a cost of its own.
            some = rows.slice(start, size)
            batches = some.to_batches() or [pa.RecordBatch.from_pylist([], rows.schema)]
            joined = concatenated(batches)
            return self.scored(conform(joined, self.spec, self.inputs, start), some)

        if len(rows) <= size:
            return scored(0)
        with one_blas_thread():
            return pa.concat_tables(parallel_map(scored, range(0, len(rows), size)))

    def scored(
        self,
        inputs: pa.RecordBatch,
        rows: pa.RecordBatch | pa.Table,
        sampler: Sampler | None = None,
        scored_at: int | None = None,
    ) -> Any:
        """`rows`, as the same type, with what the model makes of their `inputs`. `scored_at` is in microseconds."""
        added = self.model.predict(inputs)
        if sampler:
            sampler.add(inputs, added["prediction"], rows)
        added["version"] = pa.repeat(pa.scalar(self.version), rows.num_rows)
        if scored_at:
            added[SCORED_AT] = pa.repeat(pa.scalar(scored_at, pa.timestamp("us", "UTC")), rows.num_rows)
        ours = {*added, SCORE_DATE, SCORE_RUN} if scored_at else {*added}
        # Hive, Spark and DuckDB match names whatever their case.
        taken = {name.casefold() for name in [*ours, *rows.schema.names]}
        names = []
        for name in rows.schema.names:
            if name.casefold() in ours:
                while name.casefold() in taken:
                    name = f"input_{name}"
            names.append(name)
        return type(rows).from_arrays([*rows.columns, *added.values()], [*names, *added])


def load(name: str, *, store: str | Path | None = None, version: str | None = None) -> PublishedModel:
    """A job's champion, or the given version."""
    return PublishedModel.of(name, Registry(job_home(name, store)).resolve(version))

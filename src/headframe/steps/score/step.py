"""Applying a published model: to a table in memory, or to files as a map-only job."""

import itertools
import logging
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from headframe.core.arrays import concatenated
from headframe.core.model import Model
from headframe.core.splits import FEWEST_BATCH_ROWS
from headframe.infra import parquet
from headframe.infra.engines import open_engine
from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Location
from headframe.infra.mapreduce import ArrayJob, Engine, Pair
from headframe.infra.storage import locate
from headframe.infra.threads import one_blas_thread, parallel_map
from headframe.ingest.carried import read_carrying
from headframe.ingest.files import find_files
from headframe.ingest.parts import Account, Readable
from headframe.ingest.rejections import describe, is_tolerated, refuse_past_limit
from headframe.ingest.scoring import as_table, conform, for_scoring, open_like
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.jobs import load_scoring
from headframe.notebook import inline_report
from headframe.registry import Registry, Version
from headframe.schemas.errors import HeadframeError
from headframe.schemas.resources import Resources
from headframe.schemas.scoring import SCORE_DATE, SCORE_RUN, SCORED_AT
from headframe.schemas.source import Reading
from headframe.steps.score.guard import guard, segment_columns, training_profile
from headframe.steps.score.output import drafting, scratch
from headframe.steps.score.sample import Sample, Sampler, merge_samples
from headframe.store import job_home

log = logging.getLogger(__name__)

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


@dataclass(frozen=True)
class Scored:
    name: str
    version: str
    path: str
    rows: int
    unseen_category_rows: int
    rejected_rows: int
    """Those that the job's `source.max_rejected` allows. They are listed in `_rejected/`, within the output."""
    empty_rows: int
    """Lines that hold no row, such as blank ones and repeats of the header."""
    warnings: list[str]
    """How the input or the predictions have drifted, and the rows for which a derived column failed."""
    findings: str | None
    """The Parquet file of every check; None if the store could not be written."""


class Score(ArrayJob[tuple[PublishedModel, Location, int, list[str], int | None]]):
    def mapper(self, _: None, task: tuple[int, Readable]) -> Iterator[Pair]:
        (published, folder, tasks, unread, scored_at), (index, part) = self.config, task
        sampler, account, unseen = Sampler(index, tasks, len(published.inputs), unread), Account(), 0
        size = published.model.batch_rows
        batches = (
            published.scored(batch.values.slice(start, size), batch.came.slice(start, size), sampler, scored_at)
            for batch in part.batches(account)
            for start in range(0, len(batch.came), size)
        )
        if (first := next(batches, None)) is not None:
            with (folder / f"part-{index:06d}.parquet").create() as file, parquet.writer_for(file, first) as writer:
                for batch in itertools.chain([first], batches):
                    writer.write_batch(batch)
                    if "unseen_category" in batch.schema.names:
                        unseen += batch.column("unseen_category").true_count
            yield "sample", (merge_samples(sampler.parts), unseen)
        yield "account", account


def load(name: str, *, store: str | Path | None = None, version: str | None = None) -> PublishedModel:
    """A job's champion, or the given version."""
    return PublishedModel.of(name, Registry(job_home(name, store)).resolve(version))


def score(
    name: str,
    input: str | Path,
    output: str | Path,
    *,
    store: str | Path | Location | None = None,
    engine: str | Engine = "local",
    version: str | None = None,
    overwrite: bool = False,
    overrides: Mapping[str, Any] | None = None,
    work_name: str | None = None,
    stamp: bool = False,
) -> Scored:
    """Score a file, folder or glob into a folder of Parquet, which appears whole. File order is input order.

    Input that has drifted too far stops it. `overrides` changes the version's `drift`, as {"drift.accept": True} does,
    and how the input is read, as {"source.delimiter": ";"} does.
    A retry under the same `work_name` takes over the work, and the cluster job, of a try that was killed.
    `stamp` adds the column `scored_at`.
    """
    home = job_home(name, store)
    source, destination = locate(input, home.connection), locate(output, home.connection)
    found = Registry(home).resolve(version)
    settings = load_scoring(found.manifest["job"].get("drift", {}), overrides or {})
    if isinstance(source, LocalLocation) and getattr(engine, "name", engine) == "hadoop":
        log.info("The input is on this machine, where the cluster cannot read it, so it is scored here.")
        engine = "local"
    if isinstance(engine, str):
        engine = open_engine(engine, home.parent, Resources(**found.manifest["job"]["hadoop"]))
    work_name = work_name or uuid.uuid4().hex
    reachable = engine.name == "local" or (
        destination.renames_atomically and not isinstance(destination, LocalLocation)
    )
    with (
        drafting(destination, overwrite, work_name) as draft,
        nullcontext(draft) if reachable else scratch(home / "_work" / f"score-{work_name}") as work,
    ):
        published, training = PublishedModel.of(name, found, settings.source), training_profile(found)
        unread = segment_columns(training, published.inputs)
        sample, unseen, account = _score_into(work, published, unread, str(input), engine, stamp)
        warnings, findings = guard(home, found, training, source.uri, sample, settings.drift)
        for note in account.sql.notes():
            log.warning("  %s", note)
            warnings.append(note)
        if not reachable:
            for entry in (work / "scores").children():
                with entry.location.open() as file, (draft / "scores" / entry.location.name).create() as copy:
                    shutil.copyfileobj(file, copy)
        if account.rejected:
            parquet.write_table(draft / "scores" / "_rejected", account.rejected_rows())
    return Scored(
        name, found.name, destination.uri, sample.rows, unseen, account.rejected, account.skipped, warnings, findings
    )


def _score_into(
    work: Location, published: PublishedModel, unread: list[str], path: str, engine: Engine, stamp: bool
) -> tuple[Sample, int, Account]:
    """A sample of what was scored, the number of rows with an unseen category, and the account of the reading."""
    numbers, reports = itertools.count(), list[tuple[Sample, int]]()

    def run_job(job: Any, config: Any, tasks: Sequence[Any]) -> list[Pair]:
        return engine.run(job, config, tasks, work / f"job-{next(numbers)}", 0).pairs

    def score_all(parts: Sequence[Readable]) -> Account:
        if not engine.replaying:
            (work / "scores").delete()
        scored_at = time.time_ns() // 1000 if stamp else None
        config, account = (published, work / "scores", len(parts), unread, scored_at), Account()
        pairs = run_job(Score, config, list(enumerate(parts)))
        reports[:] = [value for key, value in pairs if key == "sample"]
        for read in (value for key, value in pairs if key == "account"):
            account.merge(read)
        return account

    files, trained = find_files(path, work.connection), published.spec
    if any(column.kind == "items" for column in published.model.inputs):
        # Imported here, so that a table does not pay for the basket kernels.
        from headframe.ingest.baskets import open_baskets_like

        table = open_baskets_like(files, trained, path, run_job, work / "read", list(published.model.known_items()))
    else:
        table = open_like(files, trained, published.inputs, "The model")
    account = read_carrying(table, trained, score_all)
    rows = sum(sample.rows for sample, _ in reports)
    refuse_past_limit(rejected := account.rejected_rows())
    if len(rejected) and not is_tolerated(len(rejected), rows, trained.source):
        raise HeadframeError(f"{describe(rejected, rows)}\nCorrect or remove them. Nothing was scored.")
    if not rows:
        raise HeadframeError(f"{path} holds no rows to score.")
    return merge_samples([sample for sample, _ in reports]), sum(count for _, count in reports), account

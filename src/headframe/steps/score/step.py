"""Applying a published model: to a table in memory, or to files as a map-only job."""

import itertools
import logging
import shutil
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from headframe import ingest
from headframe.core.model import Model
from headframe.infra import parquet
from headframe.infra.engines import open_engine
from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Location
from headframe.infra.mapreduce import ArrayJob, Engine, Pair
from headframe.infra.storage import locate
from headframe.infra.threads import one_blas_thread, parallel_map
from headframe.ingest.conform import as_table, conform
from headframe.ingest.values import Spelling
from headframe.jobs import load_drift
from headframe.registry import Registry, Version
from headframe.schemas.errors import HeadframeError
from headframe.schemas.resources import Resources
from headframe.steps.score.guard import guard
from headframe.steps.score.sample import Sampler, merge_samples
from headframe.store import job_home

log = logging.getLogger(__name__)

MARKER = "_HEADFRAME_SCORES"
"""Marks a folder as ours to overwrite. Parquet readers pass over names that start with an underscore."""


@dataclass(frozen=True)
class PublishedModel:
    name: str
    version: str
    model: Model
    missing: list[str]
    """What the training data wrote for a missing value."""

    @classmethod
    def of(cls, name: str, version: Version) -> Self:
        return cls(name, version.name, version.model, Spelling.of(version.source).missing)

    def predict(self, table: Any) -> pa.Table:
        """Score an Arrow table, a pandas or Polars frame, a dict of columns or a list of row dicts.

        The result has the input's columns, `prediction`, the columns that explain it, and `version`.
        """
        rows = as_table(table)
        batches = rows.to_batches(self.model.batch_rows) or [pa.RecordBatch.from_pylist([], rows.schema)]
        if len(batches) == 1:
            return pa.Table.from_batches([self.predict_batch(batches[0])])
        with one_blas_thread():
            return pa.Table.from_batches(parallel_map(self.predict_batch, batches))

    def predict_batch(self, rows: pa.RecordBatch, sampler: Sampler | None = None) -> pa.RecordBatch:
        added = self.model.predict(inputs := conform(rows, self.model.inputs, self.missing))
        if sampler:
            sampler.add(inputs, added["prediction"])
        added["version"] = pa.repeat(pa.scalar(self.version), rows.num_rows)
        # Hive, Spark and DuckDB match names whatever their case.
        taken = {name.casefold() for name in [*added, *rows.schema.names]}
        names = []
        for name in rows.schema.names:
            if name.casefold() in added:
                while name.casefold() in taken:
                    name = f"input_{name}"
            names.append(name)
        return pa.record_batch([*rows.columns, *added.values()], [*names, *added])


@dataclass(frozen=True)
class Scored:
    name: str
    version: str
    path: str
    rows: int
    unseen_category_rows: int
    warnings: list[str]
    """How the input or the predictions have drifted."""
    findings: str | None
    """The Parquet file of every check; None if the store could not be written."""


class Score(ArrayJob[tuple[PublishedModel, Location, int]]):
    def mapper(self, _: None, task: tuple[int, Any]) -> Iterator[Pair]:
        (published, folder, tasks), (index, part) = self.config, task
        sampler = Sampler(index, tasks, len(published.model.inputs))
        batches = (
            published.predict_batch(rows, sampler) for batch in part.batches() for rows in published.model.slices(batch)
        )
        if (first := next(batches, None)) is None:
            return
        unseen = 0
        with (
            (folder / f"part-{index:06d}.parquet").create() as file,
            parquet.writer_for(file, first) as writer,
        ):
            for batch in itertools.chain([first], batches):
                writer.write_batch(batch)
                if "unseen_category" in batch.schema.names:
                    unseen += batch.column("unseen_category").true_count
        yield index, (merge_samples(sampler.parts), unseen)


def load(name: str, *, store: str | Path | None = None, version: str | None = None) -> PublishedModel:
    """A job's champion, or the given version."""
    return PublishedModel.of(name, Registry(job_home(name, store)).resolve(version))


def score(
    name: str,
    input: str | Path,
    output: str | Path,
    *,
    store: str | Path | None = None,
    engine: str | Engine = "local",
    version: str | None = None,
    overwrite: bool = False,
    overrides: Mapping[str, Any] | None = None,
    work_name: str | None = None,
) -> Scored:
    """Score a file, folder or glob into a folder of Parquet, which appears whole. File order is input order.

    Input that has drifted too far stops it. `overrides` changes the version's `drift`, as {"drift.accept": True} does.
    A retry under the same `work_name` takes over the work, and the cluster job, of a try that was killed.
    """
    home, destination = job_home(name, store), locate(output)
    found = Registry(home).resolve(version)
    limits = load_drift(found.manifest["job"].get("drift", {}), overrides or {})
    _check_destination(destination, overwrite)
    if isinstance(locate(input), LocalLocation) and getattr(engine, "name", engine) == "hadoop":
        log.info("The input is on this machine, where the cluster cannot read it, so it is scored here.")
        engine = "local"
    if isinstance(engine, str):
        engine = open_engine(engine, home.parent, Resources(**found.manifest["job"]["hadoop"]))
    work_name = work_name or uuid.uuid4().hex
    # Beside the destination, so that one rename finishes the job.
    draft = destination.parent / f".{destination.name}.{work_name}.tmp"
    reachable = engine.name == "local" or not isinstance(draft, LocalLocation)
    work = draft if reachable else home / "_work" / f"score-{work_name}"
    try:
        (work / "scores").delete()
        parts = _open_input(found, str(input), engine, work / "read").parts
        config = PublishedModel.of(name, found), work / "scores", len(parts)
        reports = [report for _, report in engine.run(Score, config, list(enumerate(parts)), work / "job", 0).pairs]
        if not reports:
            raise HeadframeError(f"{input} holds no rows to score.")
        sample, unseen = merge_samples([part for part, _ in reports]), sum(count for _, count in reports)
        warnings, findings = guard(home, found, locate(input).uri, sample, limits)
        if not reachable:
            for entry in (work / "scores").children():
                with entry.location.open() as source, (draft / "scores" / entry.location.name).create() as copy:
                    shutil.copyfileobj(source, copy)
        (draft / "scores" / MARKER).write_bytes(b"")
        _check_destination(destination, overwrite)
        if destination.exists():
            destination.rename(draft / "replaced")
        (draft / "scores").rename(destination)
    finally:
        work.delete()
        draft.delete()
    return Scored(name, found.name, destination.uri, sample.rows, unseen, warnings, findings)


def _open_input(version: Version, path: str, engine: Engine, scratch: Location) -> Any:
    if any(column.kind == "items" for column in version.model.inputs):
        from headframe.ingest.baskets import open_baskets

        return open_baskets(path, version.source, engine, scratch, known=version.model.known_items())
    columns = version.manifest["columns"]
    return ingest.open_for_scoring(path, columns=columns, source=version.source, engine=engine, scratch=scratch)


def _check_destination(folder: Location, overwrite: bool) -> None:
    entry = folder.stat()
    if entry is None or (entry.is_dir and not folder.children()):
        return
    if not (entry.is_dir and (folder / MARKER).exists()):
        raise HeadframeError(f"{folder} exists and is not the output of `headframe score`. Choose a new folder.")
    if not overwrite:
        raise HeadframeError(f"{folder} holds earlier scores. Choose a new folder, or pass --overwrite.")

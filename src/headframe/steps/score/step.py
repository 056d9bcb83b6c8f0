"""The `score` step: applying a published model to files, as a map-only job."""

import itertools
import logging
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headframe.infra import parquet
from headframe.infra.engines import open_engine
from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Location
from headframe.infra.mapreduce import ArrayJob, Engine, Pair
from headframe.infra.storage import locate
from headframe.ingest.account import Account
from headframe.ingest.carried import read_carrying
from headframe.ingest.files import find_files
from headframe.ingest.parts import Readable
from headframe.ingest.rejections import describe, is_tolerated, refuse_past_limit
from headframe.ingest.scoring import open_like
from headframe.jobs import load_scoring
from headframe.registry import Registry
from headframe.schemas.errors import HeadframeError
from headframe.schemas.resources import Resources
from headframe.steps.score.guard import guard, segment_columns, training_profile
from headframe.steps.score.output import drafting, scratch
from headframe.steps.score.published import PublishedModel
from headframe.steps.score.sample import Sample, Sampler, merge_samples
from headframe.store import job_home

log = logging.getLogger(__name__)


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
    # Hadoop's tasks cannot write to this machine or to an object store, so such scores go by way of the store.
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

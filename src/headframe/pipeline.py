"""Running steps: one at a time for Airflow, or all in order for the CLI and Python."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from headframe.core.run import STEPS, Run, StepRecord
from headframe.dates import data_time_of, fill_dates
from headframe.infra.engines import open_engine
from headframe.infra.location import Location
from headframe.infra.mapreduce import JobSubmitted
from headframe.infra.storage import locate
from headframe.jobs import JobLike, load_job
from headframe.mr_tasks import find_algorithm
from headframe.notebook import as_file, inline_report
from headframe.registry import Registry
from headframe.registry.runs import RunRecord
from headframe.registry.workspace import claim
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import Job
from headframe.steps import Step, new_version, steps_of
from headframe.steps.evaluate import HEADLINE
from headframe.steps.promote import PROMOTION
from headframe.steps.validate.step import DataFailed
from headframe.store import job_home, open_store

log = logging.getLogger(__name__)

REASON_CHARACTERS = 1_000


@dataclass(frozen=True)
class Result:
    name: str
    version: str
    path: str
    """The version's folder."""
    promoted: bool
    reason: str
    """Why it was or was not promoted."""
    metrics: dict[str, float]
    """On the evaluation rows."""
    outcome: str
    """promoted; held, which waits for time or for someone to decide; or refused."""
    stale: bool
    """Whether `promote.stale_after` runs in a row have now left the champion in place."""

    def _repr_html_(self) -> str | None:
        return inline_report(locate(self.path))


def run(
    job: JobLike,
    *,
    data: Any = None,
    store: str | Path | None = None,
    engine: str = "local",
    overrides: Mapping[str, Any] | None = None,
    data_time: datetime | None = None,
    promote: bool = True,
) -> Result:
    """Train, evaluate and publish a job. Promote it if it passes the gate, unless `promote` is false.

    `data` is a pandas, Polars or Arrow table, which takes the place of `source.path`.
    """
    if data is not None:
        with as_file(data) as path:
            overrides = {**(overrides or {}), "source.path": path}
            return run(job, store=store, engine=engine, overrides=overrides, data_time=data_time, promote=promote)
    checked = load_job(job, overrides)
    if not promote:
        checked = checked.model_copy(update={"promote": checked.promote.model_copy(update={"mode": "never"})})
    moment = data_time_of(checked, data_time)
    current = open_run(fill_dates(checked, moment), new_version(), open_store(store), engine, moment)
    with claim(current.home, current.version):
        run_steps(current, steps_of(find_algorithm(checked.algorithm)), run_step)
        return result_of(current)


def open_run(job: Job[Any], version: str, store: Location, engine: str, data_time: datetime) -> Run[Any]:
    """Begin a run, or take up the one of this version where its last step left it."""
    home = job_home(job.name, store)
    return Run(job, version, home, open_engine(engine, home.parent, job.hadoop), data_time)


def run_steps(current: Run[Any], steps: Iterable[Step], runner: Callable[[Run[Any], Step, int], bool]) -> None:
    """Those that apply, each loop to its end."""
    for step in steps:
        iteration = 1
        while step.when(current.job) and not runner(current, step, iteration):
            iteration += 1


def run_step(current: Run[Any], step: Step, iteration: int = 1) -> bool:
    """Run a step, or one iteration of a loop. False means that the loop goes on. A failure is put on record."""
    log.info("%s", step.name_at(iteration))
    try:
        done = call_step(current, step, iteration)
        _record(current)
    except (JobSubmitted, DataFailed):  # The first is no failure, and validation has recorded the second.
        raise
    except BaseException as error:
        _record_failure(current, step, error)
        raise
    return done


def call_step(current: Run[Any], step: Step, iteration: int) -> bool:
    """`run_step`, with no log and no record."""
    current.step = StepRecord(step.name_at(iteration))
    started = time.perf_counter()
    if step.max_iterations:
        done = bool(step.function(current, iteration))
        if not done and iteration >= step.max_iterations:
            raise HeadframeError(f"{step.name} did not finish in {step.max_iterations} iterations.")
    else:
        step.function(current)
        done = True
    current.step.seconds = time.perf_counter() - started
    return done


def result_of(current: Run[Any]) -> Result:
    """What a run came to, once its last step has run."""
    promotion = current.load(PROMOTION)
    return Result(
        current.job.name,
        current.version,
        promotion.path,
        promotion.outcome == "promoted",
        promotion.reason,
        current.load(HEADLINE),
        promotion.outcome,
        promotion.warning is not None,
    )


def _record_failure(current: Run[Any], step: Step, error: BaseException) -> None:
    """Add a row to `runs`, which a retry replaces. It never replaces the gate's verdict."""
    is_expected = isinstance(error, HeadframeError)
    cause = " ".join(str(error).split()) if is_expected else repr(error)
    try:
        registry = Registry(current.home)
        if all(record.outcome in ("stopped", "failed") for record in registry.runs.every_run(current.version)):
            record = RunRecord(
                version=current.version,
                data_time=current.data_time,
                outcome="stopped" if is_expected and step.name == "stage" else "failed",
                reason=f"{step.name}: {cause}"[:REASON_CHARACTERS],
                champion=registry.history.latest().champion,
            )
            registry.runs.add(record, stale_after=None, counts=False)
    except (HeadframeError, OSError) as unrecorded:
        log.warning("The failure of %s is not on record. %s", current.version, unrecorded)


def _record(current: Run[Any]) -> None:
    """Keep `steps`, the records so far. A step that runs again drops those that had followed it."""
    records = current.load(STEPS) if current.has(STEPS) else []
    names = [record.name for record in records]
    kept = names.index(current.step.name) if current.step.name in names else len(names)
    current.save(STEPS, [*records[:kept], current.step])

"""The steps of a comparison: stage and validate once, train every trial, and measure them all."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from headframe.compare.champion import measure_champion, model_bytes
from headframe.compare.measuring import measure
from headframe.compare.results import Comparison, Entry, TrialResult, ranked
from headframe.compare.sharing import QueuingEngine, run_together
from headframe.compare.trials import Trial, for_testing, trials_of
from headframe.core.run import DATASET, MODELS, SAMPLE, Run, StepRecord
from headframe.dates import data_time_of, fill_dates
from headframe.infra.location import Location
from headframe.jobs import JobLike
from headframe.mr_tasks import find_algorithm
from headframe.notebook import as_file
from headframe.pipeline import call_step, open_run, run_steps
from headframe.registry.workspace import claim
from headframe.schemas.errors import HeadframeError, suggest
from headframe.schemas.job import Job
from headframe.steps import new_version, phases_of
from headframe.steps.stage import stage
from headframe.steps.stage.records import STAGED
from headframe.steps.validate.step import judge_data
from headframe.store import open_store

log = logging.getLogger(__name__)

TRIALS_AT_ONCE = 8
"""The driver holds the models of this many."""
_DECIDE_THE_ROWS = {"source", "evaluate", "seed", "shuffle", "splits", "expect"}

Work = Callable[[QueuingEngine], Entry | None]


class _TrialRun(Run[Any]):
    """Its work lies within that of the run which staged its rows."""

    staging: Run[Any]
    notes: list[str]

    @property
    def work(self) -> Location:
        return self.staging.work / "trials" / self.version

    def load(self, key: Any) -> Any:
        return self.staging.load(key) if key in (DATASET, SAMPLE, STAGED) else super().load(key)

    def note(self, message: str) -> None:
        self.notes.append(message)


def compare(
    job: JobLike,
    tries: Mapping[str, Sequence[Any]],
    *,
    data: Any = None,
    store: str | Path | None = None,
    engine: str = "local",
    overrides: Mapping[str, Any] | None = None,
    metric: str | None = None,
    data_time: datetime | None = None,
) -> Comparison:
    """Train every combination of `tries`, such as {"params.max_rules": [10, 30]}, and publish nothing."""
    with ExitStack() as stack:
        path = None if data is None else stack.enter_context(as_file(data))
        trials = trials_of(job, tries, overrides or {}, path)
        entries = {number: _failed(trial, trial.error) for number, trial in enumerate(trials) if trial.error}
        jobs = {number: for_testing(trial.job) for number, trial in enumerate(trials) if trial.job}
        champions: list[Entry] = []
        for numbers in _by_rows(jobs):
            moment = data_time_of(jobs[numbers[0]], data_time)
            staging = open_run(fill_dates(jobs[numbers[0]], moment), new_version(), open_store(store), engine, moment)
            stack.enter_context(claim(staging.home, staging.version))
            try:
                _stage_and_validate(staging)
            except HeadframeError as error:
                entries |= {number: _failed(trials[number], str(error)) for number in numbers}
                continue
            for number in numbers:
                # Here, so that threads do not import one package at once, and no trial's time includes it.
                find_algorithm(jobs[number].algorithm).load()
            works: list[Work] = [partial(_train, trials[number], jobs[number], staging) for number in numbers]
            if not any(each.measured for each in champions):
                works.append(partial(_measure_champion, staging))
            found = list(_in_rounds(works, staging))
            entries |= {number: entry for number, entry in zip(numbers, found, strict=False) if entry}
            champions += filter(None, found[len(numbers) :])
    return _conclude([entries[number] for number in sorted(entries)], champions, list(jobs.values()), metric)


def _by_rows(jobs: dict[int, Job[Any]]) -> list[list[int]]:
    """The numbers of the trials that can share their staged rows."""
    groups = defaultdict(list)
    for number, job in jobs.items():
        groups[find_algorithm(job.algorithm).learns, job.model_dump_json(include=_DECIDE_THE_ROWS)].append(number)
    return list(groups.values())


def _stage_and_validate(run: Run[Any]) -> None:
    """Drift is not judged: it is a matter of the champion, which a comparison cannot replace."""
    log.info("stage")
    run.step = StepRecord("stage")
    stage(run)
    log.info("validate")
    run.step = StepRecord("validate")
    findings = [finding for finding in judge_data(run, run.load(STAGED)) if not finding.success]
    if failures := [finding for finding in findings if finding.stops]:
        raise HeadframeError(" ".join(f"{failure.rule}: {failure.message}" for failure in failures[:3]))
    # A leak would make the comparison meaningless.
    for finding in (finding for finding in findings if finding.rule == "target_leak"):
        run.note(f"{finding.rule}: {finding.message}")


def _in_rounds(works: Sequence[Work], staging: Run[Any]) -> Iterator[Entry | None]:
    for start in range(0, len(works), TRIALS_AT_ONCE):
        log.info("train and measure%s", f" from trial {start + 1}" if start else "")
        yield from run_together(works[start : start + TRIALS_AT_ONCE], staging.engine, staging.work / f"shared-{start}")


def _run_of(job: Job[Any], staging: Run[Any], engine: QueuingEngine) -> _TrialRun:
    run = _TrialRun(job, new_version(), staging.home, engine, staging.data_time)
    run.staging, run.notes = staging, []
    return run


def _train(trial: Trial, job: Job[Any], staging: Run[Any], engine: QueuingEngine) -> Entry:
    run, started = _run_of(job, staging, engine), time.thread_time()
    try:
        run_steps(run, phases_of(find_algorithm(job.algorithm)), call_step)
        seconds, models = time.thread_time() - started + engine.task_seconds, run.load(MODELS)
        tested = [(model, fit) for model, fit in zip(models, run.fits, strict=True) if fit.held_out is not None]
        measured = measure(run, tested, models[-1])
    except Exception as error:  # Whatever is wrong with one trial, the others stand.
        return _failed(trial, str(error) if isinstance(error, HeadframeError) else repr(error))
    result = TrialResult(settings=trial.settings, sections=trial.sections, seconds=seconds, notes=run.notes)
    return Entry(replace(result, model_bytes=model_bytes(models[-1])), measured, run.load(STAGED).key)


def _measure_champion(staging: Run[Any], engine: QueuingEngine) -> Entry | None:
    return measure_champion(_run_of(staging.job, staging, engine))


def _failed(trial: Trial, reason: str) -> Entry:
    return Entry(TrialResult(settings=trial.settings, sections=trial.sections, error=" ".join(reason.split())))


def _conclude(entries: list[Entry], champions: list[Entry], jobs: list[Job[Any]], metric: str | None) -> Comparison:
    algorithms = [find_algorithm(job.algorithm) for job in jobs]
    found = [entry.measured.metrics for entry in entries if entry.measured]
    if metric and found and not any(metric in metrics for metrics in found):
        raise HeadframeError(f"No trial has the metric {metric!r}. {suggest(metric, found[0])}")
    usual = [*(job.promote.metric for job in jobs if job.promote.metric), *(each.gate_metric for each in algorithms)]
    metric = metric or max(usual, key=lambda name: sum(name in metrics for metrics in found), default="")
    best_first = ranked(entries, metric, any(metric in algorithm.lower_is_better for algorithm in algorithms))
    champion = champions[-1].beside(best_first[0], metric) if champions else None
    return Comparison(metric, [entry.beside(best_first[0], metric) for entry in best_first], champion)

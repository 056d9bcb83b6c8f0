"""Bringing a run up to a task's step.

A task usually finds every earlier step done. If the data has been mended since a failure, or the graph has changed
with the job file, it runs those first.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from headframe.core.run import STEPS, Run
from headframe.infra.mapreduce import Engine
from headframe.ingest.files import find_files
from headframe.ingest.table import open_table
from headframe.mr_tasks import find_algorithm
from headframe.operators.account import Account
from headframe.operators.base import Progress
from headframe.pipeline import run_step
from headframe.registry import Registry
from headframe.schemas.errors import HeadframeError
from headframe.steps import Step, steps_of
from headframe.steps.stage.records import STAGED

log = logging.getLogger(__name__)


def column_names(run: Run[Any]) -> list[str]:
    """The source's column names, which a log may show. Empty if it cannot be read, or if its lines are baskets."""
    source = run.job.source
    if run.has(STAGED):
        return run.load(STAGED).spec.names
    with suppress(HeadframeError, OSError):
        if source.target is not None or source.item is not None:
            return open_table(find_files(source.path, run.home.connection), source).spec.names
    return []


def rewind(run: Run[Any], account: Account, name: str) -> None:
    """For a task that starts: forget its own step, if it is being run again, and all that it must not build on."""
    was_final = account.failure and account.failure["final"]
    if name == "stage" or (was_final and "publish" not in account.done and _source_has_changed(run)):
        if name != "stage":
            log.info("The source has changed since the failure, so the run begins again from it.")
        (run.work / "state").delete()
        run.draft.delete()
        account.done, account.iterations = [], 0
    elif name in account.done:
        account.done, account.iterations = account.done[: account.done.index(name)], 0
    account.failure = None
    account.save()


def advance(run: Run[Any], account: Account, name: str, progress: Progress, open_engine: Callable[[], Engine]) -> None:
    """Run each step that is not done, up to the one of this name."""
    steps = {step.name: step for step in steps_of(find_algorithm(run.job.algorithm))}
    for step in (steps[each] for each in account.steps[: account.steps.index(name) + 1]):
        while step.name not in account.done:
            if step.name in ("gate", "promote"):
                _forget_jobs_of_another_champion(run, progress)
            run.engine = open_engine()
            if step.max_iterations:
                log.info("::group::%s, iteration %d", step.name, account.iterations + 1)
            try:
                finished = _run(run, step, account.iterations + 1, progress)
            finally:
                if step.max_iterations:
                    log.info("::endgroup::")
            account.done, account.iterations = (
                ([*account.done, step.name], 0) if finished else (account.done, account.iterations + 1)
            )
            account.save()


def _run(run: Run[Any], step: Step, iteration: int, progress: Progress) -> bool:
    finished = run_step(run, step, iteration)
    if progress.submissions:
        # The step timed only its last replay.
        records = run.load(STEPS)
        records[-1].seconds = time.time() - progress.step_began
        run.save(STEPS, records)
    progress.submissions, progress.step_began = [], time.time()
    return finished


def _forget_jobs_of_another_champion(run: Run[Any], progress: Progress) -> None:
    champion = Registry(run.home).history.latest().champion
    if champion != progress.champion:
        progress.submissions, progress.champion = [], champion


def _source_has_changed(run: Run[Any]) -> bool:
    if not run.has(STAGED):
        return False
    paths = run.job.input_paths.values()
    now = [(file.location.uri, file.fingerprint) for path in paths for file in find_files(path, run.home.connection)]
    return now != [(file.path, file.fingerprint) for file in run.load(STAGED).files]

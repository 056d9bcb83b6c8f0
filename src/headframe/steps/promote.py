"""The `promote` step. It may be killed at any point and run again."""

import logging
from dataclasses import dataclass, fields
from typing import Any

from headframe.core.run import Run, Saved
from headframe.registry import Registry, workspace
from headframe.registry.history import Event
from headframe.registry.runs import RunRecord
from headframe.steps.gate import Verdict, weigh
from headframe.steps.validate.step import record_run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Promotion:
    path: str
    """The version's folder."""
    outcome: str
    reason: str
    warning: str | None
    """That the champion is stale, if it is."""


PROMOTION = Saved[Promotion]("promotion")
REWEIGHED = Saved[Verdict]("reweighed")


def promote(run: Run[Any]) -> None:
    """Record the verdict, move the champion if it passed, and apply retention."""
    registry = Registry(run.home)
    version = registry.resolve(run.version)
    published = Verdict(**version.manifest["verdict"])

    def decide(latest: Event) -> Event | None:
        since = list(registry.history.newest_first(after=published.sequence))
        if any(event.version == run.version for event in since):
            return None
        verdict = published
        if any(event.action not in ("refused", "expired") for event in since):
            # Another run, or someone by hand, has changed or pinned the champion since the gate met it.
            verdict = weigh(run, version, latest)
            run.save(REWEIGHED, verdict)
        if verdict.passed:
            return latest.with_champion("promoted", run.version, verdict.reason)
        return latest.then("refused", run.version, verdict.reason)

    registry.record(decide)
    verdict = run.load(REWEIGHED) if run.has(REWEIGHED) else published
    shared = {field.name: getattr(verdict, field.name) for field in fields(RunRecord) if hasattr(verdict, field.name)}
    record = record_run(run, **shared)
    if record.warning:
        log.warning("  %s", record.warning)
    run.save(PROMOTION, Promotion(version.folder.uri, record.outcome, record.reason, record.warning))
    workspace.sweep(run.home)
    registry.retain(run.job.keep)

"""The `promote` step. It may be killed at any point and run again."""

from dataclasses import dataclass
from typing import Any

from headframe.core.run import Run, Saved
from headframe.registry import Registry, workspace
from headframe.registry.history import Event
from headframe.steps.gate import Verdict, weigh


@dataclass(frozen=True)
class Promotion:
    path: str
    """The version's folder."""
    promoted: bool
    reason: str


PROMOTION = Saved[Promotion]("promotion")


def promote(run: Run[Any]) -> None:
    """Record the verdict, move the champion if it passed, and apply retention."""
    registry = Registry(run.home)
    version = registry.resolve(run.version)
    verdict = Verdict(**version.manifest["verdict"])

    def recorded() -> Event | None:
        events = registry.history.newest_first(after=verdict.sequence)
        return next((event for event in events if event.version == run.version), None)

    def decide(latest: Event) -> Event | None:
        if recorded():
            return None
        final = verdict
        if latest.champion != verdict.champion:
            # Another run or a rollback has changed the champion since the gate met it.
            final = weigh(run, version, latest)
        if final.passed and not latest.pinned:
            return latest.with_champion("promoted", run.version, final.reason)
        return latest.then("refused", run.version, final.reason)

    registry.record(decide)
    outcome = recorded()
    assert outcome is not None
    run.save(PROMOTION, Promotion(version.folder.uri, outcome.champion == run.version, outcome.reason))
    workspace.sweep(run.home)
    registry.retain(run.job.keep)

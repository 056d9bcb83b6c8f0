"""The earlier runs that speak of today's data."""

from contextlib import suppress
from typing import Any

from headframe.core.run import Run
from headframe.registry import Registry, Version
from headframe.registry.runs import RunRecord
from headframe.schemas.errors import HeadframeError
from headframe.steps.gate.recorded import Recorded
from headframe.steps.gate.shifts import is_alike
from headframe.steps.validate.step import ARRIVAL, FAILED

BROKEN = "broken"
"""Among a run's changes: its targets were noise, or a column gave them away."""
LONGEST_GAP = 2
"""How many runs of some other fault may interrupt a change."""


def earlier_runs(run: Run[Any], today: Recorded, champion: str | None) -> list[RunRecord]:
    """Newest first. A run that was stopped, or had a fault of its own, neither extends a streak nor ends one."""
    registry = Registry(run.home)
    records = [
        record
        for record in registry.runs.on_other_data(champion, run.load(ARRIVAL).data)
        if record.outcome != "stopped" and BROKEN not in record.changes
    ]
    for gap, record in enumerate(records[: LONGEST_GAP + 1]):
        if _is_like(registry.at(record.version), today):
            return records[gap:]
    return records


def is_like_stopped_run(run: Run[Any], today: Recorded, champion: str | None) -> bool:
    """Whether today's classes and columns are those of the last run that drift stopped."""
    records = Registry(run.home).runs.on_other_data(champion, run.load(ARRIVAL).data)
    name = next((record.version for record in records if record.outcome == "stopped"), None)
    return name is not None and _is_like(Version(name, run.home / FAILED / name), today)


def _is_like(earlier: Version, today: Recorded) -> bool:
    with suppress(HeadframeError):  # Retention may have removed it.
        return is_alike(Recorded(earlier), today)
    return False

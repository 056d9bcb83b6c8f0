"""Rows of `runs` for the runs from before a store had that table."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from headframe.registry.history import Event
from headframe.registry.runs import RunRecord
from headframe.registry.version import Version
from headframe.schemas.errors import HeadframeError


def past_run(decision: Event, version: Version) -> RunRecord:
    """From the gate's decision and, unless retention has removed it, the version's manifest."""
    record = RunRecord(
        version=version.name,
        created=decision.time,
        data_time=decision.time,
        outcome="promoted" if decision.action == "promoted" else "refused",
        reason=decision.reason,
        champion=decision.previous,
    )
    with suppress(HeadframeError):
        manifest, metric = version.manifest, version.manifest["verdict"]["metric"]
        return replace(
            record,
            data_time=datetime.fromisoformat(manifest["data_time"]),
            source_rows=manifest["rows_staged"],
            metric=metric,
            value=manifest["metrics"].get(metric),
            baseline=manifest["metrics"].get(f"baseline_{metric}"),
        )
    return record

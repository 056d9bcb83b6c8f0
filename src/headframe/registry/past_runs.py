"""Rows of `runs` for the runs from before a store had that table."""

import math
from contextlib import suppress
from dataclasses import replace

from headframe.registry.history import Event
from headframe.registry.runs import RunRecord
from headframe.registry.version import Version, headline_of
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
        figures = {name: value for name, value in headline_of(manifest).items() if not math.isnan(value)}
        return replace(
            record,
            data_time=version.data_time,
            source_rows=manifest["rows_staged"],
            metric=metric,
            value=figures.get(metric),
            baseline=figures.get(f"baseline_{metric}"),
        )
    return record

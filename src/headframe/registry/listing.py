"""What became of each version, for `versions` and `show`."""

import math
from typing import Any

from headframe.registry.catalog import Registry
from headframe.registry.history import Event
from headframe.registry.version import Version
from headframe.schemas.errors import HeadframeError

_STATUS = {"promoted": "former", "overridden": "former", "rolled_back": "former", "refused": "refused"}


def describe(registry: Registry, versions: list[Version]) -> list[dict[str, Any]]:
    """Status is champion, former, refused, undecided (its run has not got that far), expired or damaged."""
    champion = registry.champion()
    decisions: dict[str, Event] = {}
    order: dict[str, float] = {}
    for event in registry.history.newest_first():
        if event.action != "released":
            decisions.setdefault(event.version, event)
        if event.action in ("promoted", "refused"):
            order[event.version] = event.sequence
        if all(version.name in order for version in versions):
            break
    # Not by name, which a clock set back would put out of order.
    oldest_first = sorted(versions, key=lambda version: order.get(version.name, math.inf))
    rows = [_describe(version, version == champion, decisions.get(version.name)) for version in oldest_first]
    raised = flags(registry)
    return [row | {flag: row["champion"] and flag in raised for flag in ("pinned", "stale")} for row in rows]


def flags(registry: Registry) -> dict[str, str]:
    """A sentence for each of `pinned` and `stale` that holds of the champion."""
    latest, raised = registry.history.latest(), {}
    if latest.pinned:
        raised["pinned"] = f"The champion is pinned until `headframe release {registry.home.name}`."
    if warning := next(filter(None, (record.warning for record in registry.runs.since(latest.champion))), None):
        raised["stale"] = warning
    return raised


def _describe(version: Version, is_champion: bool, decision: Event | None) -> dict[str, Any]:
    row = {"version": version.name, "path": version.folder.uri, "champion": is_champion}
    try:
        manifest = version.manifest
    except HeadframeError as error:
        return {**row, "status": "damaged", "reason": str(error)}
    status = _STATUS.get(decision.action, decision.action) if decision else "undecided"
    return {
        **row,
        "status": "champion" if is_champion else status,
        "reason": decision.reason if decision else manifest["verdict"]["reason"],
        "algorithm": manifest["job"]["algorithm"],
        "metric": manifest["verdict"]["metric"],
        **{key: manifest[key] for key in ("created", "data_time", "rows_read", "metrics")},
    }

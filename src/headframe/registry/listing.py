"""What became of each version, for `versions` and `show`."""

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
    for event in registry.history.newest_first():
        decisions.setdefault(event.version, event)
        if all(version.name in decisions for version in versions):
            break
    return [_describe(version, version == champion, decisions.get(version.name)) for version in versions]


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

"""What the Models page shows of a job."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from headframe.core.charts import Listing, Plot, Series
from headframe.infra import parquet
from headframe.registry import Registry
from headframe.registry.listing import describe, flags
from headframe.registry.version import headline_of
from headframe.report.drawing import number
from headframe.report.sections import title
from headframe.schemas.errors import HeadframeError

SHOWN_RUNS = 60
SHOWN_DECISIONS = 25
SHOWN_SCORES = 10

Row = dict[str, Any]
_DECISIONS = {"overridden": "promoted by hand", "rolled_back": "rolled back"}


def overview(registry: Registry, compared: tuple[str | None, str | None], every_decision: bool) -> dict[str, Any]:
    published = {version.name: version for version in registry.versions()}
    versions = describe(registry, list(published.values()))[::-1]
    manifests = {row["version"]: published[row["version"]].manifest for row in versions if "metrics" in row}
    versions = [
        row | {"metrics": headline_of(manifests[row["version"]])} if "metrics" in row else row for row in versions
    ]
    runs = list(map(vars, islice(registry.runs.every_run(), None if every_decision else SHOWN_RUNS)))
    champion, latest = next((row for row in versions if row["champion"]), None), registry.history.latest()
    whole = [row["version"] for row in sorted(versions, key=lambda row: not row["champion"]) if "metrics" in row]
    pair = [name if name and name in whole else default for name, default in zip(compared, whole, strict=False)]
    decisions = _decisions(registry, runs, None if every_decision else SHOWN_DECISIONS + 1)
    return {
        "champion": champion,
        "since": champion and _champion_since(registry),
        "latest": latest,
        "stale": flags(registry).get("stale"),
        "versions": versions,
        "trend": _trend(runs[:SHOWN_RUNS], versions, latest.champion),
        "choices": whole,
        "pair": pair,
        "comparison": _comparison([manifests[name] for name in pair]) if len(pair) == 2 else None,
        "decisions": decisions if every_decision else decisions[:SHOWN_DECISIONS],
        "more_decisions": not every_decision and len(decisions) > SHOWN_DECISIONS,
        "scores": list(_scores(registry)),
    }


def age(moment: datetime | str) -> str:
    seconds = (datetime.now(UTC) - _moment(moment)).total_seconds()
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if (count := int(seconds // length)) >= 1:
            return f"{count:,} {unit}{'s' * (count > 1)} ago"
    return "just now"


def in_utc(moment: datetime | str) -> str:
    return f"{_moment(moment).astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _moment(moment: datetime | str) -> datetime:
    return datetime.fromisoformat(moment) if isinstance(moment, str) else moment


def _champion_since(registry: Registry) -> datetime | None:
    return next((event.time for event in registry.history.newest_first() if event.previous != event.champion), None)


def _trend(runs: list[Row], versions: list[Row], champion: str | None) -> Plot | None:
    """The headline metric over time. `runs` outlives retention, but lacks versions that older releases published."""
    known = {run["version"] for run in runs}
    older = [
        {**row, "value": row["metrics"].get(row["metric"]), "outcome": "refused" if row["status"] == "refused" else ""}
        for row in versions
        if "metrics" in row and row["version"] not in known and len(runs) < SHOWN_RUNS
    ]
    measured = [run for run in [*runs, *older] if run["value"] is not None]
    measured.sort(key=lambda run: _moment(run["created"]))
    if not measured:
        return None
    metric = measured[-1]["metric"]
    shown = list(enumerate((run for run in measured if run["metric"] == metric), 1))

    def points(key: str, *outcomes: str) -> tuple[list[int], list[float]]:
        found = {x: run[key] for x, run in shown if run.get(key) is not None and run["outcome"] in outcomes}
        return list(found), list(found.values())

    everything = ("promoted", "held", "refused", "")
    best = {x: run["value"] for x, run in shown if run["version"] == champion}
    series = [
        Series(*points("value", *everything), "thin"),
        Series(*points("baseline", *everything), "thin", 5, "baseline"),
        Series(*points("live_value", *everything), "thin", 3, "champion, on later rows"),
        Series(*points("value", "promoted", ""), "dots", 0, "promoted"),
        Series(*points("value", "held", "refused"), "dots", 1, "held or refused"),
        Series(list(best), list(best.values()), "dots", 2, "champion"),
    ]
    others = (
        f" {left:,} runs that were judged by another metric are left out."
        if (left := len(measured) - len(shown))
        else ""
    )
    first, last = (in_utc(shown[end][1]["created"]) for end in (0, -1))
    return Plot(
        f"{title(metric)} over time",
        f"Each run on its own evaluation rows, from {first} to {last}.{others}",
        series=[each for each in series if len(each.x)],
        x_label="run, oldest first",
    )


def _comparison(manifests: list[Row]) -> Listing:
    """Every metric, and the settings and facts in which the two differ."""
    judged = f"baseline_{manifests[0]['verdict']['metric']}"
    figures = [
        {name: value for name, value in headline_of(each).items() if name == judged or not name.startswith("baseline_")}
        for each in manifests
    ]
    rows = [["Data of", *(in_utc(manifest["data_time"]) for manifest in manifests)]]
    rows += [["Rows read", *(number(manifest["rows_read"]) for manifest in manifests)]]
    rows += [[title(metric), *(number(each.get(metric)) for each in figures)] for metric in figures[0] | figures[1]]
    settings = [dict(_flattened(manifest["job"])) for manifest in manifests]
    for key in settings[0] | settings[1]:
        if len(set(values := [each.get(key, "null") for each in settings])) > 1:
            rows.append([key, *values])
    return Listing("Side by side", header=["", *(manifest["version"] for manifest in manifests)], rows=rows)


def _flattened(settings: Row, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if key == "properties":  # Hadoop's may hold secrets.
            continue
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)


def _decisions(registry: Registry, runs: list[Row], most: int | None) -> list[Row]:
    """Newest first: the history, and the runs that ended before the gate."""
    held = {run["version"] for run in runs if run["outcome"] == "held"}
    rows = []
    for event in islice((each for each in registry.history.newest_first() if each.action != "expired"), most):
        what: str = "held" if event.action == "refused" and event.version in held else event.action
        if event.action == "overridden" and event.previous == event.champion:
            what = "put on hold"
        rows.append({"time": event.time, "what": _DECISIONS.get(what, what), **_about(vars(event))})
    early = (run for run in runs if run["outcome"] not in ("promoted", "held", "refused"))
    rows += [{"time": run["created"], "what": run["outcome"], **_about(run)} for run in early]
    return sorted(rows, key=lambda row: row["time"], reverse=True)[:most]


def _about(record: Row) -> Row:
    return {key: record[key] for key in ("version", "reason")}


def _scores(registry: Registry) -> Iterator[Row]:
    folder = registry.home / "scoring"
    files = [entry.location for entry in (folder / "runs").children() if entry.location.name[0].isdecimal()]
    for file in reversed(files[-SHOWN_SCORES:]):
        with suppress(HeadframeError, FileNotFoundError):
            [run] = parquet.read_file(file).to_pylist()
            findings = parquet.read_file(folder / "findings" / file.name).to_pylist()
            shifts = [each for each in findings if each["rule"] == "shift" and each["observed"] is not None]
            yield run | {
                "shift": max(shifts, key=lambda each: each["observed"], default=None),
                "drift": [each["message"] for each in findings if not each["success"]],
            }

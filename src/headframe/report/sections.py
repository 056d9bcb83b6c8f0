"""The parts of the report that all algorithms share."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.charts import Bar, Bars, Chart, Listing, Plot, Series
from headframe.core.run import StepRecord
from headframe.registry import Version
from headframe.registry.version import headline_of
from headframe.report.drawing import number
from headframe.schemas.errors import HeadframeError

SHOWN_VERSIONS = 20
LISTED_VERSIONS = 8
SHOWN_ROWS = 100

History = dict[str, dict[str, float]]
"""Each version's figures on its own evaluation rows, oldest first."""


def history_of(earlier: list[Version], champion: str | None) -> History:
    history = {}
    for version in earlier:
        if version.name == champion or version in earlier[-SHOWN_VERSIONS:]:
            # One damaged version must not keep the next from being published.
            with suppress(HeadframeError):
                history[version.name] = (
                    headline_of(version.manifest) | version.figures("train") | version.figures("test")
                )
    return history


def history_charts(history: History, metrics: list[str], champion: str | None) -> Iterator[Chart]:
    """The last of `history` is this version, and the first of `metrics` is drawn."""
    if len(history) < 2 or not metrics:
        return
    names, metric = list(history), metrics[0]
    places = range(1 - len(names), 1)
    values = [figures.get(metric, float("nan")) for figures in history.values()]
    series = [
        Series(places, values),
        Series(places, values, "dots"),
        Series([0], values[-1:], "dots", 1, "this version"),
    ]
    if champion in history:
        series.append(Series([places[names.index(champion)]], [values[names.index(champion)]], "dots", 2, "champion"))
    caption = f"Each of the latest {len(names)} versions, on its own evaluation rows."
    yield Plot(f"{title(metric)} by version", caption, series=series, x_label="versions from this one")
    marks = {names[-1]: " (this one)", champion: " (champion)"}
    yield Listing(
        "Latest versions",
        f"The newest {LISTED_VERSIONS}." if names[LISTED_VERSIONS:] else "",
        header=["Version", *map(title, metrics)],
        rows=[[name + marks.get(name, ""), *map(history[name].get, metrics)] for name in names[::-1][:LISTED_VERSIONS]],
    )


class CheckLine(NamedTuple):
    success: bool
    rule: str
    message: str


def check_lines(validation: pa.Table) -> tuple[list[CheckLine], list[CheckLine], int]:
    """Warnings and the job file's own expectations; the other passes, with a line per rule; and how many are cut."""
    own = pc.field("suite") == "expect"
    prominent = validation.filter(own | ~pc.field("success")).sort_by("success")
    passed = validation.filter(~own & pc.field("success")).select(["rule", "message"]).to_pylist()
    columns = Counter(row["rule"] for row in passed)
    messages = {row["rule"]: row["message"] for row in passed}
    return (
        [CheckLine(row["success"], row["rule"], row["message"]) for row in prominent[:SHOWN_ROWS].to_pylist()],
        [
            CheckLine(True, rule, messages[rule] if n == 1 else f"Holds for {n:,} columns.")
            for rule, n in columns.items()
        ],
        max(len(prominent) - SHOWN_ROWS, 0),
    )


def drift_charts(drift: pa.Table) -> Iterator[Chart]:
    if not len(drift):
        return
    order = [("change", "ascending"), ("shift", "descending")]
    rows = drift.sort_by(order).slice(0, 12).to_pylist()
    yield Listing(
        "Drift from the champion's data",
        "Shift is the population stability index."
        + (f" The {len(rows)} most changed of {len(drift):,} columns." if len(drift) > len(rows) else ""),
        header=["Column", "Shift", "Missing, %", "Before, %", "New values, %", "Change"],
        rows=[
            [
                row["column"],
                row["shift"] and round(row["shift"], 3),
                *(_percent(row[name]) for name in ("missing_share", "champion_missing_share", "new_share")),
                row["change"] or ", ".join(row["new_categories"] or []),
            ]
            for row in rows
        ],
        gauge="Shift",
    )


def column_listing(columns: list[dict[str, Any]], profiles: pa.Table, read_spec: dict[str, Any]) -> Listing:
    rows: list[list[Any]] = []
    for column, profile in zip(columns, profiles.slice(0, SHOWN_ROWS).to_pylist(), strict=False):
        if profile["rows"] is None:
            missing, values = None, column["reason"]
        else:
            missing = _percent(profile["missing"] / max(profile["rows"], 1))
            in_range = " to ".join(number(profile[end]) for end in ("low", "high") if profile[end] is not None)
            values = in_range if column["kind"] == "numeric" else f"{len(profile['categories']):,} distinct"
        rows.append([column["name"], column["role"], column["kind"], values, missing])
    caption = f"The first {len(rows)} of {len(columns):,}. " if len(columns) > len(rows) else ""
    if known := [f"{key.replace('_', ' ')} {value!r}" for key, value in read_spec.items() if value or value is False]:
        caption += f"Read with {', '.join(known)}."
    return Listing("Columns", caption, header=["Column", "Role", "Kind", "Values", "Missing, %"], rows=rows)


def file_listing(files: list[dict[str, Any]]) -> Listing:
    rows = [(file["path"], file["part"], file["rows"], file["size"]) for file in files[:10]]
    caption = f"The first {len(rows)} of {len(files):,}." if len(files) > len(rows) else ""
    return Listing("Input files", caption, header=["File", "For", "Rows", "Bytes"], rows=rows)


def time_bars(steps: list[StepRecord]) -> Bars:
    """A loop's iterations share one bar."""
    phases = defaultdict(list)
    for step in steps:
        phases[re.sub(r"-\d+$", "", step.name)].append(step.seconds)
    bars = [
        Bar(f"{name} \N{MULTIPLICATION SIGN} {len(times)}" if times[1:] else name, [sum(times)], f"{sum(times):,.2f} s")
        for name, times in phases.items()
    ]
    seconds, jobs = sum(step.seconds for step in steps), sum(len(step.jobs) for step in steps)
    return Bars("Time per phase", f"{seconds:,.1f} s before publishing. MapReduce jobs: {jobs}.", bars=bars)


def title(metric: str) -> str:
    words = [word.upper() if word in ("rmse", "mae", "r2", "tpr", "auc", "f1") else word for word in metric.split("_")]
    return " ".join([words[0][:1].upper() + words[0][1:], *words[1:]])


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 2)

"""How a run's data differs from the champion's training data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from headframe.ingest.spec import ColumnSpec
from headframe.schemas.validation import SAMPLES
from headframe.steps.stage.records import Staged
from headframe.steps.validate.profile import histogram, sampled_numbers
from headframe.steps.validate.statistics import Statistic, percent

COMMONEST = 20
"""How many categories get a bin of their own in the stability index."""

Row = dict[str, Any]
"""Of the `profile` or the `drift` table."""


def compare(staged: Staged, champion_profile: pa.Table) -> tuple[list[Row], list[Statistic]]:
    """The rows of the `drift` table, and the figures that the job file's `drift` bounds."""
    before = {row["column"]: row for row in champion_profile.to_pylist()}
    now = {column.name: column for column in staged.columns}
    used = [name for name, column in now.items() if column.role != "ignored"]
    used += [name for name, row in before.items() if row["role"] != "ignored"]
    rows = [_compare_column(name, before.get(name), now.get(name), staged) for name in dict.fromkeys(used)]
    return rows, [
        *_row_statistics(
            max(row["rows"] or 0 for row in before.values()), max(p.rows for p in staged.profiles.values())
        ),
        *(statistic for row in rows for statistic in _column_statistics(row)),
    ]


def stability_index(before: np.ndarray, now: np.ndarray) -> float:
    """The population stability index of two histograms, less what chance alone gives samples of their sizes."""
    filled = before + now > 0
    before, now = before[filled], now[filled]
    # Half a row in each bin keeps the logarithm finite.
    p, q = ((counts + 0.5) / (counts + 0.5).sum() for counts in (before, now))
    by_chance = (len(p) - 1) * (1 / before.sum() + 1 / now.sum())
    return max(0.0, float((q - p) @ np.log(q / p) - by_chance))


def _compare_column(name: str, before: Row | None, now: ColumnSpec | None, staged: Staged) -> Row:
    row: Row = {"column": name}
    if before is None or before["rows"] is None:
        return row | {"change": "added"}
    row["champion_missing_share"] = before["missing"] / before["rows"]
    if now is None:
        return row | {"change": "removed"}
    if now.kind == "empty" and now.is_left_out:
        return row | {"change": "emptied", "missing_share": 1.0}
    if now.role == "ignored":
        return row | {"change": "ignored"}
    profile = staged.profiles[name]
    row["missing_share"] = profile.missing / profile.rows
    if (now.kind, now.role) != (before["kind"], before["role"]):
        return row | {"change": f"changed from a {before['kind']} {before['role']} to a {now.kind} {now.role}"}
    if now.kind != "numeric":
        return row | _compare_categories(
            dict(zip(before["categories"], before["counts"], strict=True)), profile.categories
        )
    if before["edges"] and len(values := sampled_numbers(staged, name)):
        row["shift"] = stability_index(np.array(before["counts"]), histogram(values, np.array(before["edges"])))
    return row


def _compare_categories(before: dict[str, int], now: dict[str, int]) -> Row:
    if not (before and now):
        return {}
    new = sorted((name for name in now if name not in before), key=now.__getitem__, reverse=True)
    commonest = sorted(before, key=before.__getitem__, reverse=True)[:COMMONEST]

    def bins(counts: dict[str, int]) -> np.ndarray:
        own = [counts.get(name, 0) for name in commonest]
        return np.array([*own, sum(counts.values()) - sum(own)])

    return {
        "new_share": sum(now[name] for name in new) / sum(now.values()),
        "new_categories": new[:SAMPLES],
        "shift": stability_index(bins(before), bins(now)),
    }


def _row_statistics(before: int, now: int) -> Iterator[Statistic]:
    change = (now - before) / before
    words = f"The source has {now:,} rows, where the champion's had {before:,} ({change:+.0%})."
    yield Statistic("rows_lost" if change <= 0 else "rows_gained", None, abs(change), words)


def _column_statistics(row: Row) -> Iterator[Statistic]:
    name, change = row["column"], row.get("change")
    words = f"{name!r} was {change} since the champion." if change else f"{name!r} has its kind and role still."
    yield Statistic("columns_changed", name, bool(change), words)
    if "missing_share" in row:
        now, before = row["missing_share"], row["champion_missing_share"]
        words = f"{name!r} is missing in {percent(now)} of rows, against {percent(before)} for the champion."
        yield Statistic("missing_gained", name, now - before, words)
    if "new_share" in row:
        new = row["new_categories"]
        such_as = f", such as {', '.join(map(repr, new))}" if new else ""
        words = f"{percent(row['new_share'])} of the values of {name!r} are new since the champion{such_as}."
        yield Statistic("new_categories", name, row["new_share"], words, new)
    if "shift" in row:
        words = f"The distribution of {name!r} has moved by {row['shift']:.2f} (population stability index)."
        yield Statistic("shift", name, row["shift"], words)

"""How data differs from the champion's training data, as plain functions of the rows of two `profile` tables."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

import numpy as np

from headframe.schemas.promotion import LASTING_RUNS
from headframe.schemas.validation import SAMPLES
from headframe.steps.validate.profile import Row, category_counts, digest, row_count
from headframe.steps.validate.statistics import Statistic, percent

COMMONEST = 20
"""How many categories get a bin of their own in the stability index."""


def compare(before: list[Row], now: list[Row], usual_rows: int = 0) -> tuple[list[Row], list[Statistic]]:
    """The rows of the `drift` table, and the figures that the job file's `drift` bounds.

    The numbers in `now` are binned by the edges in `before`. Rows count as lost only below `usual_rows`, if given.
    """
    old, new = ({row["column"]: row for row in profile} for profile in (before, now))
    used = dict.fromkeys(row["column"] for row in [*now, *before] if row["role"] != "ignored")
    rows = [_compare_column(name, old.get(name), new.get(name)) for name in used]
    return rows, [
        _row_statistic(row_count(before), row_count(now), usual_rows),
        *(statistic for row in rows for statistic in _column_statistics(row)),
    ]


def repeats(before: list[Row], now: list[Row]) -> bool:
    """Whether `before` is of the rows of `now`, delivered several times over."""
    times = row_count(before) // row_count(now)

    def repeated(row: Row) -> Row:
        counts = {"counts": [times * count for count in row["counts"]]} if row.get("categories") else {}
        return row | counts | {name: times * row[name] for name in ("rows", "missing") if name in row}

    return digest(before) == digest(list(map(repeated, now)))


def targets_lost(before: float, now: float) -> Statistic:
    """From the shares of rows that were read and not staged."""
    words = f"{percent(now)} of the rows have no target or were rejected, against {percent(before)} for the champion."
    return Statistic("targets_lost", None, now - before, words)


def lasting(stops: Collection[str], earlier: Iterable[Collection[str]]) -> bool:
    """Whether enough runs in a row have had all these stops. `earlier` are of runs on other data, newest first."""
    recent = list(islice(earlier, LASTING_RUNS - 1))
    return len(recent) == LASTING_RUNS - 1 and all(set(stops) <= set(found) for found in recent)


def stability_index(before: np.ndarray, now: np.ndarray) -> float:
    """The population stability index of two histograms, less what chance alone gives samples of their sizes."""
    filled = before + now > 0
    before, now = before[filled], now[filled]
    # Half a row in each bin keeps the logarithm finite.
    p, q = ((counts + 0.5) / (counts + 0.5).sum() for counts in (before, now))
    by_chance = (len(p) - 1) * (1 / before.sum() + 1 / now.sum())
    return max(0.0, float((q - p) @ np.log(q / p) - by_chance))


def _compare_column(name: str, before: Row | None, now: Row | None) -> Row:
    row: Row = {"column": name}
    if before is None or before["rows"] is None:
        return row | {"change": "added"}
    row["champion_missing_share"] = before["missing"] / before["rows"]
    if now is None:
        return row | {"change": "removed"}
    if now["role"] == "ignored":
        return row | ({"change": "emptied", "missing_share": 1.0} if now["kind"] == "empty" else {"change": "ignored"})
    row["missing_share"] = now["missing"] / now["rows"]
    if (now["kind"], now["role"]) != (before["kind"], before["role"]):
        return row | {"change": f"changed from a {before['kind']} {before['role']} to a {now['kind']} {now['role']}"}
    if now["kind"] != "numeric":
        return row | _compare_categories(category_counts(before), category_counts(now))
    if before["edges"] and any(counts := now.get("counts", ())):
        row["shift"] = stability_index(np.array(before["counts"]), np.array(counts))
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


def _row_statistic(before: int, now: int, usual: int) -> Statistic:
    words = f"The source has {now:,} rows, where the champion's had {before:,} ({now / before - 1:+.0%})"
    if now > before:
        return Statistic("rows_gained", None, (now - before) / before, f"{words}.")
    if not 0 < usual < before:
        return Statistic("rows_lost", None, (before - now) / before, f"{words}.")
    return Statistic("rows_lost", None, max(usual - now, 0) / usual, f"{words} and {usual:,} is usual.")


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

"""Changes that show in the data itself: in the classes' shares, in the baskets, or in a column's values."""

import math

import numpy as np

from headframe.steps.gate.recorded import Published, Recorded, shift_of
from headframe.steps.stage.records import Staged
from headframe.steps.validate import drift
from headframe.steps.validate.profile import Row, category_counts, profile_rows
from headframe.steps.validate.statistics import percent

ODDS_RATIO, RATE_ERRORS = 1.4, 3.6
"""A class's share has moved when its odds change by this factor, and by this many standard errors."""
NEW_ITEMS, BASKET_RATIO = 0.25, 1.25
"""Baskets have changed when this share of the items bought is new, or their size changes by this factor."""
STEADY, MOVED, FAR = 0.1, 0.2, 0.5
"""Population stability indexes."""


def rates_moved(earlier: Recorded, today: Recorded) -> str | None:
    """The greatest sudden change in the share of a class, or in what baskets hold."""
    before, now = (
        next(row for row in side.profile if row["role"] == "target" or row["kind"] == "items")
        for side in (earlier, today)
    )
    return _baskets_moved(before, now) if now["kind"] == "items" else _classes_moved(_classes(before), _classes(now))


def is_alike(one: Recorded, other: Recorded) -> bool:
    """Whether two runs' data have the same rates, and differ from the champion's in the same columns."""
    pairs = (sorted(side.shifts.get(name, 0) for side in (one, other)) for name in one.shifts | other.shifts)
    return not any(least < STEADY and most > FAR for least, most in pairs) and not rates_moved(one, other)


def is_as_before(earlier: Recorded, today: Recorded, staged: Staged) -> bool:
    """Whether today's data has the rates and the columns of a version that is not the champion."""
    columns, _ = drift.compare(earlier.profile, profile_rows(staged, earlier.profile))
    return max(map(shift_of, columns)) < STEADY and not rates_moved(earlier, today)


def moved_column(champion: Published, today: Recorded) -> str | None:
    """The target, or a column that the champion uses, if it used to be steady and has moved far."""
    names = [column.name for column in (champion.version.target, *champion.version.model.inputs) if column]
    return next((name for name in names if champion.shifts.get(name, 0) < FAR < today.shifts.get(name, 0)), None)


def _classes(target: Row) -> dict[str, int]:
    # A numeric target of 0 and 1 has a bin for each.
    is_binary = (target["edges"] or [])[1:] == [0, 1]
    return dict(zip("01", target["counts"][1:], strict=False)) if is_binary else category_counts(target)


def _classes_moved(old: dict[str, int], new: dict[str, int]) -> str | None:
    if not (old and new):
        return None
    labels = sorted(old | new)
    a, b = (np.array([counts.get(label, 0) for label in labels]) for counts in (old, new))
    p, q, pooled = a / a.sum(), b / b.sum(), (a + b) / (a.sum() + b.sum())
    log_odds = np.abs(np.log((a + 0.5) / (a.sum() - a + 0.5) / (b + 0.5) * (b.sum() - b + 0.5)))
    errors = np.abs(p - q) / np.sqrt(pooled * (1 - pooled) * (1 / a.sum() + 1 / b.sum()) + 1e-300)
    # The more classes there are, the further the furthest strays by chance, and the less each matters.
    least_errors = math.sqrt(RATE_ERRORS**2 + 2 * math.log(max(len(labels) / 2, 1)))
    moved = (log_odds > math.log(ODDS_RATIO)) & (errors > least_errors)
    if not moved.any() or (len(labels) > 10 and np.abs(p - q)[moved].sum() < 0.05):
        return None
    at = int(np.argmax(moved * np.abs(np.log((q + 1e-9) / (p + 1e-9)))))
    return f"the class {labels[at]!r} is {percent(q[at])} of the rows, against {percent(p[at])} for the champion"


def _baskets_moved(before: Row, now: Row) -> str | None:
    old, new = category_counts(before), category_counts(now)
    # The items that were seen only once say how many new ones chance alone brings (Good-Turing).
    by_chance = sum(count == 1 for count in old.values()) / sum(old.values())
    unknown = sum(count for item, count in new.items() if item not in old) / sum(new.values())
    if unknown > NEW_ITEMS + by_chance:
        return f"{percent(unknown)} of the items bought are new to the champion, against {percent(by_chance)} expected"
    was, size = (sum(side["counts"]) / side["rows"] for side in (before, now))
    if abs(math.log(size / was)) > math.log(BASKET_RATIO) + 3 / math.sqrt(min(before["rows"], now["rows"])):
        return f"a basket holds {size:.3g} items, against {was:.3g} for the champion"
    return None

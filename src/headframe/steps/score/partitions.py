"""Scoring one partition or segment, such as `sales/region=eu/`, which may differ from the training data as a whole."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

import numpy as np

from headframe.steps.validate.profile import Row, category_counts


def partition_of(path: str, training: dict[str, Row]) -> dict[str, str]:
    """The training columns that the path's folders fix, each at a value that training met."""
    names = {name.casefold(): name for name in training}
    folders = [map(unquote, folder) for folder in re.findall(r"([^/=]+)=([^/*?\[]+)(?=/|$)", path)]
    fixed = {names[name.casefold()]: value for name, value in folders if name.casefold() in names}
    return {name: value for name, value in fixed.items() if _share_of(value, training[name]) < 1}


def baselines(training: dict[str, Row], now: dict[str, Row], partition: dict[str, str]) -> Iterator[tuple[Row, Row]]:
    """Each column's profile in the input, after its profile in the training rows that the input stands for."""
    constant = {name: row["categories"][0] for name, row in now.items() if len(row.get("categories", ())) == 1}
    for name, row in now.items():
        # A column may have turned constant by a fault, so it is excused only by a partition's folder.
        fixed = partition if name in constant else constant | partition
        before = _nearest_subset(
            training[name], row, math.prod(_share_of(value, training[key]) for key, value in fixed.items())
        )
        # Versions before format 3 do not know where their columns were missing.
        if training[name].get("missing_by") is not None:
            before["missing"] = before["rows"] * _expected_missing(name, training, now)
        yield before, row


def _expected_missing(name: str, training: dict[str, Row], now: dict[str, Row]) -> float:
    """The share of the input that would lack the column, if each of its segments lacked it as often as in training."""
    overall, rises = training[name]["missing"] / training[name]["rows"], [0.0]
    for other, shares in ((each["column"], np.array(each["shares"])) for each in training[name]["missing_by"]):
        if other in now and (values := np.sum(now[other].get("counts", 0))):
            present = 1 - now[other]["missing"] / now[other]["rows"]
            rises.append(present * (shares - overall) @ _counts_like(training[other], now[other]) / values)
    return overall + max(rises)


def _nearest_subset(training: Row, now: Row, share: float) -> Row:
    """A column's profile in that `share` of the training rows which is most like `now`.

    So a partition differs from the training data only by what no choice of its rows could explain.
    """
    had, has = ([row["missing"], row["rows"] - row["missing"]] for row in (training, now))
    missing, present = _nearest(had, has, share)
    counts = _nearest(training["counts"] or [], _counts_like(training, now), present / max(had[1], 1))
    return training | {"rows": missing + present, "missing": missing, "counts": counts}


def _nearest(available: list[float], wanted: list[float], share: float) -> list[float]:
    """Take `share` of the `available` counts: in the proportions `wanted` as far as they last, then from the rest."""
    limit = np.array(available, float)
    total = share * limit.sum()
    taken = np.minimum(limit, np.array(wanted) * total / max(sum(wanted), 1))
    spare = limit - taken
    return (taken + spare * (total - taken.sum()) / (spare.sum() or 1)).tolist()


def _counts_like(training: Row, now: Row) -> list[float]:
    """The counts of `now`, in the bins or categories of `training`."""
    if training["edges"]:
        return now.get("counts") or [0] * len(training["counts"])
    found = category_counts(now)
    return [found.get(name, 0) for name in training["categories"] or []]


def _share_of(value: str, row: Row) -> float:
    """Of the training rows. 1 for a value that they never held, whose rows must then be like the whole."""
    with suppress(ValueError):
        if row["edges"]:
            count = row["counts"][bisect_left(row["edges"], float(value))]
        else:
            counts = category_counts(row)
            count = counts.get(value) or counts.get(str(int(value)), 0)
        return count / sum(row["counts"]) if count else 1.0
    return 1.0

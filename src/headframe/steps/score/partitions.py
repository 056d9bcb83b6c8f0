"""Scoring one partition, such as `sales/region=eu/`, which may well differ from the training data as a whole."""

import re
from bisect import bisect_left
from contextlib import suppress
from urllib.parse import unquote

import numpy as np

from headframe.steps.validate.profile import Row


def partition_of(path: str, training: list[Row]) -> tuple[str, float]:
    """The path's folders that fix a training column's value, and the share of the training rows that they stand for."""
    columns = {row["column"].casefold(): row for row in training if row["rows"] and row["counts"]}
    folders, share = [], 1.0
    for name, value in re.findall(r"([^/=]+)=([^/*?\[]+)(?=/|$)", path):
        if row := columns.get(unquote(name).casefold()):
            folders.append(f"{name}={value}")
            share *= _share_of(unquote(value), row)
    return "/".join(folders), share


def nearest_subset(training: Row, now: Row, share: float) -> Row:
    """A column's profile in that `share` of the training rows which is most like `now`.

    So a partition differs from the training data only by what no choice of its rows could explain.
    """
    counts = now.get("counts") or [0] * len(training["counts"] or [])
    if training["categories"]:
        found = dict(zip(now["categories"], now["counts"], strict=True))
        counts = [found.get(name, 0) for name in training["categories"]]
    had, has = ([row["missing"], row["rows"] - row["missing"]] for row in (training, now))
    missing, present = _nearest(had, has, share)
    nearest = _nearest(training["counts"] or [], counts, present / max(had[1], 1))
    return training | {"rows": missing + present, "missing": missing, "counts": nearest}


def _nearest(available: list[float], wanted: list[float], share: float) -> list[float]:
    """Take `share` of the `available` counts: in the proportions `wanted` as far as they last, then from the rest."""
    limit = np.array(available, float)
    total = share * limit.sum()
    taken = np.minimum(limit, np.array(wanted) * total / max(sum(wanted), 1))
    spare = limit - taken
    return (taken + spare * (total - taken.sum()) / (spare.sum() or 1)).tolist()


def _share_of(value: str, row: Row) -> float:
    """1 for a value that training never met, whose rows must then be like the whole."""
    count = 0
    with suppress(ValueError):
        if row["edges"]:
            count = row["counts"][bisect_left(row["edges"], float(value))]
        else:
            count = row["counts"][row["categories"].index(value if value in row["categories"] else str(int(value)))]
    return count / sum(row["counts"]) or 1.0

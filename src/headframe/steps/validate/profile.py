"""The `profile` table: what a version keeps of its data, for later runs to be compared with."""

import hashlib
import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from headframe.core.arrays import numbers
from headframe.core.profiles import Profile
from headframe.steps.validate.missing_by import missing_by

if TYPE_CHECKING:  # Scoring needs this module, and none of staging.
    from headframe.steps.stage.records import Staged

Row = dict[str, Any]
"""Of the `profile` or the `drift` table."""

MIN_DISTINCT_COUNTS = 5
"""Fewer distinct counts than this may well have a common factor by chance."""


def profile_row(name: str, role: str, kind: str | None, profile: Profile | None) -> Row:
    """A column's row, but for the `edges` and `counts` of a numeric one."""
    row: Row = {"column": name, "role": role, "kind": kind}
    if profile is None:
        return row
    row |= {"rows": profile.rows, "missing": profile.missing, **dict(zip(("low", "high"), profile.ends, strict=False))}
    if kind != "numeric":
        row |= {"categories": list(profile.categories), "counts": list(profile.categories.values())}
    return row


def profile_rows(staged: "Staged", like: list[Row] | None = None) -> list[Row]:
    """A row for each column. Numbers are binned by their deciles, or else by the edges that they have in `like`."""
    edges_of = {row["column"]: row["edges"] for row in like or []}
    rows = []
    for column in staged.columns:
        used = column.role != "ignored"
        # A column that the job file leaves out is not missed when it is empty.
        kind = column.kind if like is None or used or column.is_left_out else None
        rows.append(
            row := profile_row(column.name, column.role, kind, staged.profiles.get(column.name) if used else None)
        )
        if used and kind == "numeric":
            row |= bin_numbers(staged.sample.column(column.name).combine_chunks(), edges_of.get(column.name))
    if like is None:
        found = missing_by(staged.sample, [row for row in rows if row["role"] == "feature" and "rows" in row])
        rows = [row | {"missing_by": found.get(row["column"], [])} for row in rows]
    return rows


def bin_numbers(sample: pa.Array, edges: list[float] | None) -> Row:
    """The `edges` and `counts` of a numeric column. The edges are by default its deciles."""
    if not len(values := np.sort(numbers(sample.drop_null()))):
        return {}
    edges = edges or _deciles(values)
    return {"edges": edges, "counts": histogram(values, np.array(edges)).tolist()}


def histogram(ordered: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many sorted values fall up to the first edge, up to each next one, and above the last."""
    return np.diff(np.searchsorted(ordered, edges, side="right"), prepend=0, append=len(ordered))


def category_counts(row: Row) -> dict[str, int]:
    return dict(zip(row["categories"], row["counts"], strict=True)) if row.get("categories") else {}


def row_count(profile: list[Row]) -> int:
    return max(row.get("rows") or 0 for row in profile)


def digest(profile: list[Row]) -> str:
    """The same for the same rows, whatever their order, file or format."""
    exact = [
        (row["column"], *map(row.get, ("rows", "missing", "low", "high")), sorted(category_counts(row).items()))
        for row in sorted(profile, key=lambda row: row["column"])
        if row.get("rows")
    ]
    return hashlib.sha256(repr(exact).encode()).hexdigest()[:16]


def copies(profile: list[Row]) -> int:
    """How many times every row was delivered, going by the factor that all the exact counts share."""
    counts = [
        count
        for row in profile
        if row["counts"] and (row["categories"] or sum(row["counts"]) == row["rows"] - row["missing"])
        for count in row["counts"]
        if count
    ]
    return math.gcd(*counts) if len(set(counts)) >= MIN_DISTINCT_COUNTS else 1


def _deciles(ordered: np.ndarray) -> list[float]:
    """With a bin on either side for values outside the range seen."""
    deciles = ordered[np.linspace(0, len(ordered) - 1, 11).astype(int)]
    return np.unique([np.nextafter(deciles[0], -np.inf), *deciles]).tolist()

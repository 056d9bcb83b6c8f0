"""The `profile` table: what a version keeps of its data, for later runs to be compared with."""

from typing import Any

import numpy as np
import pyarrow as pa

from headframe.core.arrays import numbers
from headframe.ingest.spec import ColumnSpec
from headframe.schemas.validation import PROFILE
from headframe.steps.stage.records import Staged


def profile_table(staged: Staged) -> pa.Table:
    return pa.Table.from_pylist([_profile(column, staged) for column in staged.columns], PROFILE)


def sampled_numbers(staged: Staged, name: str) -> np.ndarray:
    """The sample's values of a numeric column, sorted, without the missing ones."""
    return np.sort(numbers(staged.sample.column(name).combine_chunks().drop_null()))


def histogram(ordered: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many sorted values fall up to the first edge, up to each next one, and above the last."""
    return np.diff(np.searchsorted(ordered, edges, side="right"), prepend=0, append=len(ordered))


def _profile(column: ColumnSpec, staged: Staged) -> dict[str, Any]:
    row: dict[str, Any] = {"column": column.name, "role": column.role, "kind": column.kind}
    if column.role == "ignored" or (profile := staged.profiles.get(column.name)) is None:
        return row
    row |= {"rows": profile.rows, "missing": profile.missing, **dict(zip(("low", "high"), profile.ends, strict=False))}
    if column.kind != "numeric":
        return row | {"categories": list(profile.categories), "counts": list(profile.categories.values())}
    if len(values := sampled_numbers(staged, column.name)):
        # Deciles, with a bin on either side for values outside the range seen.
        deciles = values[np.linspace(0, len(values) - 1, 11).astype(int)]
        edges = np.unique([np.nextafter(deciles[0], -np.inf), *deciles])
        row |= {"edges": edges, "counts": histogram(values, edges)}
    return row

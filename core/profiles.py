"""Exact figures of a column. Staging takes them for each fold, so neither validating nor training needs a pass."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Profile:
    rows: int = 0
    missing: int = 0
    low: float = math.inf
    high: float = -math.inf
    """For baskets, the range is that of their lengths."""
    mean: float = 0.0
    squares: float = 0.0
    """The sum of squared distances from the mean."""
    categories: dict[str, int] = field(default_factory=dict)
    """The rows that hold each category or item, in the order of their names."""
    lengths: dict[int, int] = field(default_factory=dict)
    """How many baskets have each length."""

    @property
    def present(self) -> int:
        return self.rows - self.missing

    @property
    def std(self) -> float:
        return math.sqrt(self.squares / max(self.present, 1))

    @property
    def ends(self) -> list[float]:
        """The lowest and the highest number, if there is any."""
        return [self.low, self.high] if self.low <= self.high else []

    @property
    def varies(self) -> bool:
        return self.low < self.high or len(self.categories) > 1 or 0 < self.missing < self.rows


Profiles = dict[str, Profile]
"""By column name, the target included."""
ByFold = dict[int, Profile]


def profile_of(values: pa.Array) -> Profile:
    """Of staged values. The categories are in no order until they are merged."""
    rows, missing = len(values), values.null_count
    if missing == rows:
        return Profile(rows, missing)
    if pa.types.is_dictionary(values.type):
        return Profile(rows, missing, categories=_categories(values))
    if pa.types.is_list(values.type):
        lengths = {size: n for size, n in enumerate(np.bincount(values.value_lengths().to_numpy()).tolist()) if n}
        low, high = float(min(lengths)), float(max(lengths))
        return Profile(rows, missing, low, high, categories=_categories(values.flatten()), lengths=lengths)
    known = (values.drop_null() if missing else values).to_numpy()
    with np.errstate(all="ignore"):
        mean = float(known.mean())
        centred = known - mean
        return Profile(rows, missing, float(known.min()), float(known.max()), mean, float(centred @ centred))


def merge(profiles: Iterable[Profile]) -> Profile:
    """The profile of all the rows behind some profiles."""
    rows, present, low, high, mean, squares = 0, 0, math.inf, -math.inf, 0.0, 0.0
    categories, lengths = Counter[str](), Counter[int]()
    for each in profiles:
        shift, share = each.mean - mean, each.present / max(present + each.present, 1)
        mean, squares = mean + shift * share, squares + each.squares + shift * present * share * shift
        rows, present, low, high = rows + each.rows, present + each.present, min(low, each.low), max(high, each.high)
        categories.update(each.categories)
        lengths.update(each.lengths)
    in_order = dict(sorted(categories.items())), dict(sorted(lengths.items()))
    return Profile(rows, rows - present, low, high, mean, squares, *in_order)


def merge_by_fold(parts: Iterable[ByFold]) -> ByFold:
    parts = list(parts)
    return {fold: merge(part[fold] for part in parts if fold in part) for fold in sorted(set().union(*parts))}


def _categories(values: pa.DictionaryArray) -> dict[str, int]:
    codes, size = values.indices.drop_null().to_numpy(), len(values.dictionary)
    # In steps, since NumPy first copies what it counts into int64.
    step, counts = max(1 << 17, size), np.zeros(size, np.int64)
    for start in range(0, len(codes), step):
        counts += np.bincount(codes[start : start + step], minlength=size)
    used = np.flatnonzero(counts)
    return dict(zip(values.dictionary.take(used).to_pylist(), counts[used].tolist(), strict=True))

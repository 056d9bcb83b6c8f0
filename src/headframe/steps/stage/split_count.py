"""How many splits to deal the staged rows to."""

import math

from headframe.core.profiles import Profiles
from headframe.core.splits import ROW_GROUPS

SMALL_SPLIT_ROWS = 5_000
SMALL_SPLIT_VALUES = 200_000
LARGE_SPLIT_VALUES = 20_000_000
LARGE_SPLIT_ITEMS = 4_000_000
"""Baskets mine fastest while a split stays in the processor's cache."""
USUAL_SPLITS = 8


def default_splits(profiles: Profiles) -> int:
    """One for a small table, eight as soon as each gets real work, and more to keep a split near 160 MB."""
    first = next(iter(profiles.values()))
    rows, values = first.rows, sum(first.categories.values()) if first.lengths else first.rows * len(profiles)
    affordable = max(min(rows // SMALL_SPLIT_ROWS, values // SMALL_SPLIT_VALUES, USUAL_SPLITS), 1)
    needed = math.ceil(values / (LARGE_SPLIT_ITEMS if first.lengths else LARGE_SPLIT_VALUES))
    if needed > ROW_GROUPS:
        return needed
    return max(1 << (affordable.bit_length() - 1), 1 << (max(needed, 1) - 1).bit_length())

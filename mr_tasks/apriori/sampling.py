"""A bounded sample of the training baskets, in which pairs are counted and rankings compared."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from headframe.core.dataset import ITEMS
from headframe.core.hashing import hash_rows
from headframe.core.lists import Lists, encode
from headframe.core.profiles import Profile
from headframe.core.splits import DRAW, validation_draws

SAMPLED_ITEMS, SAMPLED_PAIRS = 2_000_000, 300_000_000
"""About the most that the sample's baskets hold between them. They bound the driver's memory and its time."""
SHORT = 4
"""Equal baskets of up to this many items count as a coincidence, not as copies."""


class Sample(NamedTuple):
    baskets: Lists
    keys: np.ndarray
    draws: np.ndarray
    """Each basket's `basket_keys`, and its `validation_draws`."""

    @classmethod
    def joined(cls, parts: Iterable["Sample"]) -> "Sample":
        baskets, keys, draws = zip(*parts, strict=True)
        offsets = np.concatenate([[0], *(np.diff(each.offsets) for each in baskets)]).cumsum()
        codes = np.concatenate([each.codes for each in baskets])
        return cls(Lists(offsets, codes), np.concatenate(keys), np.concatenate(draws))


@dataclass(frozen=True)
class Sampling:
    items: pa.Array
    """Sampled baskets hold positions in this."""
    share: float

    @classmethod
    def of(cls, profile: Profile, items: pa.Array) -> "Sampling":
        held, pairs = (sum(length**power * count for length, count in profile.lengths.items()) for power in (1, 2))
        return cls(items, min(1.0, SAMPLED_ITEMS / max(held, 1), SAMPLED_PAIRS / max(pairs, 1)))

    def take(self, rows: pa.RecordBatch) -> Sample:
        keys = basket_keys(rows)
        chosen = is_sampled(keys, self.share)
        rows = rows.filter(chosen)
        return Sample(encode(rows.column(ITEMS), self.items), keys[chosen], validation_draws(rows))


def commonest_items(profile: Profile, most: int) -> pa.Array:
    """Equally common items stay in order of name."""
    return pa.array(heapq.nlargest(most, profile.categories, profile.categories.__getitem__), pa.string())


def basket_keys(rows: pa.RecordBatch) -> np.ndarray:
    """A hash that copies of a basket share. `DRAW` alone would also join all the baskets of a group."""
    return hash_rows([rows.column(DRAW), rows.column(ITEMS)])


def is_sampled(keys: np.ndarray, share: float) -> np.ndarray:
    return (keys >> np.uint64(11)) * 2.0**-53 < share


def deliveries_of(keys: np.ndarray) -> int:
    """How many times the whole source is repeated, as when a file was delivered twice. Usually 1."""
    return max(int(np.gcd.reduce(np.unique(keys, return_counts=True)[1])), 1)


def copies_of(keys: np.ndarray, lengths: np.ndarray, deliveries: int) -> np.ndarray:
    """How many times each basket was counted.

    Short baskets are equal by chance, and new ones will equal them too, so those are no copies of each other.
    """
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.where(lengths > SHORT, np.maximum(counts[which], deliveries), deliveries)

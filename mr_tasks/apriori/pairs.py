"""Each item's closest partners: rules of one item a side that need not reach the job's support or confidence.

Few of them would be worth reading alone. Together they rank the long tail, where no itemset is frequent.
"""

from typing import NamedTuple

import numpy as np

from headframe.core.lists import NOTHING, Lists
from headframe.infra.kernel import kernel

LEAST_COUNT = 2
PARTNERS = 50
FEW_PAIRS = 1 << 16
"""With few items each keeps more partners, up to this many in all. In dense data an absent pair is evidence too."""


class Pairs(NamedTuple):
    """In order of item, then of partner."""

    item: np.ndarray
    partner: np.ndarray
    count: np.ndarray
    holders: np.ndarray
    """For every item, the counted baskets that hold it."""

    @classmethod
    def none(cls, items: int) -> Pairs:
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int32), np.zeros(items, np.int64))

    def starts(self) -> np.ndarray:
        """Item i's pairs are those from `starts[i]` to `starts[i + 1]`."""
        return np.searchsorted(self.item, np.arange(len(self.holders) + 1))

    def least_closeness(self) -> np.ndarray:
        """For every item, how close a partner had to be to be kept: 0 if there was room for all."""
        least = np.full(len(self.holders), np.inf)
        np.minimum.at(least, self.item, closeness(self.count, self.holders[self.partner]))
        return np.where(np.diff(self.starts()) < most_partners(len(self.holders)), 0, least)


def most_partners(items: int) -> int:
    return max(PARTNERS, FEW_PAIRS // max(items, 1))


def closeness(count: np.ndarray, partner_holders: np.ndarray) -> np.ndarray:
    """Orders an item's partners as their cosine does. By count alone, the bestsellers would crowd out the rest."""
    return count / np.sqrt(np.maximum(partner_holders, 1))


def closest_pairs(baskets: Lists, items: int) -> Pairs:
    known = baskets.codes != NOTHING
    codes = baskets.codes[known]
    offsets = np.append(0, known.cumsum())[baskets.offsets]
    holders = np.bincount(codes, minlength=items)
    by_item = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))[np.argsort(codes)]
    found = _closest(offsets, codes.astype(np.uint32), by_item, holders, most_partners(items))
    return Pairs(*found, holders)


@kernel()
def _closest(
    offsets: np.ndarray, codes: np.ndarray, by_item: np.ndarray, holders: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count one item's partners at a time, so that no table of all pairs is ever held."""
    items = len(holders)
    found = np.empty((3, items * min(most, items)), np.int32)
    together, partners, close = np.zeros(items, np.int32), np.empty(items, np.int32), np.empty(items)
    size = start = 0
    for item in range(items):
        for basket in by_item[start : start + holders[item]]:
            for partner in codes[offsets[basket] : offsets[basket + 1]]:
                together[partner] += 1
        start += holders[item]
        if holders[item] >= LEAST_COUNT:
            together[item] = met = 0
            for other in range(items):
                if together[other] >= LEAST_COUNT:
                    partners[met], close[met] = other, together[other] / np.sqrt(holders[other])
                    met += 1
            floor = np.partition(close[:met], met - most)[met - most] if met > most else 0.0
            # Of the partners that tie for the last places, the commonest are kept.
            ties = most - np.count_nonzero(close[:met] > floor)
            for place in range(met):
                ties -= close[place] == floor
                if close[place] > floor or (close[place] == floor and ties >= 0):
                    found[0, size], found[1, size], found[2, size] = item, partners[place], together[partners[place]]
                    size += 1
        together[:] = 0
    return found[0, :size].copy(), found[1, :size].copy(), found[2, :size].copy()

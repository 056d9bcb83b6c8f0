"""Each item's closest partners: rules of one item a side that need not reach the job's support or confidence.

Few of them would be worth reading alone. Together they rank the long tail, where no itemset is frequent.
"""

from dataclasses import dataclass

import numpy as np

from headframe.core.lists import NOTHING, Lists
from headframe.infra.kernel import kernel

LEAST_COUNT = 2
PARTNERS = 50
FEW_PAIRS = 1 << 16
"""With few items each keeps more partners, up to this many in all. In dense data an absent pair is evidence too."""


@dataclass(frozen=True)
class Pairs:
    """In order of item, then of partner."""

    item: np.ndarray
    partner: np.ndarray
    count: np.ndarray
    holders: np.ndarray
    """For every item, the counted baskets that hold it."""

    @classmethod
    def none(cls, items: int) -> "Pairs":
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
    partners = np.full((items, min(most_partners(items), items)), NOTHING, np.int32)
    counts, scratch = np.zeros_like(partners), np.zeros((2, items + 1), np.int32)
    _closest(offsets, codes.astype(np.uint32), by_item, holders, partners, counts, np.empty(items), *scratch)
    order = partners.argsort(axis=1)
    partners, counts = (np.take_along_axis(each, order, axis=1) for each in (partners, counts))
    kept = partners != NOTHING
    return Pairs(kept.nonzero()[0].astype(np.int32), partners[kept], counts[kept], holders)


@kernel()
def _closest(
    offsets: np.ndarray,
    codes: np.ndarray,
    by_item: np.ndarray,
    holders: np.ndarray,
    partners: np.ndarray,
    counts: np.ndarray,
    close: np.ndarray,
    together: np.ndarray,
    met: np.ndarray,
) -> None:
    """Fill an item's row of `partners` and `counts` at a time, closest first, so that all pairs are never held."""
    start, most = 0, partners.shape[1]
    for item in range(len(holders)):
        size = kept = 0
        for holder in range(start, start + holders[item]):
            for position in range(offsets[by_item[holder]], offsets[by_item[holder] + 1]):
                met[size] = codes[position]
                size += together[codes[position]] == 0
                together[codes[position]] += 1
        start += holders[item]
        best = partners[item]
        for other in met[:size]:
            count, together[other] = together[other], 0
            if count < LEAST_COUNT or other == item:
                continue
            own, place = count / np.sqrt(holders[other]), kept
            while place and (own > close[place - 1] or (own == close[place - 1] and other < best[place - 1])):
                place -= 1
                if place + 1 < most:
                    best[place + 1], close[place + 1] = best[place], close[place]
                    counts[item, place + 1] = counts[item, place]
            if place < most:
                best[place], counts[item, place], close[place] = other, count, own
            kept += kept < most

"""From rules, pairs and bestsellers to one ranked list for each basket."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from headframe.core.lists import NOTHING, Lists
from headframe.mr_tasks.apriori.pairs import LEAST_COUNT, Pairs, closeness
from headframe.mr_tasks.apriori.voting import Ballot, Ranking, elect, strongest_pairs


@dataclass(frozen=True)
class Offers:
    """A basket a row: items that published rules offer it, best rule first, padded with `NOTHING`."""

    items: np.ndarray
    rules: np.ndarray
    count: np.ndarray
    antecedent_count: np.ndarray


class Learnt(NamedTuple):
    """Training baskets, each with a hidden item, which is scored as if its basket had never been counted."""

    hidden: np.ndarray
    copies: np.ndarray
    """How many times the rules counted each basket."""
    sampled_copies: np.ndarray
    """How many times the pairs did."""


@dataclass(frozen=True)
class Recommender:
    items: pa.Array
    """Those that can be recommended, commonest first. All arrays hold positions in it."""
    counts: np.ndarray
    """The training baskets that hold each."""
    baskets: int
    min_count: int
    pairs: Pairs
    sample_share: float
    """Of the training baskets, in which the pairs were counted."""
    ranking: Ranking
    fill: bool
    deliveries: int = 1
    """How many times the whole source was repeated, as when a file was delivered twice."""

    def recommend(self, baskets: Lists, offers: Offers, most: int, learnt: Learnt | None = None) -> np.ndarray:
        """A basket a row: the items that it lacks, best first, padded with `NOTHING`."""
        winners = np.full((len(offers.items), most), NOTHING)
        hidden, hidden_votes = np.full(len(winners), NOTHING), np.zeros(len(winners))
        if learnt and len(self.items):
            hidden = learnt.hidden.astype(np.int64)
            hidden_votes = self._own_rule_votes(offers, learnt) + self._own_pair_votes(baskets, learnt)
        votes = self._offer_votes(offers, np.zeros((len(winners), 1)))
        elect(self._ballot, *_plain(baskets), offers.items, votes, hidden, hidden_votes, winners)
        return winners

    def strongest_pairs(self, baskets: Lists, items: np.ndarray) -> np.ndarray:
        """For a row of items for each basket, the pair behind each, or `NOTHING`."""
        return strongest_pairs(self._ballot, *_plain(baskets), items)

    @cached_property
    def support(self) -> np.ndarray:
        return self.counts / self.baskets

    @cached_property
    def _ballot(self) -> Ballot:
        pairs = Pairs.none(len(self.items)) if self.ranking.method == "confidence" else self.pairs
        votes = self.ranking.votes(pairs.count, pairs.holders[pairs.item], self.support[pairs.partner])
        # Unsigned, since numba tests every signed index for wrapping around.
        starts, partner = pairs.starts().astype(np.uint32), pairs.partner.astype(np.uint32)
        return Ballot(starts, partner, votes, self.ranking.priors(self.support), self.fill)

    def _offer_votes(self, offers: Offers, less: np.ndarray) -> np.ndarray:
        """With `less` baskets taken out of each row's counts."""
        votes, count = np.zeros(offers.items.shape), offers.count - less
        row, place = np.nonzero((offers.items != NOTHING) & (count >= self.min_count))
        if self.ranking.method == "confidence":
            votes[row, place] = votes.shape[1] - place
        else:
            support = (self.counts[offers.items[row, place]] - less[row, 0]) / self.baskets
            own = self.ranking.votes(count[row, place], offers.antecedent_count[row, place] - less[row, 0], support)
            votes[row, place] = self.ranking.rule_weight * own
        return votes

    def _own_rule_votes(self, offers: Offers, learnt: Learnt) -> np.ndarray:
        return self._offer_votes(offers, learnt.copies[:, None]).sum(
            axis=1, where=offers.items == learnt.hidden[:, None]
        )

    def _own_pair_votes(self, baskets: Lists, learnt: Learnt) -> np.ndarray:
        pairs, rows = self.pairs, len(learnt.hidden)
        if self.ranking.method == "confidence" or not len(pairs.item):
            return np.zeros(rows)
        row = np.repeat(np.arange(rows), np.diff(baskets.offsets))
        known = (baskets.codes != NOTHING) & (learnt.hidden[row] != NOTHING)
        row, item = row[known], baskets.codes[known].astype(np.int64)
        hidden, less = learnt.hidden[row], learnt.sampled_copies[row]
        keys = item * len(self.items) + hidden
        pair = np.minimum(np.searchsorted(self._pair_keys, keys), len(pairs.item) - 1)
        count = pairs.count[pair] - less
        kept = (self._pair_keys[pair] == keys) & (count >= LEAST_COUNT)
        kept &= closeness(count, pairs.holders[hidden] - less) >= self._least_closeness[item]
        support = np.maximum(self.counts[hidden] - learnt.copies[row], 1) / self.baskets
        # The item's own count stays whole, as it does in its votes for the hidden item's rivals.
        return np.bincount(row[kept], self.ranking.votes(count[kept], pairs.holders[item[kept]], support[kept]), rows)

    @cached_property
    def _pair_keys(self) -> np.ndarray:
        return self.pairs.item.astype(np.int64) * len(self.items) + self.pairs.partner

    @cached_property
    def _least_closeness(self) -> np.ndarray:
        return self.pairs.least_closeness()


def _plain(baskets: Lists) -> Lists:
    """Writable and of one type, or numba would compile its kernels again."""
    return Lists(baskets.offsets.astype(np.int64), baskets.codes.astype(np.int32))

"""Combining evidence: every pair and rule that fires on a basket votes for its item, and the votes add up."""

from typing import Literal, NamedTuple

import numpy as np

from headframe.core.lists import NOTHING
from headframe.infra.kernel import kernel


class Ranking(NamedTuple):
    """How evidence becomes a score. docs/apriori.md gives the formulas."""

    method: Literal["confidence", "sum", "product"]
    shrinkage: float = 20.0
    """Baskets added to an antecedent's count, so that a confidence from few baskets counts for less."""
    discount: float = 0.0
    """For `sum`: the power of the item's support that divides a confidence."""
    power: float = 1.0
    trust: float = 1.0
    """For `product`: how much a pair's lift counts beside the item's own popularity."""
    rule_weight: float = 1.0
    """What the vote of an item's best rule is multiplied by."""

    def votes(self, count: np.ndarray, antecedent_count: np.ndarray, support: np.ndarray) -> np.ndarray:
        """Of rules for items of this support. In float32, so that float64 adds them up alike in any order."""
        confidence = count / (antecedent_count + self.shrinkage)
        if self.method == "product":
            return (self.power * np.log1p(self.trust * confidence / support)).astype(np.float32)
        return ((confidence / support**self.discount) ** self.power).astype(np.float32)

    def priors(self, support: np.ndarray) -> np.ndarray:
        """Each item's score before any vote."""
        return np.log(support) if self.method == "product" else np.zeros(len(support))


class Ballot(NamedTuple):
    """What is the same for every basket. Items are positions in the order of their sales."""

    starts: np.ndarray
    partner: np.ndarray
    vote: np.ndarray
    """Of each pair. All are above 0."""
    prior: np.ndarray
    fill: bool


@kernel()
def elect(
    ballot: Ballot,
    offsets: np.ndarray,
    codes: np.ndarray,
    offered: np.ndarray,
    offer_votes: np.ndarray,
    hidden: np.ndarray,
    hidden_votes: np.ndarray,
    winners: np.ndarray,
) -> None:
    """Fill each row of `winners` with the basket's items of the highest score, the commoner first among equals.

    `offered` has the items that rules offer to each basket. A `hidden` item gets `hidden_votes` in place of its own.
    """
    items, most = len(ballot.prior), winners.shape[1]
    votes, held_by = np.zeros(items), np.full(items, -1)
    voted, scores = np.empty(items + 1, np.uint32), np.empty(most)
    for row in range(len(winners)):
        size = 0
        for item in codes[offsets[row] : offsets[row + 1]]:
            if item != NOTHING and held_by[item] != row:
                held_by[item] = row
                for pair in range(ballot.starts[item], ballot.starts[item + 1]):
                    partner = ballot.partner[pair]
                    voted[size] = partner
                    size += votes[partner] == 0
                    votes[partner] += ballot.vote[pair]
        for place in range(offered.shape[1]):
            item = offered[row, place]
            if item != NOTHING and offer_votes[row, place] > 0:
                voted[size] = item
                size += votes[item] == 0
                votes[item] += offer_votes[row, place]
        if hidden[row] != NOTHING and votes[hidden[row]] > 0:
            votes[hidden[row]] = hidden_votes[row]

        best = winners[row]
        scores[:] = -np.inf
        # Only the commonest items can win without a vote.
        item = lacking = 0
        while ballot.fill and item < items and lacking < most:
            if held_by[item] != row:
                lacking += 1
                if votes[item] == 0:
                    _insert(best, scores, item, ballot.prior[item])
            item += 1
        for candidate in voted[:size]:
            score = ballot.prior[candidate] + votes[candidate]
            if score >= scores[most - 1] and held_by[candidate] != row and votes[candidate] > 0:
                _insert(best, scores, np.int64(candidate), score)
            votes[candidate] = 0


@kernel(inline="always")
def _insert(best: np.ndarray, scores: np.ndarray, item: int | np.int64, score: float) -> None:
    place = len(best)
    while place and (score > scores[place - 1] or (score == scores[place - 1] and item < best[place - 1])):
        place -= 1
        if place + 1 < len(best):
            best[place + 1], scores[place + 1] = best[place], scores[place]
    if place < len(best):
        best[place], scores[place] = item, score


@kernel()
def strongest_pairs(ballot: Ballot, offsets: np.ndarray, codes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each of a basket's `wanted` items, the pair that gave it the greatest vote, or `NOTHING`."""
    strongest, most = np.full(wanted.shape, NOTHING), wanted.shape[1]
    # An item that is not wanted has the place past the last.
    place_of = np.full(len(ballot.prior), most, np.uint8)
    for row in range(len(wanted)):
        for place in range(most):
            if wanted[row, place] != NOTHING:
                place_of[wanted[row, place]] = place
        for item in codes[offsets[row] : offsets[row + 1]]:
            if item != NOTHING:
                for pair in range(ballot.starts[item], ballot.starts[item + 1]):
                    found = place_of[ballot.partner[pair]]
                    if found < most and _is_stronger(ballot.vote, np.int64(pair), strongest[row, found]):
                        strongest[row, found] = pair
        for winner in wanted[row]:
            if winner != NOTHING:
                place_of[winner] = most
    return strongest


@kernel()
def _is_stronger(vote: np.ndarray, pair: np.int64, rival: np.int64) -> bool:
    """Of equal votes the earlier pair wins, so that the order of a basket's items changes nothing."""
    return bool(rival == NOTHING or vote[pair] > vote[rival] or (vote[pair] == vote[rival] and pair < rival))

"""Choosing the ranking on validation baskets: training baskets, each taken out of the counts that score it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from headframe.core.hashing import GOLDEN, mix
from headframe.core.lists import NOTHING, Lists
from headframe.mr_tasks.apriori.model import RuleModel
from headframe.mr_tasks.apriori.pairs import closest_pairs
from headframe.mr_tasks.apriori.recommender import Learnt
from headframe.mr_tasks.apriori.sampling import Sample
from headframe.mr_tasks.apriori.voting import Ranking

VALIDATION_BASKETS, VALIDATION_ITEMS = 10_000, 150_000
FEWEST_BASKETS = 100
"""Fewer cannot tell rankings apart, so the first candidate is taken."""

CANDIDATES = (
    Ranking("confidence"),
    *(Ranking("sum", discount=discount, power=power) for power in (2, 1) for discount in (0.25, 0, 0.5)),
    *(Ranking("product", power=1.5, trust=trust) for trust in (1, 0.03, 0.2, 30)),
)
REFINEMENTS = {"shrinkage": (5, 80), "rule_weight": (0.25, 4)}
"""Tried on the best candidate, one setting at a time."""


def with_best_ranking(model: RuleModel, sample: Sample, method: str) -> RuleModel:
    """Count the sample's pairs, and rank as finds the most hidden items. `method` is `params.ranking`."""
    recommender = replace(model.recommender, pairs=closest_pairs(sample.baskets, len(model.recommender.items)))
    baskets, learnt = validation_baskets(sample)
    offers, tried = model.offers(baskets), len(learnt.hidden)
    hits: dict[Ranking, int] = {}

    def best_of(rankings: Iterable[Ranking]) -> Ranking:
        for ranking in rankings:
            found = replace(recommender, ranking=ranking).recommend(baskets, offers, model.recommendations, learnt)
            hits[ranking] = int(np.count_nonzero((found != NOTHING) & (found == learnt.hidden[:, None])))
        return max(hits, key=hits.__getitem__)

    candidates = [ranking for ranking in CANDIDATES if method in ("auto", ranking.method)]
    best = best_of(candidates) if tried >= FEWEST_BASKETS else candidates[0]
    if best.method == "confidence":
        recommender = model.recommender
    elif hits:
        for name, values in REFINEMENTS.items():
            best = best_of([best._replace(**{name: value}) for value in values])
    trials = [(ranking, count / tried) for ranking, count in hits.items()]
    return replace(model, recommender=replace(recommender, ranking=best), trials=trials)


def validation_baskets(sample: Sample) -> tuple[Lists, Learnt]:
    """The baskets of the lowest draws, each with one item hidden. The order of baskets and items changes nothing."""
    offsets, codes = sample.baskets
    keys, rows, copies = np.unique(sample.keys, return_index=True, return_counts=True)
    lengths = np.diff(offsets)[rows]
    chosen = np.argsort(sample.draws[rows], kind="stable")
    chosen = chosen[lengths[chosen] > 1][:VALIDATION_BASKETS]
    chosen = chosen[lengths[chosen].cumsum() <= VALIDATION_ITEMS]

    lengths = lengths[chosen]
    starts = np.append(0, lengths.cumsum())
    row = np.repeat(np.arange(len(chosen)), lengths)
    items = codes[offsets[rows[chosen]][row] + np.arange(len(row)) - starts[row]]
    items = items[np.lexsort([items, row])]
    places = starts[:-1] + (mix(keys[chosen] + GOLDEN) % lengths.astype(np.uint64)).astype(np.int64)
    hidden = items[places]
    items[places] = NOTHING
    return Lists(starts, items), Learnt(hidden, copies[chosen], copies[chosen])

"""Choosing the ranking on validation baskets: training baskets, each taken out of the counts that score it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from headframe.core.hashing import GOLDEN, mix
from headframe.core.lists import NOTHING, Lists
from headframe.mr_tasks.apriori.model import RuleModel
from headframe.mr_tasks.apriori.pairs import closest_pairs
from headframe.mr_tasks.apriori.recommender import Learnt
from headframe.mr_tasks.apriori.sampling import Sample, copies_of, deliveries_of
from headframe.mr_tasks.apriori.voting import Ranking

VALIDATION_BASKETS, VALIDATION_ITEMS = 10_000, 150_000
FEWEST_BASKETS = 100
"""Fewer cannot tell rankings apart, so the first candidate is taken."""

CANDIDATES = (
    Ranking("confidence"),
    *(Ranking("sum", discount=discount, power=power) for power in (2, 1) for discount in (0.25, 0, 0.5)),
    *(Ranking("product", power=1.5, trust=trust) for trust in (1, 0.03, 0.2, 30)),
)
SHRINKAGES, RULE_WEIGHTS = (5, 80), (0.25, 4)
"""Tried on the best candidate, one setting at a time."""


def with_best_ranking(model: RuleModel, sample: Sample, method: str) -> RuleModel:
    """Count the sample's pairs, and rank as finds the most hidden items. `method` is `params.ranking`."""
    by_rules = replace(model.recommender, deliveries=deliveries_of(sample.keys))
    recommender = replace(by_rules, pairs=closest_pairs(sample.baskets, len(by_rules.items)))
    baskets, learnt = validation_baskets(sample, by_rules.deliveries)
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
        recommender = by_rules
    elif hits:
        best = best_of([best._replace(shrinkage=shrinkage) for shrinkage in SHRINKAGES])
        best = best_of([best._replace(rule_weight=weight) for weight in RULE_WEIGHTS])
    trials = [(ranking, count / tried) for ranking, count in hits.items()]
    return replace(model, recommender=replace(recommender, ranking=best), trials=trials)


def validation_baskets(sample: Sample, deliveries: int) -> tuple[Lists, Learnt]:
    """The baskets of the lowest draws, each with one item hidden. The order of baskets and items changes nothing."""
    offsets, codes = sample.baskets
    lengths = np.diff(offsets)
    chosen = np.lexsort([sample.keys, sample.draws])
    chosen = chosen[lengths[chosen] > 1][:VALIDATION_BASKETS]
    chosen = chosen[lengths[chosen].cumsum() <= VALIDATION_ITEMS]
    keys, lengths, copies = (
        each[chosen] for each in (sample.keys, lengths, copies_of(sample.keys, lengths, deliveries))
    )

    starts = np.append(0, lengths.cumsum())
    row = np.repeat(np.arange(len(chosen)), lengths)
    items = codes[offsets[chosen][row] + np.arange(len(row)) - starts[row]]
    items = items[np.lexsort([items, row])]
    places = starts[:-1] + (mix(keys + GOLDEN) % lengths.astype(np.uint64)).astype(np.int64)
    hidden = items[places]
    items[places] = NOTHING
    return Lists(starts, items), Learnt(hidden, copies, copies)

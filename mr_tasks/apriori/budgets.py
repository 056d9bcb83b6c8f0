"""Refusing a run whose itemsets or rules would be too many, before it counts them."""

import math

from headframe.mr_tasks.apriori.params import AprioriParams
from headframe.schemas.errors import HeadframeError

PAIRS_PER_CANDIDATE = 10
"""A pair is a cell in a table, and costs far less than a node in a tree."""

_NARROW = "Raise min_support (or min_count), or set a lower max_length"


def subsets_of(basket_lengths: dict[int, int], longest: int) -> int:
    """How many subsets one-phase enumerates, given how many baskets have each length."""
    return sum(
        baskets * math.comb(length, k)
        for length, baskets in basket_lengths.items()
        for k in range(1, min(length, longest) + 1)
    )


def check_one_phase(basket_lengths: dict[int, int], params: AprioriParams) -> None:
    budget = params.max_candidates
    if subsets_of(basket_lengths, params.longest) <= budget:
        return
    fits = next(k for k in range(params.longest) if subsets_of(basket_lengths, k + 1) > budget)
    raise HeadframeError(
        f"method one_phase counts every subset of every basket. With baskets of up to {max(basket_lengths):,} items "
        f"that is more than max_candidates ({budget:,}), whatever the support. Use method oaa, with a higher "
        f"min_support if need be{f', or set max_length: {fits}' if fits else ''}, or raise max_candidates."
    )


def check_candidates(candidates: int, k: int, params: AprioriParams) -> None:
    if candidates > params.max_candidates * (PAIRS_PER_CANDIDATE if k == 2 else 1):
        raise HeadframeError(
            f"There are {candidates:,} candidates of {k} items, too many for max_candidates "
            f"({params.max_candidates:,}). {_NARROW} ({k - 1} fits), or raise max_candidates."
        )


def check_itemsets(itemsets: int, params: AprioriParams) -> None:
    if itemsets > params.max_itemsets:
        raise too_many_itemsets(params)


def too_many_itemsets(params: AprioriParams) -> HeadframeError:
    return HeadframeError(
        f"More than {params.max_itemsets:,} itemsets are frequent, which is the budget. {_NARROW}, such as 3, "
        "or raise max_itemsets."
    )


def too_many_rules(params: AprioriParams, confidence: float) -> str:
    return (
        f"More than {params.max_rules:,} rules reach confidence {confidence:g}, which is the budget. {_NARROW}; raise "
        "min_confidence; set prune_rules; set max_consequent to 1, or to 0 for itemsets alone; or raise max_rules."
    )

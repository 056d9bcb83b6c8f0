"""Frequent itemsets and association rules, by the three MapReduce methods of Chelluri and others.

phases.py and jobs.py follow the paper. The mathematics is in itemsets.py (the prefix tree that all of them
pass around), mining.py (one split's itemsets and counts), rules.py and firing.py (the rules that a basket meets).

recommender.py ranks items for a basket, by the votes (voting.py) of rules and of rarer pairs (pairs.py). choosing.py
picks the ranking on a sample of the baskets (sampling.py).
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from headframe.core.algorithm import Algorithm, Implementation, Phase
from headframe.mr_tasks.apriori.params import LONGEST, AprioriParams
from headframe.schemas.job import Job

if TYPE_CHECKING:
    from headframe.core.model import Model


def _by(method: str) -> Callable[[Job[Any]], bool]:
    return lambda job: job.params.method == method


def _load() -> Implementation:
    from headframe.mr_tasks.apriori import phases, picture

    return Implementation(
        {
            "one_phase": phases.one_phase,
            "k_phase": phases.k_phase,
            "oaa_mine": phases.oaa_mine,
            "oaa_count": phases.oaa_count,
            "rules": phases.rules,
        },
        picture.picture,
    )


def _load_model() -> "type[Model]":
    from headframe.mr_tasks.apriori.model import RuleModel

    return RuleModel


ALGORITHM = Algorithm(
    name="apriori",
    params=AprioriParams,
    learns="baskets",
    phases=(
        Phase("one_phase", "Count every subset of every basket.", when=_by("one_phase")),
        Phase("k_phase", "Count the candidates of length k.", when=_by("k_phase"), max_iterations=LONGEST),
        Phase("oaa_mine", "Mine each split at its share of the threshold.", when=_by("oaa")),
        Phase("oaa_count", "Count the splits' itemsets in every split.", when=_by("oaa")),
        Phase("rules", "Derive association rules, and choose how to rank recommendations."),
    ),
    load=_load,
    load_model=_load_model,
    gate_metric="hit_rate",
    default_holdout=0,
)

"""The paper's rule base: generating rules, weighing them, fusing them and reasoning with them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from headframe.mr_tasks.chi.grid import trie
from headframe.mr_tasks.chi.grid.partitions import best_labels
from headframe.mr_tasks.chi.params import Reasoning
from headframe.schemas.errors import HeadframeError

MAX_CONDITIONS = 25_000_000
"""Rules x columns."""
ZERO_WEIGHT = 1e-12
"""Weights up to this are rounding errors of 0."""
PRIOR_ROWS = 1.0
"""In class strengths, each rule counts as if this many more rows, in the classes' overall shares, had proposed it."""


@dataclass(frozen=True)
class Rules:
    antecedents: np.ndarray
    """(rules, columns) uint16: a label of each column."""
    consequents: np.ndarray
    support: np.ndarray
    """How many training rows generated each rule."""
    weights: np.ndarray

    @classmethod
    def none(cls, columns: int = 0) -> Self:
        return cls(np.empty((0, columns), np.uint16), np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0))

    def __len__(self) -> int:
        return len(self.consequents)

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.antecedents, self.consequents, self.support, self.weights

    def take(self, which: np.ndarray) -> Self:
        return type(self)(*(array[which] for array in self.arrays))

    @cached_property
    def regions(self) -> tuple[np.ndarray, np.ndarray]:
        """The first rule of each distinct antecedent, and each rule's index among those."""
        return trie.distinct(self.antecedents)

    @cached_property
    def region_trie(self) -> np.ndarray:
        return trie.build(self.antecedents[self.regions[0]])


def generate(positions: np.ndarray, classes: np.ndarray) -> Rules:
    """A rule from each row, without duplicates and as yet unweighed: its best labels give its class."""
    antecedents = np.ascontiguousarray(best_labels(positions).T)
    return _merge(Rules(antecedents, classes, np.ones(len(classes), np.int64), np.zeros(len(classes))))


def union(rule_bases: Iterable[Rules], weights: np.ufunc = np.add) -> Rules:
    """Merge equal rules, adding their support and combining their `weights`."""
    remaining = iter(rule_bases)
    total = next(remaining)
    for rules in remaining:
        total = _merge(Rules(*map(np.concatenate, zip(total.arrays, rules.arrays, strict=True))), weights)
    return total


def shard(rules: Rules, count: int) -> list[Rules]:
    """For `count` reducers. Rules with one antecedent go to the same one, whichever rule base they are in."""
    if count == 1:
        return [rules]
    mixers = np.random.default_rng(0).integers(1 << 32, size=rules.antecedents.shape[1])
    owner = (rules.antecedents @ mixers >> 8) % count
    return [rules.take(owner == index) for index in range(count)]


def _merge(rules: Rules, combine: np.ufunc = np.add) -> Rules:
    firsts, groups = trie.distinct(np.column_stack([rules.antecedents, rules.consequents.astype(np.uint16)]))
    if len(firsts) * rules.antecedents.shape[1] > MAX_CONDITIONS:
        raise HeadframeError(
            f"The rule base passed {len(firsts):,} rules of {rules.antecedents.shape[1]} columns; the limit is "
            f"{MAX_CONDITIONS:,} conditions. Use `select: true`, fewer `labels`, or fewer columns."
        )
    support, weights = np.zeros(len(firsts), np.int64), np.zeros(len(firsts), rules.weights.dtype)
    np.add.at(support, groups, rules.support)
    combine.at(weights, groups, rules.weights)
    return Rules(rules.antecedents[firsts], rules.consequents[firsts], support, weights)


def matching_sums(rules: Rules, batches: Iterable[tuple[np.ndarray, np.ndarray]], class_count: int) -> np.ndarray:
    """(regions, classes, 2): matching degrees summed over batches of (positions, classes), with rounding errors."""
    sums = np.zeros((len(rules.regions[0]), class_count, 2))
    for positions, classes in batches:
        trie.add_degrees(rules.region_trie, positions, classes, sums)
    return sums


def add_sums(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Add two results of `matching_sums`, keeping the rounding error."""
    value = first[..., 0] + second[..., 0]
    added = value - first[..., 0]
    error = (first[..., 0] - (value - added)) + (second[..., 0] - added)
    return np.stack([value, error + first[..., 1] + second[..., 1]], axis=-1)


def weigh(rules: Rules, sums: np.ndarray, class_weights: np.ndarray) -> Rules:
    """Equation 2, the penalised certainty factor: (own class's degrees - other classes') / all degrees."""
    by_class = sums.sum(axis=-1) * class_weights
    regions = rules.regions[1]
    own, total = by_class[regions, rules.consequents], by_class.sum(axis=1)[regions]
    return strongest(replace(rules, weights=(2 * own - total) / total))


def strongest(rules: Rules) -> Rules:
    """Of the rules with one antecedent keep the heaviest, if its weight is positive; the lower class in a tie."""
    rules = rules.take(np.flatnonzero(rules.weights > ZERO_WEIGHT))
    if len(rules.regions[0]) == len(rules):
        return rules
    rules = rules.take(np.lexsort([rules.consequents, -rules.weights]))
    return rules.take(rules.regions[0])


def fuse_max(rule_bases: Iterable[Rules]) -> Rules:
    """Chi-FRBCS-BigData-Max: the heaviest rule of each antecedent."""
    return strongest(union(rule_bases, np.maximum))


def fuse_ave(rule_bases: Iterable[Rules]) -> Rules:
    """Chi-FRBCS-BigData-Ave: average the weights of equal rules, then keep the heaviest of each antecedent."""
    # A complex weight carries the sum and, as its imaginary part, the number of terms.
    total = union(replace(rules, weights=rules.weights + 1j) for rules in rule_bases)
    return strongest(replace(total, weights=total.weights.real / total.weights.imag))


def ranked(rules: Rules, class_weights: np.ndarray, limit: int | None = None) -> Rules:
    """The rules that account for the most rows first. A limit keeps each class's best rule before any other."""
    importance = rules.support * class_weights[rules.consequents] * rules.weights
    order = np.lexsort([*rules.antecedents.T[::-1], -importance])
    if limit and limit < len(rules):
        rank = np.arange(len(rules))
        rank[np.unique(rules.consequents[order], return_index=True)[1]] -= len(rules)
        order = order[np.sort(np.argsort(rank)[:limit])]
    return rules.take(order)


class Inference(NamedTuple):
    winner: np.ndarray
    """Each row's winning rule, or `trie.NONE`."""
    score: np.ndarray
    outright: np.ndarray
    """Whether the paper would classify the row. It gives no class where winners tie or no rule fires."""
    strengths: np.ndarray
    """(classes, rows): the class shares that the row's rules imply, averaged by its matching degrees."""
    steps: int
    """Spent on nearest rules."""
    cited: np.ndarray
    """(rows, cited): the strongest rules that each row fires, or else its nearest."""
    sizes: np.ndarray
    """Their strengths; for a nearest rule, its weight."""


def certainties(rules: Rules, priors: np.ndarray) -> np.ndarray:
    """How far each rule moves its class's share from the prior towards 1. A weight w means a share of (1 + w) / 2."""
    prior, trust = priors[rules.consequents], rules.support / (rules.support + PRIOR_ROWS)
    return trust * ((1 + rules.weights) / 2 - prior) / np.maximum(1 - prior, 1e-12)


def infer(
    rules: Rules,
    positions: np.ndarray,
    ordered_labels: np.ndarray,
    reasoning: Reasoning,
    priors: np.ndarray,
    nearest_rows: int | None = None,
    cite: int = 0,
) -> Inference:
    """A row that fires no rule takes the nearest, or only the first `nearest_rows` of them do."""
    records, steps = np.empty(len(rules), trie.RULE), 0
    records["weight"], records["consequent"] = rules.weights, rules.consequents
    records["certainty"] = certainties(rules, priors)
    cited, sizes = np.full((positions.shape[1], cite), trie.NONE, np.int32), np.zeros((positions.shape[1], cite), "f4")
    winner, score, outright, strengths = trie.winners(
        rules.region_trie, positions, records, reasoning == "additive", priors, cited, sizes
    )
    if len(unmatched := np.flatnonzero(winner == trie.NONE)[:nearest_rows]):
        nearest, steps = trie.nearest(rules.region_trie, positions.take(unmatched, axis=1), ordered_labels)
        winner[unmatched], certainty = nearest, records["certainty"][nearest]
        cited[unmatched, :1], sizes[unmatched, :1] = nearest[:, None], rules.weights[nearest, None]
        strengths[:, unmatched] = priors[:, None] * (1 - certainty)
        strengths[rules.consequents[nearest], unmatched] += certainty
    return Inference(winner, score, outright, strengths.clip(min=0, out=strengths), steps, cited, sizes)

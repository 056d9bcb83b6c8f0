"""The paper's MapReduce jobs. Where it emits a pair per itemset, these emit a tree or a vector of counts."""

import math
import operator
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from headframe.core.dataset import ITEMS, Fit
from headframe.core.lists import encode
from headframe.core.splits import DRAW, Split
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.mr_tasks.apriori.itemsets import Itemsets
from headframe.mr_tasks.apriori.mining import Baskets, count_itemsets, count_pairs, index_baskets, mine
from headframe.mr_tasks.apriori.params import AprioriParams
from headframe.mr_tasks.apriori.sampling import Sample, Sampling
from headframe.schemas.metrics import Part

COUNTS_PER_KEY = 1 << 20
SAMPLE = -1
"""In a key, in place of a fit's number, which then comes second."""


@dataclass(frozen=True)
class Search:
    """What every task knows. `fits`, `baskets` and `thresholds` run in parallel."""

    params: AprioriParams
    names: pa.Array
    """The items, commonest first."""
    fits: list[Fit]
    baskets: list[int]
    thresholds: list[int]
    block_rows: int
    """About how many baskets a task holds at once."""
    reducers: int
    part: Part = "train"
    samplings: list[Sampling] = field(default_factory=list)
    """One for each fit, in the one job of a run that also samples the baskets. That saves a job of its own."""

    def read(self, splits: Sequence[Split]) -> Iterator[tuple[int, Baskets]]:
        """The baskets of each fit, with its number, a block at a time."""
        for block in _blocks(splits, self.block_rows):
            for number, fit in enumerate(self.fits):
                lists = [encode(fit.rows(batch, self.part).column(ITEMS), self.names) for batch in block]
                offsets = np.concatenate([[0], *(np.diff(each.offsets) for each in lists)]).cumsum()
                # Read as unsigned, an item outside `names` is past every rank, and so is left out.
                ranks = np.concatenate([each.codes for each in lists]).view(np.uint32)
                yield number, index_baskets(offsets, ranks, len(self.names))

    def sample(self, split: Split) -> Iterator[Pair]:
        for batch in split.batches([ITEMS, DRAW]) if self.samplings else ():
            for number, (fit, sampling) in enumerate(zip(self.fits, self.samplings, strict=True)):
                yield (SAMPLE, number), sampling.take(fit.rows(batch))

    def shard(self, fit: int, tree: Itemsets) -> Iterator[Pair]:
        """Share a tree's branches among the reducers."""
        owner = tree.rarest() % self.reducers
        for reducer in range(self.reducers):
            yield (fit, reducer), tree.select(owner == reducer)


class OnePhase(ArrayJob[Search]):
    """Figure 1. Map: every subset of every basket. Reduce: sum, and keep the frequent."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        search = self.config
        for fit, baskets in search.read([split]):
            subsets = mine(baskets, 1, search.params.longest, search.params.max_candidates)
            assert subsets is not None, "the phase works out the cost first"
            yield from search.shard(fit, subsets)
        yield from search.sample(split)

    def reducer(self, key: tuple[int, int], parts: Iterable[Any]) -> Iterator[Pair]:
        if key[0] == SAMPLE:
            yield key, Sample.joined(parts)
        else:
            yield key, reduce(operator.add, parts).frequent(self.config.thresholds[key[0]])


class MineSplits(ArrayJob[Search]):
    """OAA, phase one. Map: mine the split at its share of the threshold. Reduce: the union, Lp.

    An itemset below its share in every split is below the threshold in all of them together, so none is missed.
    None stands for a tree that is over budget.
    """

    def mapper(self, _: None, splits: list[Split]) -> Iterator[Pair]:
        search = self.config
        for fit, baskets in search.read(splits):
            share = math.ceil(Fraction(search.thresholds[fit] * baskets.size, search.baskets[fit]))
            tree = mine(baskets, max(share, 1), search.params.longest, search.params.max_itemsets)
            if tree is None:
                yield (fit, 0), None
                return
            yield from search.shard(fit, tree)

    def reducer(self, key: tuple[int, int], trees: Iterable[Itemsets | None]) -> Iterator[Pair]:
        union = Itemsets.singles(0)
        for tree in trees:
            if tree is None or len(union := union + tree) > self.config.params.max_candidates:
                yield key, None
                return
        yield key, union


class CountCandidates(ArrayJob[tuple[Search, list[Itemsets]]]):
    """Figures 2 and 3, and OAA's phase two. Map: count each fit's candidates. Reduce: sum, and keep the frequent.

    Keys are (fit, first node), and results (nodes, counts).
    """

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        search, candidates = self.config
        totals = [np.zeros_like(tree.count) for tree in candidates]
        for fit, baskets in search.read([split]):
            totals[fit] += count_itemsets(baskets, candidates[fit])
        for fit, counts in enumerate(totals):
            step = min(COUNTS_PER_KEY, math.ceil(len(counts) / search.reducers))
            for first in range(0, len(counts), step):
                yield (fit, first), _compress(counts[first : first + step])
        yield from search.sample(split)

    def reducer(self, key: tuple[int, int], parts: Iterable[Any]) -> Iterator[Pair]:
        fit, first = key
        if fit == SAMPLE:
            yield key, Sample.joined(parts)
            return
        counts = reduce(operator.add, map(_decompress, parts))
        frequent = np.flatnonzero(counts >= self.config[0].thresholds[fit])
        yield key, (first + frequent, counts[frequent])


class CountPairs(CountCandidates):
    """Figure 3 at k = 2. Every pair is a candidate, so its place in a triangle names it and no tree is needed."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        search, items = self.config[0], len(self.config[0].names)
        step = max(1, COUNTS_PER_KEY // items)
        for fit, baskets in search.read([split]):
            for low in range(0, items, step):
                yield (fit, low * (low - 1) // 2), _compress(count_pairs(baskets, low, min(low + step, items)))


def _blocks(splits: Sequence[Split], rows: int) -> Iterator[list[pa.RecordBatch]]:
    """Runs of at least `rows` baskets. The last takes the remainder, so none is tiny unless the whole is."""
    block: list[pa.RecordBatch] = []
    held, to_come = 0, sum(split.rows for split in splits)
    for split in splits:
        for batch in split.batches([ITEMS]):
            block.append(batch)
            held, to_come = held + len(batch), to_come - len(batch)
            if min(held, to_come) >= rows:
                yield block
                block, held = [], 0
    if block:
        yield block


def _compress(counts: np.ndarray) -> bytes:
    """Most counts are small or zero."""
    return zlib.compress(counts.astype("<u4").tobytes(), level=1)


def _decompress(compressed: bytes) -> np.ndarray:
    return np.frombuffer(zlib.decompress(compressed), "<u4").astype(np.int64)

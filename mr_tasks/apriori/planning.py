"""Sizing the jobs from what staging counted: thresholds, item ranks, and how many baskets to mine at once."""

import math
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from headframe.core.dataset import ITEMS, Dataset, Fit
from headframe.core.profiles import Profile
from headframe.core.splits import Split
from headframe.mr_tasks.apriori.jobs import Search
from headframe.mr_tasks.apriori.pairs import LEAST_COUNT
from headframe.mr_tasks.apriori.params import AprioriParams
from headframe.mr_tasks.apriori.sampling import Sampling, commonest_items

BLOCK_ITEMS = 1_500_000
"""Items to index at once: few enough to stay in the processor's cache."""
MAX_BLOCK_ITEMS = 24_000_000
"""What fits in a task of 1 GB."""
LEAST_SHARE = 10
"""The lowest threshold for mining part of the data. Much below it, chance alone makes itemsets frequent."""
BESTSELLERS = 1000
"""Kept beyond a list's length, to replace those that a basket already holds."""
PAIRED_ITEMS = 50_000
"""Pairs are counted among this many of the commonest items."""


def plan_search(dataset: Dataset, fits: list[Fit], params: AprioriParams, every_item: bool = False) -> Search:
    """Items too rare to be frequent in any fit are left out, unless `every_item`."""
    profiles = [dataset.profiles(fit)[ITEMS] for fit in fits]
    # The last fit trains on every basket that another does.
    baskets, widest = [profile.rows for profile in profiles], profiles[-1]
    thresholds = [params.threshold(count) for count in baskets]
    floor = 1 if every_item else min(thresholds)
    ranked = sorted((-count, name) for name, count in widest.categories.items() if count >= floor)
    names = pa.array([name for _, name in ranked], pa.string())
    block_rows = math.ceil(BLOCK_ITEMS / _mean_length(widest.lengths))
    return Search(params, names, fits, baskets, thresholds, block_rows, dataset.reducers)


def plan_sampling(profile: Profile, params: AprioriParams) -> Sampling:
    """For one fit. Its items are all that a rule, a pair or the bestsellers could recommend."""
    counts, threshold = profile.categories.values(), params.threshold(profile.rows)
    most = max(sum(count >= threshold for count in counts), params.recommendations + BESTSELLERS)
    if not params.counts_pairs:
        return Sampling(commonest_items(profile, most), 0.0)
    paired = min(sum(count >= LEAST_COUNT for count in counts), PAIRED_ITEMS)
    return Sampling.of(profile, commonest_items(profile, max(most, paired)))


def plan_mining(dataset: Dataset, search: Search) -> Search | None:
    """Widen blocks until their share of the threshold is safe. None if they would then not fit in memory."""
    block_rows = max(search.block_rows, _fewest_rows(search, dataset.rows))
    lengths = dataset.profiles(search.fits[-1])[ITEMS].lengths
    if min(2 * block_rows, dataset.rows) * _mean_length(lengths) > MAX_BLOCK_ITEMS:
        return None
    return replace(search, block_rows=block_rows)


def group_splits(splits: Sequence[Split], search: Search) -> list[list[Split]]:
    """A mapper per split, except that splits too small for a safe threshold go to a mapper together."""
    to_come = sum(split.rows for split in splits)
    fewest, held = _fewest_rows(search, to_come), 0
    groups: list[list[Split]] = [[]]
    for split in splits:
        if min(held, to_come) >= fewest:
            groups.append([])
            held = 0
        groups[-1].append(split)
        held, to_come = held + split.rows, to_come - split.rows
    return groups


def _fewest_rows(search: Search, rows: int) -> int:
    return math.ceil(rows * LEAST_SHARE / min(search.thresholds))


def _mean_length(lengths: dict[int, int]) -> float:
    return max(1, sum(length * baskets for length, baskets in lengths.items()) / sum(lengths.values()))

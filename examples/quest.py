"""Synthetic baskets, after the IBM Quest generator in Agrawal and Srikant's Apriori paper.

Shoppers fill baskets from a stock of patterns, sets of items that sell together. Some patterns are more
popular than others, each shares items with the one before, and a shopper often takes only part of one.

    python -m examples.quest baskets.dat --baskets 2500000 --length 20 --items 8000
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BATCH_BASKETS = 100_000
SHARED_WITH_PREVIOUS = 0.5
"""The mean share of a pattern's items that come from the pattern before it."""


def quest_baskets(
    baskets: int, length: float = 10, items: int = 1000, patterns: int = 2000, pattern_length: float = 4, seed: int = 0
) -> Iterator[pa.ListArray]:
    """Batches of baskets, each a sorted list of about `length` distinct numbers below `items`."""
    rng = np.random.default_rng(seed)
    stock = _stock(rng, items, patterns, pattern_length)
    popularity = rng.dirichlet(np.ones(patterns))
    corruption = rng.normal(0.5, np.sqrt(0.1), patterns).clip(0.01, 0.99)

    def pick(count: int) -> np.ndarray:
        """Popular patterns, a row each, with -1 in place of the items that the shopper leaves."""
        chosen = rng.choice(patterns, count, p=popularity)
        picks = stock[chosen]
        present = picks >= 0
        left = rng.geometric(1 - corruption[chosen]) - 1
        turn = np.where(present, rng.random(picks.shape), 1).argsort().argsort()
        return np.where(present & (turn >= left[:, None]), picks, -1)

    for first in range(0, baskets, BATCH_BASKETS):
        room = 1 + rng.poisson(length - 1, min(BATCH_BASKETS, baskets - first))
        filled = np.zeros_like(room)
        pairs = []
        while len(open_baskets := np.flatnonzero(filled < room)):
            picks = pick(len(open_baskets))
            sizes, held = (picks >= 0).sum(axis=1), filled[open_baskets]
            # A pattern that overflows its basket goes in half of the time, and closes it either way.
            taken = (held + sizes <= room[open_baskets]) | (held == 0) | (rng.random(len(sizes)) < 0.5)
            filled[open_baskets] += sizes
            pairs.append((open_baskets[:, None] * items + picks)[taken[:, None] & (picks >= 0)])
        ordered = np.sort(np.concatenate(pairs))
        basket, item = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], items)
        yield pa.ListArray.from_arrays(np.searchsorted(basket, np.arange(len(room) + 1)).astype(np.int32), item)


def write_quest(path: Path, baskets: int, length: float = 10, items: int = 1000, seed: int = 0) -> Path:
    """Write a basket a line, with spaces between the items."""
    with path.open("w") as file:
        for batch in quest_baskets(baskets, length, items, seed=seed):
            lines = pc.binary_join(batch.cast(pa.list_(pa.string())), " ")
            file.write("\n".join(lines.to_pylist()) + "\n")
    return path


def _stock(rng: np.random.Generator, items: int, patterns: int, pattern_length: float) -> np.ndarray:
    """A pattern a row, padded with -1."""
    sizes = np.minimum(1 + rng.poisson(pattern_length - 1, patterns), items)
    stock = np.full((patterns, sizes.max()), -1)
    previous = np.empty(0, int)
    for row, size in zip(stock, sizes, strict=True):
        shared = rng.permutation(previous)[: round(size * min(rng.exponential(SHARED_WITH_PREVIOUS), 1))]
        fresh = rng.choice(items, size, replace=False)
        previous = row[:size] = np.concatenate([shared, fresh[~np.isin(fresh, shared)]])[:size]
    return stock


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write synthetic baskets, one a line.")
    parser.add_argument("path", type=Path)
    parser.add_argument("--baskets", type=int, default=100_000)
    parser.add_argument("--length", type=float, default=10, help="the mean number of items in a basket")
    parser.add_argument("--items", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    write_quest(**vars(parser.parse_args()))

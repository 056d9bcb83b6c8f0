"""Poker hands dealt at random, laid out as in Cattral and Oppacher's Poker Hand data set."""

import numpy as np
import pyarrow as pa

NOTHING, PAIR, TWO_PAIRS, THREE, STRAIGHT, FLUSH, FULL_HOUSE, FOUR, STRAIGHT_FLUSH, ROYAL_FLUSH = range(10)


def deal(rows: int, seed: int = 0, best: int = ROYAL_FLUSH) -> pa.Table:
    """Five cards (suit 1-4, rank 1-13) and their `hand`. `best=PAIR` gives the two-class task, nothing v one pair."""
    random, dealt, count = np.random.default_rng(seed), [], 0
    while count < rows:
        cards = random.integers(52, size=(min(2 * rows, 1_000_000), 5), dtype=np.int8)
        cards = cards[(np.diff(np.sort(cards)) != 0).all(axis=1)]
        suits, ranks = cards // 13 + 1, cards % 13 + 1
        hands = _hands(suits, ranks)
        dealt.append(np.column_stack([np.dstack([suits, ranks]).reshape(-1, 10), hands])[hands <= best])
        count += len(dealt[-1])
    names = [f"{part}{card}" for card in range(1, 6) for part in ("suit", "rank")]
    return pa.table(list(np.concatenate(dealt)[:rows].T), [*names, "hand"])


def _hands(suits: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    equal_pairs = ((ranks[:, :, None] == ranks[:, None, :]).sum(axis=(1, 2)) - 5) // 2
    flush = (suits == suits[:, :1]).all(axis=1)
    ace_high = (np.sort(ranks) == [1, 10, 11, 12, 13]).all(axis=1)
    straight = ace_high | ((equal_pairs == 0) & (np.ptp(ranks, axis=1) == 4))
    by_pairs = np.array([NOTHING, PAIR, TWO_PAIRS, THREE, FULL_HOUSE, -1, FOUR])[equal_pairs]
    special = [flush & ace_high, flush & straight, flush, straight]
    return np.select(special, [ROYAL_FLUSH, STRAIGHT_FLUSH, FLUSH, STRAIGHT], by_pairs).astype(np.int8)

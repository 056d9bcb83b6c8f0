"""The hashes that a version keeps of its rows, so that later runs can tell which rows are new to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from headframe.core.hashing import hash_rows

NEW, HELD_OUT, TRAINED = range(3)
"""What a row is to a version."""

FEWEST, MOST = 100_000, 1_000_000
"""The limits of a sample's rows."""
RAREST_CLASS_ROWS = 2_000
"""Within those limits, a sample is large enough to hold this many rows of the rarest class."""
DISTINCT = 0.98
"""Where a smaller share of the rows is distinct, equal rows arise by chance, and a match proves nothing."""
MANY_KINDS = 200
"""If this many distinct rows all occur twice, the source was delivered twice."""


def share_to_sample(rows: int, class_sizes: Iterable[int]) -> float:
    """Enough of the rows to measure the rarest class well, within limits."""
    wanted = RAREST_CLASS_ROWS * rows / min(class_sizes, default=rows)
    return min(min(max(wanted, FEWEST), MOST) / rows, 1)


def hashes_of(rows: pa.RecordBatch, columns: list[str]) -> np.ndarray:
    """Non-negative int64s, which every reader of Parquet understands."""
    return (hash_rows([rows.column(name) for name in sorted(columns)], seed=0x6A7E) >> np.uint64(1)).view(np.int64)


def is_sampled(hashes: np.ndarray, share: float) -> np.ndarray:
    return hashes <= min(int(share * 2**63), 2**63 - 1)


@dataclass(frozen=True)
class RowSample:
    """Every row whose features hash into the lowest `share` of all hashes."""

    columns: list[str]
    share: float
    hashes: np.ndarray
    """Distinct, and in order."""
    rows: np.ndarray
    trained: np.ndarray

    @classmethod
    def of(cls, columns: list[str], share: float, hashes: np.ndarray, rows: np.ndarray, trained: np.ndarray) -> Self:
        """From hashes in any order, which may repeat."""
        distinct, places = np.unique(hashes, return_inverse=True)
        return cls(
            columns, share, distinct, np.bincount(places, rows).astype(np.int64), np.bincount(places, trained) > 0
        )

    @classmethod
    def from_table(cls, columns: list[str], share: float, table: pa.Table) -> Self:
        return cls(columns, share, *(table[name].to_numpy() for name in ("hash", "rows", "trained")))

    def arrays(self) -> dict[str, Any]:
        return {"hash": self.hashes, "rows": self.rows, "trained": self.trained}

    @property
    def deliveries(self) -> int:
        """How many times over the source held every row."""
        return int(np.gcd.reduce(self.rows)) if len(self.rows) >= MANY_KINDS else 1

    @property
    def identifies_rows(self) -> bool:
        return len(self.hashes) * self.deliveries >= DISTINCT * max(self.rows.sum(), 1)

    def status(self, hashes: np.ndarray) -> np.ndarray:
        """A row outside `share` cannot be looked up, and counts as `TRAINED`."""
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        status = np.where(self.hashes[places] == hashes, np.where(self.trained[places], TRAINED, HELD_OUT), NEW)
        return np.where(is_sampled(hashes, self.share), status, TRAINED)

    def overlaps(self, other: "RowSample") -> bool:
        """Whether one holds nearly each row of the other at least as often, as when rows were only added or removed."""
        shared = [np.count_nonzero(is_sampled(one.hashes, min(self.share, other.share))) for one in (self, other)]
        _, here, there = np.intersect1d(self.hashes, other.hashes, assume_unique=True, return_indices=True)
        more = other.rows[there] - self.rows[here]
        return bool((more >= 0).sum() >= 0.95 * shared[0] or (more <= 0).sum() >= 0.95 * shared[1])

"""The rows that one network learns from, in memory if they fit and streamed from the task's disk if not."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

BUFFER_BYTES = 128 << 20


class Rows(NamedTuple):
    x: np.ndarray
    """Encoded rows: float32 (rows, width)."""
    y: np.ndarray
    """Class positions: int32 (rows)."""

    def take(self, positions: np.ndarray) -> "Rows":
        return Rows(self.x.take(positions, axis=0), self.y[positions])

    def where(self, mask: np.ndarray) -> "Rows":
        return self.take(np.flatnonzero(mask))


def join(blocks: Iterable[Rows]) -> Rows:
    return Rows(*map(np.concatenate, zip(*blocks, strict=True)))


@dataclass(frozen=True)
class Sample:
    """Buckets, each a random share of the rows. Training holds one at a time."""

    buckets: list[Rows | Path]
    rows: int

    @classmethod
    def of(cls, rows: Rows) -> "Sample":
        return cls([rows], len(rows.y))

    def stream(self, rng: np.random.Generator) -> Iterator[Rows]:
        for index in rng.permutation(len(self.buckets)):
            bucket = self.buckets[index]
            if isinstance(bucket, Path):
                y = np.fromfile(bucket.with_suffix(".y"), np.int32)
                bucket = Rows(np.fromfile(bucket.with_suffix(".x"), np.float32).reshape(len(y), -1), y)
            yield bucket


@contextmanager
def collect(blocks: Iterable[Rows], expected_rows: int, width: int, rng: np.random.Generator) -> Iterator[Sample]:
    """Hold the blocks, or shuffle their rows into files.

    Streaming them in their own order instead would teach a file sorted by class one class at a time.
    """
    count = math.ceil(expected_rows * 4 * (width + 1) / BUFFER_BYTES)
    if count <= 1:
        yield Sample.of(join(blocks))
        return
    with tempfile.TemporaryDirectory(prefix="headframe-") as folder:
        paths, sizes = [Path(folder, str(bucket)) for bucket in range(count)], np.zeros(count, int)
        for block in blocks:
            parts = np.array_split(rng.permutation(len(block.y)), count)
            for bucket, part in zip(rng.permutation(count), parts, strict=True):
                sizes[bucket] += len(part)
                for suffix, array in zip((".x", ".y"), block.take(part), strict=True):
                    with paths[bucket].with_suffix(suffix).open("ab") as file:
                        file.write(array.data)
        yield Sample([path for path, size in zip(paths, sizes, strict=True) if size], int(sizes.sum()))

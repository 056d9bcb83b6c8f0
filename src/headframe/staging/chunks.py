"""Writing staged files.

A chunk is up to a million consecutive rows of the source, shuffled, as one file. Any run of its rows is
then a random sample of it, so splits are only lists of row ranges (see `dealing`), and no row is written twice.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.infra import staged_file
from headframe.infra.location import Location
from headframe.mr_tasks.dataset import FOLD, NEVER_TESTED, ROW
from headframe.reading.values import in_one_piece
from headframe.schemas.job import Evaluation
from headframe.staging.holdout import holdout_folds, stratified_folds
from headframe.staging.profiles import count_values, profile_of
from headframe.staging.records import Chunk

MAX_ROWS = 1 << 20
MAX_CELLS = 6 << 20
ROW_GROUPS = 32
SMALLEST_ROW_GROUP = 4_096
SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 2_000_000


def chunk_rows(columns: int) -> int:
    return min(MAX_ROWS, MAX_CELLS // columns)


def sample_rows(columns: int) -> int:
    return min(SAMPLE_ROWS, SAMPLE_CELLS // columns)


@dataclass(frozen=True)
class ChunkWriter:
    folder: Location
    seed: int
    shuffle: bool
    evaluation: Evaluation
    is_test: bool
    """Whether the rows come from `evaluate.test`."""
    sample_share: float
    """The share of each chunk to set aside for `Staged.sample`."""

    def write(self, name: str, rows: pa.Table) -> Chunk:
        """Stage rows that hold only features. `name` is unique in the input, and the same on a retry."""
        return self.write_columns(name, dict(zip(rows.column_names, rows.columns, strict=True)))

    def write_columns(
        self, name: str, columns: dict[str, pa.ChunkedArray], target: str | None = None, extras: Sequence[str] = ()
    ) -> Chunk:
        """Stage features, a target, and `extras` for validation. It empties `columns`, to hold the rows only once."""
        folds = self._folds(name, pa.table(columns), target, extras)
        rows, used = len(folds), [column for column in columns if column not in extras]
        shuffled = _permutation(rows, self.seed)
        picks = shuffled[: min(math.ceil(rows * self.sample_share), sample_rows(len(used)))]
        columns |= {FOLD: pa.chunked_array([folds]), ROW: pa.chunked_array([np.arange(rows, dtype=np.int32)])}
        staged, profiles, sample = {}, {}, {}
        for column in list(columns):
            values = in_one_piece(columns.pop(column))
            if column in used:
                profiles[column] = profile_of(values)
            if column in used or column == FOLD:
                sample[column] = values.take(picks)
            staged[column] = pc.take(values, shuffled, boundscheck=False) if self.shuffle else values
        file = self.folder / f"{'test' if self.is_test else 'source'}-{name}.arrow"
        size = staged_file.write(file, pa.record_batch(staged), _cuts(rows))
        return Chunk(file, size, rows, profiles, count_values(folds), pa.table(sample))

    def _folds(self, name: str, rows: pa.Table, target: str | None, extras: Sequence[str]) -> np.ndarray:
        if self.evaluation.holdout:
            features = rows.drop_columns([*extras, target] if target else extras)
            return holdout_folds(features, self.evaluation.holdout, self.seed)
        if not self.evaluation.folds:
            return np.full(len(rows), 0 if self.is_test else NEVER_TESTED, np.int8)
        classes = np.zeros(len(rows), np.int16)
        if target and pa.types.is_dictionary(rows[target].type):
            classes[:] = rows[target].combine_chunks().indices.to_numpy()
        random = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        return stratified_folds(classes, self.evaluation.folds, random)


@lru_cache(maxsize=4)
def _permutation(rows: int, seed: int) -> pa.Array:
    """Cached, since most chunks of a large table are the same size."""
    # Sorting random keys releases the GIL, which `Generator.permutation` holds.
    keys = np.random.PCG64(seed).random_raw(rows) << np.uint64(32) | np.arange(rows, dtype=np.uint64)
    keys.sort()
    return pa.array(keys.astype(np.int32))


def _cuts(rows: int) -> list[int]:
    """Equal row groups, as many as a power of two, so that most splits read whole ones."""
    groups = min(ROW_GROUPS, 1 << (max(rows // SMALLEST_ROW_GROUP, 1).bit_length() - 1))
    return [rows * index // groups for index in range(groups + 1)]

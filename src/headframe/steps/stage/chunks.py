"""Writing staged files.

A chunk is up to a million consecutive rows of the source, shuffled, as one file. Any run of its rows is
then a random sample of it, so splits are only lists of row ranges (see `core.splits`), and no row is written twice.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import decoded
from headframe.core.profiles import ByFold, profile_of
from headframe.core.splits import FOLD, NEVER_TESTED, ROW, ROW_GROUPS
from headframe.infra import staged_file
from headframe.infra.location import Location
from headframe.ingest.values import in_one_piece
from headframe.schemas.job import Evaluation
from headframe.steps.stage.holdout import holdout_folds, stratified_folds
from headframe.steps.stage.records import Chunk

MAX_ROWS = 1 << 20
MAX_CELLS = 6 << 20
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

    def write(
        self, name: str, columns: dict[str, pa.ChunkedArray], target: str | None = None, extras: Sequence[str] = ()
    ) -> tuple[Chunk, dict[str, ByFold]]:
        """Stage features, a target, and `extras` for validation. It empties `columns`, to hold the rows only once.

        `name` is unique in the input, and the same on a retry.
        """
        folds = self._folds(name, pa.table(columns), target, extras)
        rows, used = len(folds), [column for column in columns if column not in extras]
        shuffled, members = _permutation(rows, self.seed), _members(folds)
        picks = shuffled[: min(math.ceil(rows * self.sample_share), sample_rows(len(used)))]
        columns |= {FOLD: pa.chunked_array([folds]), ROW: pa.chunked_array([np.arange(rows, dtype=np.int32)])}
        staged, profiles, sample = {}, {}, {}
        for column in list(columns):
            values = in_one_piece(columns.pop(column))
            if column in used:
                profiles[column] = {fold: profile_of(_take(values, some)) for fold, some in members.items()}
            if (target and column in used) or column == FOLD:
                sample[column] = decoded(values.take(picks))
            staged[column] = _take(values, shuffled if self.shuffle else None)
        file = self.folder / f"{'test' if self.is_test else 'source'}-{name}.arrow"
        size = staged_file.write(file, pa.record_batch(staged), _cuts(rows))
        return Chunk(file, size, rows, pa.table(sample)), profiles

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


def draw_sample(chunks: Sequence[Chunk]) -> pa.Table:
    """The same share of every chunk, from the random rows that each has set aside."""
    rows, columns = sum(chunk.rows for chunk in chunks), max(chunks[0].sample.num_columns - 1, 1)
    share = min(sample_rows(columns) / rows, *(len(chunk.sample) / chunk.rows for chunk in chunks))
    totals = [round(total * share) for total in accumulate((chunk.rows for chunk in chunks), initial=0)]
    drawn = pa.concat_tables(
        chunk.sample.slice(0, after - before) for chunk, (before, after) in zip(chunks, pairwise(totals), strict=True)
    )
    arrays = (column.combine_chunks() for column in drawn.columns)
    return pa.table(
        [each.dictionary_encode() if each.type == pa.string() else each for each in arrays], drawn.column_names
    )


def _members(folds: np.ndarray) -> dict[int, pa.Array | None]:
    """The rows of each fold; None for all."""
    low, high = int(folds.min()), int(folds.max())
    if low == high:
        return {low: None}
    return {fold: pa.array(rows) for fold in range(low, high + 1) if len(rows := np.flatnonzero(folds == fold))}


def _take(values: pa.Array, rows: pa.Array | None) -> pa.Array:
    return values if rows is None else pc.take(values, rows, boundscheck=False)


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

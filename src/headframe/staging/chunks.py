"""Writing staged files.

A chunk is up to a million consecutive rows of the source, shuffled, as one Parquet file. Any run of its rows is
then a random sample of it, so splits are only lists of row ranges (see `dealing`), and no row is written twice.
"""

import math
import zlib
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Location
from headframe.mr_tasks.dataset import FOLD, NEVER_TESTED, ROW
from headframe.schemas.job import Evaluation
from headframe.staging.holdout import holdout_folds, stratified_folds
from headframe.staging.records import Chunk, Profile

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

    def write(self, name: str, rows: pa.Table, target: str | None = None, extras: tuple[str, ...] = ()) -> Chunk:
        """Stage rows. Every column is a feature, but for the `target` and the `extras` that only validation reads."""
        return self.write_columns(name, dict(zip(rows.column_names, rows.columns, strict=True)), target, extras)

    def write_columns(
        self, name: str, columns: dict[str, pa.ChunkedArray], target: str | None, extras: tuple[str, ...]
    ) -> Chunk:
        """As `write`, but it empties `columns` as it goes, so that the rows are in memory once."""
        folds = self._folds(name, pa.table(columns), target, extras)
        count = len(folds)
        shuffled = _permutation(count, self.seed)
        order = shuffled if self.shuffle else pa.array(np.arange(count, dtype=np.int32))
        columns[FOLD] = pa.chunked_array([folds])
        staged, profiles, values = {}, {}, 0
        for column in list(columns):
            whole = columns.pop(column).combine_chunks()
            if column != FOLD and column not in extras:
                profiles[column] = profile_of(whole)
                values += len(whole.flatten() if pa.types.is_list(whole.type) else whole)
            staged[column] = pc.take(whole, order, boundscheck=False) if self.shuffle else whole
        table = pa.table({**staged, ROW: order})
        sampled = min(math.ceil(count * self.sample_share), sample_rows(len(profiles)), count)
        sample = table.select([*profiles, FOLD]).take(np.arange(sampled) if self.shuffle else shuffled[:sampled])
        file = self.folder / f"{'test' if self.is_test else 'source'}-{name}.parquet"
        _write(file, table)
        return Chunk(file, count, values, profiles, _counts(folds, NEVER_TESTED), sample)

    def _folds(self, name: str, rows: pa.Table, target: str | None, extras: tuple[str, ...]) -> np.ndarray:
        if self.evaluation.holdout:
            features = rows.drop_columns([*extras, target] if target else list(extras))
            return holdout_folds(features, self.evaluation.holdout, self.seed)
        if not self.evaluation.folds:
            return np.full(len(rows), 0 if self.is_test else NEVER_TESTED, np.int8)
        classes = np.zeros(len(rows), np.int16)
        if target and pa.types.is_dictionary(rows[target].type):
            classes[:] = rows[target].combine_chunks().indices.to_numpy()
        random = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        return stratified_folds(classes, self.evaluation.folds, random)


def profile_of(values: pa.Array) -> Profile:
    rows, missing, measured, words = len(values), values.null_count, values, None
    if pa.types.is_list(values.type):
        measured, words = values.value_lengths(), values.flatten()
    elif pa.types.is_dictionary(values.type):
        measured, words = values.indices[:0], values
    numbers = measured.drop_null().to_numpy()
    low, high = (float(numbers.min()), float(numbers.max())) if len(numbers) else (None, None)
    if words is None:
        return Profile(rows, missing, low, high)
    counts = _bincount(words.indices.drop_null().to_numpy(), len(words.dictionary))
    used = np.flatnonzero(counts)
    categories = dict(zip(words.dictionary.take(used).to_pylist(), counts[used].tolist(), strict=True))
    return Profile(rows, missing, low, high, categories, _counts(numbers))


def _counts(numbers: np.ndarray, lowest: int = 0) -> dict[int, int]:
    counts = _bincount(numbers - lowest, int(numbers.max(initial=lowest)) - lowest + 1)
    return {number: count for number, count in enumerate(counts.tolist(), lowest) if count}


def _bincount(codes: np.ndarray, size: int) -> np.ndarray:
    """In steps, since NumPy first copies what it counts into int64."""
    step, counts = max(1 << 17, size), np.zeros(size, np.int64)
    for start in range(0, len(codes), step):
        counts += np.bincount(codes[start : start + step], minlength=size)
    return counts


@lru_cache(maxsize=4)
def _permutation(rows: int, seed: int) -> pa.Array:
    """Cached, since most chunks of a large table are the same size."""
    # Sorting random keys releases the GIL, which `Generator.permutation` holds.
    keys = np.random.PCG64(seed).random_raw(rows) << np.uint64(32) | np.arange(rows, dtype=np.uint64)
    keys.sort()
    return pa.array(keys.astype(np.int32))


def _write(file: Location, table: pa.Table) -> None:
    """Write equal row groups, as many as a power of two, so that most splits read whole ones."""
    groups = min(ROW_GROUPS, 1 << (max(len(table) // SMALLEST_ROW_GROUP, 1).bit_length() - 1))
    bounds = list(pairwise(len(table) * index // groups for index in range(groups + 1)))
    # A column declared free of nulls is copied in and out whole.
    schema = pa.schema(field.with_nullable(bool(table[field.name].null_count)) for field in table.schema)
    encoded = [
        f"{each.name}.list.element" if pa.types.is_list(each.type) else each.name
        for each in schema
        if not pa.types.is_primitive(each.type)
    ]
    # On a local disk, compressing takes longer than it saves.
    compression = "none" if isinstance(file, LocalLocation) else "lz4"
    table = pa.table(table.columns, schema=schema)
    with (
        file.create() as sink,
        pq.ParquetWriter(
            sink,
            schema,
            use_dictionary=encoded,
            compression=compression,
            write_statistics=False,
            write_batch_size=1 << 15,
            max_rows_per_page=MAX_ROWS,
        ) as writer,
    ):
        for start, stop in bounds:
            writer.write_table(table.slice(start, stop - start), MAX_ROWS)

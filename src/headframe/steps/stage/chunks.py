"""Staging's second job: choose the test rows, take profiles, shuffle, and write the staged files.

A chunk is up to a million consecutive rows of the source, shuffled, as one file. Any run of its rows is then a random
sample of it, so splits are only lists of row ranges (see `core.splits`). Chunks follow from the number of rows alone,
so neither the format nor the division into files changes a model.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import decoded
from headframe.core.profiles import ByFold, merge_by_fold, profile_of
from headframe.core.run import Run
from headframe.core.splits import CELL_BYTES, DRAW, FOLD, ROW, Split, Splits, row_groups
from headframe.infra import staged_file
from headframe.infra.local_storage import LocalLocation
from headframe.infra.location import Location
from headframe.infra.mapreduce import MAX_REDUCERS, ArrayJob, Pair, reducers_if_many
from headframe.ingest.files import fingerprint
from headframe.ingest.values import in_one_piece
from headframe.steps.stage.columns import StagedColumns
from headframe.steps.stage.holdout import GROUP, Holdout
from headframe.steps.stage.records import Chunk
from headframe.steps.stage.scan import Scan

MAX_ROWS = 1 << 20
MAX_CELLS = 3 << 20
SMALLEST_CHUNK = 1 << 15
USUAL_CHUNKS = 8
SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True)
class ChunkSettings:
    folder: Location
    shuffle: bool
    holdout: Holdout
    columns: StagedColumns
    count: int
    """Of chunks."""
    sample_rows: int
    """From all of them together."""
    disposable: dict[str, int]
    """By name, the rows of each scanned file on this machine's disk, which no retry will read."""


class WriteChunks(ArrayJob[ChunkSettings]):
    """Reducers only thin out the profiles."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        yield from self._write(split)
        # Deleting as it goes spares the disk a second copy of the table, and the step a long wait at its end.
        for piece in split.pieces:
            if piece.rows == self.config.disposable.get(piece.file.name):
                piece.file.delete()

    def _write(self, split: Split) -> Iterator[Pair]:
        settings, columns = self.config, self.config.columns
        rows = pa.concat_tables(piece.read() for piece in split.pieces)
        folds, draws = settings.holdout.sides(rows, columns.target, is_all=settings.count == 1)
        added = {FOLD: folds, DRAW: draws, ROW: np.arange(len(rows), dtype=np.int32)}
        waiting = {name: rows[name] for name in [*columns.profiled, *columns.specs] if name != GROUP}
        waiting |= {name: pa.chunked_array([values]) for name, values in added.items()}
        del rows
        shuffled, members = _permutation(len(folds), settings.holdout.seed), _members(folds)
        before, after = (settings.sample_rows * index // settings.count for index in (split.index, split.index + 1))
        profiled, sampled = set(columns.profiled), {*(columns.used if columns.target else ()), FOLD, DRAW}
        staged, sample = {}, {}
        for position, name in enumerate(list(waiting)):
            # A column at a time, so that the rows are held only once.
            values = in_one_piece(waiting.pop(name))
            if name in profiled:
                by_fold = {fold: profile_of(_take(values, some)) for fold, some in members.items()}
                yield ("profile", position, name, split.index % MAX_REDUCERS), by_fold
            if name in sampled:
                sample[name] = decoded(values.take(shuffled[: after - before]))
            staged[name] = _take(values, shuffled if settings.shuffle else None)
        file = settings.folder / f"{'test' if settings.holdout.is_test else 'source'}-{split.index:06d}.arrow"
        staged_file.write(file, pa.record_batch(staged), row_groups(len(folds)))
        yield ("chunk", split.index), Chunk(file, len(folds), pa.table(sample))

    def reducer(self, key: tuple[Any, ...], values: Iterable[Any]) -> Iterator[Pair]:
        for value in [merge_by_fold(values)] if key[0] == "profile" else values:
            yield key, value


def write_chunks(
    run: Run[Any], scan: Scan, columns: StagedColumns, holdout: Holdout, folder: Location
) -> tuple[list[Chunk], dict[str, ByFold]]:
    """The chunks in the order of the input, and each column's profiles."""
    rows, width = scan.rows, len(columns.used)
    cells = rows * width + scan.items
    needed = math.ceil(max(rows / MAX_ROWS, cells / MAX_CELLS))
    count = min(max(needed, min(rows // SMALLEST_CHUNK, USUAL_CHUNKS)), rows)
    sample_rows = min(SAMPLE_ROWS, SAMPLE_CELLS // width, rows)
    disposable = {piece.file.name: piece.rows for piece in scan.files if isinstance(piece.file, LocalLocation)}
    settings = ChunkSettings(folder, run.job.shuffle, holdout, columns, count, sample_rows, disposable)
    runner = run.for_reading(cells * CELL_BYTES)
    pairs = runner.map_reduce(WriteChunks, settings, Splits([scan.files], count, alike=False), reducers_if_many(count))
    fingerprints = {entry.location.name: fingerprint(entry) for entry in folder.children()}
    chunks, profiles = [], defaultdict(list)
    for key, value in sorted(pairs, key=lambda pair: pair[0]):
        if key[0] == "profile":
            profiles[key[2]].append(value)
        else:
            chunks.append(replace(value, fingerprint=fingerprints[value.file.name]))
    by_fold = {name: merge_by_fold(parts) for name, parts in profiles.items()}
    for name, folds in by_fold.items():
        columns.check_count(name, len(set().union(*(profile.categories for profile in folds.values()))))
    return chunks, by_fold


def joined_sample(chunks: list[Chunk]) -> pa.Table:
    drawn = pa.concat_tables(chunk.sample for chunk in chunks)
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
    """Cached, since the chunks of a table have one of two sizes."""
    # Sorting random keys releases the GIL, which `Generator.permutation` holds.
    keys = np.random.PCG64(seed).random_raw(rows) << np.uint64(32) | np.arange(rows, dtype=np.uint64)
    keys.sort()
    return pa.array(keys.astype(np.int32))

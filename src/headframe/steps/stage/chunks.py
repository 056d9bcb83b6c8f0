"""Staging's second job: choose the test rows, take profiles, shuffle, and write the staged files.

A chunk is up to a million consecutive rows of the source, shuffled, as one file. Any run of its rows is then a random
sample of it, so splits are only lists of row ranges (see `core.splits`). Chunks follow from the number of rows alone,
so neither the format nor the division into files changes a model.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import decoded
from headframe.core.profiles import ByFold, merge_by_fold, profile_of
from headframe.core.run import Run
from headframe.core.splits import DRAW, FOLD, ROW, ROW_GROUPS, Piece, Split, Splits
from headframe.infra import staged_file
from headframe.infra.location import Location
from headframe.infra.mapreduce import MAX_REDUCERS, ArrayJob, Pair, reducers_for
from headframe.ingest.files import fingerprint
from headframe.ingest.values import in_one_piece
from headframe.steps.stage.holdout import Holdout
from headframe.steps.stage.records import Chunk

MAX_ROWS = 1 << 20
MAX_CELLS = 3 << 20
SMALLEST_CHUNK = 1 << 15
USUAL_CHUNKS = 8
SMALLEST_ROW_GROUP = 4_096
SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True)
class ChunkSettings:
    folder: Location
    shuffle: bool
    holdout: Holdout
    target: str | None
    used: list[str]
    """The features and the target."""
    segments: list[str]
    others: list[str]
    """Columns to stage without a profile."""


class WriteChunks(ArrayJob[tuple[ChunkSettings, int, int]]):
    """The config holds the numbers of rows and of chunks too. Reducers only thin out the profiles."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        settings, total, count = self.config
        rows = pa.concat_tables(piece.read() for piece in split.pieces)
        folds, draws = settings.holdout.sides(rows, settings.target, count == 1)
        columns = {name: rows[name] for name in [*settings.used, *settings.segments, *settings.others]}
        columns |= {FOLD: pa.chunked_array([folds]), DRAW: pa.chunked_array([draws])}
        columns[ROW] = pa.chunked_array([np.arange(len(rows), dtype=np.int32)])
        shuffled, members, staged = _permutation(len(rows), settings.holdout.seed), _members(folds), {}
        del rows
        wanted = min(SAMPLE_ROWS, SAMPLE_CELLS // len(settings.used), total)
        picks, sample = shuffled[: wanted * (split.index + 1) // count - wanted * split.index // count], {}
        for position, name in enumerate(list(columns)):
            values = in_one_piece(columns.pop(name))
            if name in settings.used or name in settings.segments:
                by_fold = {fold: profile_of(_take(values, some)) for fold, some in members.items()}
                yield ("profile", position, name, split.index % MAX_REDUCERS), by_fold
            if (settings.target and name in settings.used) or name in (FOLD, DRAW):
                sample[name] = decoded(values.take(picks))
            staged[name] = _take(values, shuffled if settings.shuffle else None)
        file = settings.folder / f"{'test' if settings.holdout.is_test else 'source'}-{split.index:06d}.arrow"
        staged_file.write(file, pa.record_batch(staged), row_groups(len(folds)))
        yield ("chunk", split.index), Chunk(file, "", len(folds), pa.table(sample))

    def reducer(self, key: tuple[Any, ...], values: Iterable[Any]) -> Iterator[Pair]:
        for value in [merge_by_fold(values)] if key[0] == "profile" else values:
            yield key, value


def write_chunks(
    run: Run[Any], files: list[Piece], cells: int, settings: ChunkSettings
) -> tuple[list[Chunk], dict[str, ByFold]]:
    """The chunks in the order of the input, and each column's profiles."""
    rows = sum(file.rows for file in files)
    count = min(
        max(math.ceil(rows / MAX_ROWS), math.ceil(cells / MAX_CELLS), min(rows // SMALLEST_CHUNK, USUAL_CHUNKS)), rows
    )
    tasks, reducers = Splits([files], count, alike=False), reducers_for(count) if count > MAX_REDUCERS else 0
    pairs = run.map_reduce(WriteChunks, (settings, rows, count), tasks, reducers)
    prints = {entry.location.name: fingerprint(entry) for entry in settings.folder.children()}
    chunks, profiles = [], defaultdict(list)
    for key, value in sorted(pairs, key=lambda pair: pair[0]):
        if key[0] == "profile":
            profiles[key[2]].append(value)
        else:
            chunks.append(Chunk(value.file, prints[value.file.name], value.rows, value.sample))
    return chunks, {name: merge_by_fold(parts) for name, parts in profiles.items()}


def joined_sample(chunks: list[Chunk]) -> pa.Table:
    drawn = pa.concat_tables(chunk.sample for chunk in chunks)
    arrays = (column.combine_chunks() for column in drawn.columns)
    return pa.table(
        [each.dictionary_encode() if each.type == pa.string() else each for each in arrays], drawn.column_names
    )


def row_groups(rows: int) -> list[int]:
    """Where to cut a file: into equal groups, as many as a power of two, so that most splits read whole ones."""
    groups = min(ROW_GROUPS, 1 << (max(rows // SMALLEST_ROW_GROUP, 1).bit_length() - 1))
    return [rows * index // groups for index in range(groups + 1)]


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

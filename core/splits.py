"""Staged rows as tasks read them. A split is only a list of row ranges, so dealing the rows moves no data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from headframe.core.arrays import concatenated
from headframe.core.hashing import mix
from headframe.infra import staged_file
from headframe.infra.location import Location
from headframe.infra.mapreduce import Place

FOLD = "__fold__"
"""An int8 column of every split: the fold that tests the row, or `NEVER_TESTED`, or `WITHHELD`."""
NEVER_TESTED = -1
WITHHELD = -2
"""A row that would give the test rows away. Only a model of all the rows learns from it."""
ROW = "__row__"
"""An int64 column that a split gives on request: the row's number, from 0, in the order of the source."""
DRAW = "__draw__"
"""An int64 hash that copies of a row, and the rows of one group, share. Request it for `validation_draws`."""

CELL_BYTES = 8
"""Of a staged value, at most."""
BATCH_ROWS = 65_536
BATCH_CELLS = 1 << 20
FEWEST_BATCH_ROWS = 4_096
ROW_GROUPS = 32
"""Of a staged file, at most."""
SMALLEST_ROW_GROUP = 4_096
MAX_PIECES_OF_A_FILE = 64

_GOLDEN = (math.sqrt(5) - 1) / 2


def row_draws(rows: pa.RecordBatch) -> np.ndarray:
    """From `ROW`, a number in 0 to 1 for each row, to sample by. They spread evenly, whatever the file's order."""
    return rows.column(ROW).to_numpy() * _GOLDEN % 1


def validation_draws(rows: pa.RecordBatch) -> np.ndarray:
    """From `DRAW`, a number in 0 to 1 for each row, by which an algorithm sets training rows aside for validation.

    Rows with equal draws belong on one side, and may be many.
    """
    # Mixed again, since the same hash has chosen the test rows.
    return (mix(rows.column(DRAW).to_numpy().astype(np.uint64)) >> np.uint64(11)) * 2.0**-53


def row_groups(rows: int) -> list[int]:
    """Where to cut a file: into equal groups, as many as a power of two, so that most splits read whole ones."""
    groups = min(ROW_GROUPS, 1 << (max(rows // SMALLEST_ROW_GROUP, 1).bit_length() - 1))
    return [rows * index // groups for index in range(groups + 1)]


class Piece(NamedTuple):
    """Consecutive rows of a staged file."""

    file: Location
    first_row: int
    """The `ROW` at which the file's part of the source begins."""
    start: int
    rows: int

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """By default, all columns but `ROW`."""
        rows = staged_file.read(self.file, self.start, self.rows, columns)
        if (place := rows.schema.get_field_index(ROW)) < 0:
            return rows
        if columns is None:
            return rows.remove_column(place)
        return rows.set_column(place, ROW, pa.array(rows[ROW].to_numpy().astype(np.int64) + self.first_row))


@dataclass(frozen=True)
class Split:
    """One map task's rows, training and test rows together."""

    index: int
    pieces: list[Piece]

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    @property
    def place(self) -> Place | None:
        """Its largest piece, unless its rows lie everywhere."""
        largest = max(self.pieces, key=lambda piece: piece.rows)
        return Place(largest.file, 0) if 8 * largest.rows >= self.rows else None

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """The given columns and `FOLD`. Batches are the same on every engine, and small enough to hold."""
        wanted = None if columns is None else list(dict.fromkeys([*columns, FOLD]))
        held: list[pa.Table] = []
        for piece in self.pieces:
            rows = piece.read(wanted)
            size = max(min(BATCH_ROWS, BATCH_CELLS // rows.num_columns), FEWEST_BATCH_ROWS)
            for start in range(0, len(rows), size):
                some = rows.slice(start, size)
                if sum(map(len, held)) + len(some) > size:
                    yield _joined(held)
                    held = []
                held.append(some)
        if held:
            yield _joined(held)


def _joined(tables: list[pa.Table]) -> pa.RecordBatch:
    batches = [batch for table in tables for batch in table.to_batches()]
    return concatenated(batches)


class Splits(Sequence[Split]):
    """`count` splits with equal shares of each input, give or take a row. Each is listed only when it is asked for."""

    def __init__(self, inputs: Sequence[Sequence[Piece]], count: int, alike: bool) -> None:
        """An input is its whole files, in order."""
        self._lines = [_Line(files, count, alike) for files in inputs]
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, which: Any) -> Any:
        index = range(self._count)[which]
        if isinstance(index, range):
            return [self[each] for each in index]
        return Split(index, [piece for line in self._lines for piece in line.share(index, self._count)])


@dataclass(frozen=True)
class FirstSplits:
    """The first of a table's splits. Where splits are alike, these are a fair sample of its rows."""

    splits: Sequence[Split]
    split_count: int
    """Of the whole table."""
    are_alike: bool

    @property
    def share(self) -> float:
        """Of the table's rows."""
        return len(self.splits) / self.split_count

    def enough_for(self, share: float) -> Self:
        """As few as hold this share of the table. All of them if they hold less, or are not alike."""
        return replace(self, splits=self.splits[: math.ceil(share * self.split_count) if self.are_alike else None])


class _Line:
    """Pieces of files laid end to end, to be cut into equal lengths."""

    def __init__(self, files: Sequence[Piece], count: int, alike: bool) -> None:
        # Alike splits take a piece of every file. With very many the pieces would be tiny, so each takes only some
        # files, which this order spreads evenly through the source.
        order = sorted(range(len(files)), key=lambda index: index * _GOLDEN % 1 if alike else index)
        cuts = 1 if not alike else count if count <= MAX_PIECES_OF_A_FILE else ROW_GROUPS
        self._files = [files[index] for index in order]
        bounds = np.outer(np.arange(cuts + 1), [file.rows for file in self._files]) // cuts
        self._starts = bounds[:-1].ravel()
        self._along = np.concatenate([[0], np.diff(bounds, axis=0).cumsum()])

    def share(self, index: int, count: int) -> Iterator[Piece]:
        low, high = (int(self._along[-1]) * cut // count for cut in (index, index + 1))
        first, last = int(self._along.searchsorted(low, "right")) - 1, int(self._along.searchsorted(high))
        along = self._along[first : last + 1].tolist()
        for number, start, begin, end in zip(
            range(first, last), self._starts[first:last].tolist(), along, along[1:], strict=False
        ):
            if rows := min(end, high) - max(begin, low):
                whole = self._files[number % len(self._files)]
                yield Piece(whole.file, whole.first_row, start + max(low - begin, 0), rows)

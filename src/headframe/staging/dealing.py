"""Dealing staged rows to splits. It moves no data, so another `splits` needs no new staging."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate

import pyarrow as pa

from headframe.mr_tasks.dataset import Piece, Split
from headframe.staging.chunks import ROW_GROUPS, sample_rows
from headframe.staging.records import Chunk

SMALL_SPLIT_ROWS = 5_000
SMALL_SPLIT_VALUES = 200_000
LARGE_SPLIT_VALUES = 20_000_000
LARGE_SPLIT_ITEMS = 4_000_000
"""Baskets mine fastest while a split stays in the processor's cache."""
USUAL_SPLITS = 8
MAX_PIECES_OF_A_CHUNK = 64

_GOLDEN = (math.sqrt(5) - 1) / 2


def default_splits(chunks: Sequence[Chunk]) -> int:
    """One for a small table, eight as soon as each gets real work, and more to keep a split near 160 MB."""
    rows, values = sum(chunk.rows for chunk in chunks), sum(chunk.values for chunk in chunks)
    affordable = max(min(rows // SMALL_SPLIT_ROWS, values // SMALL_SPLIT_VALUES, USUAL_SPLITS), 1)
    are_baskets = any(profile.lengths for profile in chunks[0].profiles.values())
    needed = math.ceil(values / (LARGE_SPLIT_ITEMS if are_baskets else LARGE_SPLIT_VALUES))
    if needed > ROW_GROUPS:
        return needed
    return max(1 << (affordable.bit_length() - 1), 1 << (max(needed, 1) - 1).bit_length())


def deal(source: Sequence[Chunk], test: Sequence[Chunk], count: int, shuffle: bool) -> list[Split]:
    """`count` splits whose shares of the source differ by a row at most, and likewise of the test data."""
    shares = zip(
        _shares(source, 0, count, shuffle),
        _shares(test, sum(chunk.rows for chunk in source), count, shuffle),
        strict=True,
    )
    return [Split(index, first + second) for index, (first, second) in enumerate(shares)]


def draw_sample(chunks: Sequence[Chunk]) -> pa.Table:
    """The same share of every chunk, from the random rows that each has set aside."""
    rows = sum(chunk.rows for chunk in chunks)
    share = min(sample_rows(len(chunks[0].profiles)) / rows, *(len(chunk.sample) / chunk.rows for chunk in chunks))
    totals = [round(total * share) for total in accumulate((chunk.rows for chunk in chunks), initial=0)]
    drawn = [chunk.sample.slice(0, totals[index + 1] - totals[index]) for index, chunk in enumerate(chunks)]
    return pa.concat_tables(drawn).unify_dictionaries().combine_chunks()


def _shares(chunks: Sequence[Chunk], first_row: int, count: int, shuffle: bool) -> Iterator[list[Piece]]:
    """Lay the pieces end to end, and cut that line into `count` equal lengths."""
    rows = sum(chunk.rows for chunk in chunks)
    line = _pieces(chunks, first_row, count, shuffle)[::-1]
    for index in range(count):
        share, wanted = [], rows * (index + 1) // count - rows * index // count
        while wanted:
            piece = line.pop()
            if piece.rows > wanted:
                line.append(piece._replace(start=piece.start + wanted, rows=piece.rows - wanted))
            share.append(piece._replace(rows=min(piece.rows, wanted)))
            wanted -= share[-1].rows
        yield share


def _pieces(chunks: Sequence[Chunk], first_row: int, count: int, shuffle: bool) -> list[Piece]:
    firsts = accumulate((chunk.rows for chunk in chunks), initial=first_row)
    wholes = [Piece(chunk.file, first, 0, chunk.rows) for chunk, first in zip(chunks, firsts, strict=False)]
    if not shuffle:
        return wholes
    # A split takes a piece of every chunk. With very many splits the pieces would be tiny, so it takes only some
    # chunks, which this order spreads evenly through the source.
    spread = [wholes[index] for index in sorted(range(len(wholes)), key=lambda index: index * _GOLDEN % 1)]
    cuts = count if count <= MAX_PIECES_OF_A_CHUNK else ROW_GROUPS
    return [
        whole._replace(start=start, rows=rows)
        for cut in range(cuts)
        for whole in spread
        if (rows := whole.rows * (cut + 1) // cuts - (start := whole.rows * cut // cuts))
    ]

"""Tables with an item a row, where a basket's rows may lie anywhere.

Two map-only jobs shuffle through files, so that no task holds more than its share on either engine. The first
sends each row to the bucket of its basket's id. The second makes baskets of a bucket, and sends each back to the
run of rows where it first appeared, which restores the order of the input.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from headframe.core.dataset import ITEMS
from headframe.core.hashing import hash_rows
from headframe.core.lists import list_array
from headframe.core.splits import BATCH_ROWS, Piece
from headframe.infra import staged_file
from headframe.infra.location import Location
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.ingest.baskets_split import clean
from headframe.ingest.limits import MAX_REJECTED_ROWS
from headframe.ingest.parts import Part
from headframe.ingest.reader import Fault
from headframe.ingest.table import Table
from headframe.ingest.values import Spelling, positions
from headframe.schemas.errors import HeadframeError

RUN_BITS = 21
"""A run holds under 2 ** 21 rows. A row's `order` is its run's number, and then its place in the run."""
RUN_ROWS = 1 << (RUN_BITS - 1)
RUNS_PER_PART = 1 << 20
BUCKET_BYTES = 16 << 20


class RunJob(Protocol):
    def __call__(self, job: Any, config: Any, tasks: Sequence[Any], /) -> list[Pair]: ...


@dataclass(frozen=True)
class GroupedPart:
    """The baskets that began in one run of rows."""

    pieces: list[Piece]
    id_name: str

    def batches(self) -> Iterator[pa.RecordBatch]:
        baskets = _read(self.pieces).sort_by("order").select(["id", ITEMS]).rename_columns([self.id_name, ITEMS])
        yield from baskets.to_batches(BATCH_ROWS)


@dataclass(frozen=True)
class Grouped:
    parts: list[GroupedPart]
    rows: int
    faults: list[tuple[str, Fault]]
    """The rows that are in no basket, each with its file."""


def group_rows(table: Table, basket: str, item: str, run_job: RunJob, scratch: Location) -> Grouped:
    buckets = math.ceil(sum(file.size for file in table.files) / BUCKET_BYTES)
    scattered = run_job(ScatterRows, (basket, item, buckets, scratch), table.parts)
    lines, rows, faults = Counter[str](), 0, []
    for file, length, kept, found in (value for key, value in scattered if key == "segment"):
        faults += [(file, fault._replace(line=lines[file] + fault.line)) for fault in found]
        lines[file], rows = lines[file] + length, rows + kept
    tasks = list(enumerate(_by_key([pair for pair in scattered if pair[0] != "segment"])))
    runs = _by_key(run_job(GatherBaskets, scratch, tasks)) if tasks else []
    return Grouped([GroupedPart(pieces, "basket" if basket == ITEMS else basket) for pieces in runs], rows, faults)


class ScatterRows(ArrayJob[tuple[str, str, int, Location]]):
    """Yields (bucket, piece), and for each "segment" its file, lines, rows and faults."""

    def mapper(self, _: None, part: Part) -> Iterator[Pair]:
        basket, item = self.config[:2]
        held: list[pa.RecordBatch] = []
        run = part.index * RUNS_PER_PART
        for reader, segment in part.readers():
            lines, rows, faults = 0, 0, []
            for block in part.form.blocks(reader, segment, {basket: pa.string(), item: pa.string()}):
                ids, items = (part.form.spelling.text(block.rows.column(name)) for name in (basket, item))
                lost = block.lines()[positions(ids.is_null())].tolist() if ids.null_count else []
                found = [
                    *block.faults,
                    *(Fault(line, basket, None, "is missing, so the row is in no basket") for line in lost),
                ]
                faults += [fault._replace(line=lines + fault.line) for fault in sorted(found, key=lambda f: f.line)]
                if len(faults) > MAX_REJECTED_ROWS:
                    raise HeadframeError(
                        f"Over {MAX_REJECTED_ROWS:,} rows of {segment.file.location} are in no basket, the limit. "
                        f"One {faults[0].reason}. Check source.basket, or correct the export."
                    )
                held.append(pa.record_batch({"id": ids, "item": items}).filter(ids.is_valid()))
                lines, rows = lines + block.length, rows + len(held[-1])
                if sum(map(len, held)) >= RUN_ROWS:
                    yield from self._send(held, run)
                    held, run = [], run + 1
            yield "segment", (segment.file.location.uri, lines, rows, faults)
        if any(map(len, held)):
            yield from self._send(held, run)

    def _send(self, batches: list[pa.RecordBatch], run: int) -> Iterator[Pair]:
        _, _, buckets, scratch = self.config
        rows = pa.concat_batches(batches)
        rows = rows.append_column("order", pa.array((run << RUN_BITS) + np.arange(len(rows))))
        yield from _write(scratch / f"rows-{run}.arrow", rows, (hash_rows([rows["id"]]) % buckets).astype(np.int64))


class GatherBaskets(ArrayJob[Location]):
    """Yields (run, piece)."""

    def mapper(self, _: None, task: tuple[int, list[Piece]]) -> Iterator[Pair]:
        bucket, pieces = task
        rows = _read(pieces)
        ids = rows["id"].combine_chunks().dictionary_encode()
        basket = ids.indices.to_numpy()
        by_basket = np.argsort(basket, kind="stable")
        offsets = np.concatenate([[0], np.cumsum(np.bincount(basket))])
        items = clean(
            list_array(offsets, rows["item"].combine_chunks().dictionary_encode().take(by_basket)), Spelling()
        )
        order = rows["order"].to_numpy()[by_basket[offsets[:-1]]]
        baskets = pa.record_batch({"id": ids.dictionary, ITEMS: items.cast(pa.list_(pa.string())), "order": order})
        yield from _write(self.config / f"baskets-{bucket}.arrow", baskets, order >> RUN_BITS)


def _write(file: Location, rows: pa.RecordBatch, keys: np.ndarray) -> list[tuple[int, Piece]]:
    """Write a row group for each key, keeping the order of its rows."""
    order = np.argsort(keys, kind="stable")
    cuts = [*np.flatnonzero(np.diff(keys[order], prepend=-1)).tolist(), len(rows)]
    staged_file.write(file, rows.take(order), cuts)
    return [(int(keys[order[start]]), Piece(file, 0, start, stop - start)) for start, stop in pairwise(cuts)]


def _read(pieces: list[Piece]) -> pa.Table:
    return pa.concat_tables(piece.read() for piece in pieces)


def _by_key(pairs: list[Pair]) -> list[list[Piece]]:
    groups = defaultdict(list)
    for key, piece in pairs:
        groups[key].append(piece)
    return [groups[key] for key in sorted(groups)]

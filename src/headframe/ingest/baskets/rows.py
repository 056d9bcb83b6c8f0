"""Tables with an item a row, where a basket's rows may lie anywhere.

Two map-only jobs shuffle through files, so that no task holds more than its share on either engine. The first
sends each row to the bucket of its basket's id. The second makes baskets of a bucket, and sends each back to the
run of rows where it first appeared, which restores the order of the input.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from headframe.core.arrays import decoded
from headframe.core.dataset import ITEMS
from headframe.core.hashing import hash_rows
from headframe.core.lists import list_array
from headframe.core.splits import BATCH_ROWS, Piece
from headframe.infra import staged_file
from headframe.infra.location import Location
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.ingest.account import Account
from headframe.ingest.baskets.labels import add_counts, count_labels
from headframe.ingest.baskets.split import clean
from headframe.ingest.convert import BASKET, LABEL
from headframe.ingest.parts import Batch, Readable, gathered
from headframe.ingest.spec import ReadSpec
from headframe.ingest.table import Table
from headframe.ingest.values import ValueFormat

RUN_BITS = 22
"""A run holds under 2 ** 22 rows. A row's `ORDER` is its run's number, and then its place in the run."""
RUN_ROWS = 1 << 20
RUNS_PER_PART = 1 << 20
BUCKET_BYTES = 16 << 20
ORDER = "__order__"

RunJob = Callable[[Any, Any, Sequence[Any]], list[Pair]]
"""Runs a map-only job, given its class, config and tasks."""


@dataclass(frozen=True)
class GroupedPart:
    """The baskets that began in one run of rows."""

    pieces: list[Piece]
    id_name: str
    keeps_empty: bool
    read: Account
    """In the first part, the account of all the rows; in the others, an empty one."""

    def batches(self, account: Account) -> Iterator[Batch]:
        account.merge(self.read)
        for rows in _read(self.pieces).sort_by(ORDER).to_batches(BATCH_ROWS) if self.pieces else ():
            rows = rows if self.keeps_empty else rows.filter(rows[ITEMS].value_lengths().to_numpy() > 0)
            values = rows.drop_columns([BASKET, ORDER])
            items = clean(rows[ITEMS], ValueFormat(literal=True))
            yield Batch(
                values.drop_columns(ITEMS).append_column(ITEMS, items), pa.record_batch({self.id_name: rows[BASKET]})
            )


@dataclass(frozen=True)
class ItemRows(Table):
    run_job: RunJob
    scratch: Location

    def first_batch(self, spec: ReadSpec) -> None:
        return None

    def parts(self, spec: ReadSpec, counted: Sequence[str] = (), carried: Sequence[str] = ()) -> Sequence[Readable]:
        """Only the baskets' ids are carried, and with them the baskets that hold nothing."""
        buckets, account = math.ceil(sum(file.size for file in self.files) / BUCKET_BYTES), Account()
        scattered = self.run_job(ScatterRows, (buckets, self.scratch), list(enumerate(super().parts(spec, counted))))
        for read in (value for key, value in scattered if key == "account"):
            account.merge(read)
        tasks = list(enumerate(_by_key([pair for pair in scattered if pair[0] != "account"])))
        runs = _by_key(self.run_job(GatherBaskets, self.scratch, tasks)) if tasks else [[]]
        name = "basket" if spec.extras[BASKET].name == ITEMS else spec.extras[BASKET].name
        return [
            GroupedPart(pieces, name, bool(carried), Account() if run else account) for run, pieces in enumerate(runs)
        ]


class ScatterRows(ArrayJob[tuple[int, Location]]):
    """Yields (bucket, piece), and its "account"."""

    def mapper(self, _: None, task: tuple[int, Readable]) -> Iterator[Pair]:
        (buckets, scratch), (index, part), account = self.config, task, Account()
        for run, rows in enumerate(
            gathered(map(_as_text, part.batches(account)), RUN_ROWS, len), index * RUNS_PER_PART
        ):
            if LABEL in rows.schema.names:
                account.labels = [add_counts([*account.labels, count_labels(rows[ITEMS], rows[LABEL])])]
                rows = rows.drop_columns(LABEL)
            rows = rows.append_column(ORDER, pa.array((run << RUN_BITS) + np.arange(len(rows))))
            yield from _write(
                scratch / f"rows-{run}.arrow", rows, (hash_rows([rows[BASKET]]) % buckets).astype(np.int64)
            )
        yield "account", account


class GatherBaskets(ArrayJob[Location]):
    """Yields (run, piece). A basket's other values are those of its first row."""

    def mapper(self, _: None, task: tuple[int, list[Piece]]) -> Iterator[Pair]:
        bucket, pieces = task
        rows = _read(pieces)
        basket = rows[BASKET].combine_chunks().dictionary_encode().indices.to_numpy()
        by_basket = np.argsort(basket, kind="stable")
        offsets = np.concatenate([[0], np.cumsum(np.bincount(basket))])
        items = clean(list_array(offsets, rows[ITEMS].combine_chunks().take(by_basket)), ValueFormat(literal=True))
        baskets = rows.drop_columns(ITEMS).take(by_basket[offsets[:-1]]).combine_chunks().to_batches()[0]
        baskets = baskets.append_column(ITEMS, items.cast(pa.list_(pa.string())))
        yield from _write(self.config / f"baskets-{bucket}.arrow", baskets, baskets[ORDER].to_numpy() >> RUN_BITS)


def _as_text(batch: Batch) -> pa.RecordBatch:
    """Each reader of a piece would otherwise get the dictionary of every id."""
    return batch.values.drop_columns(BASKET).append_column(BASKET, decoded(batch.values[BASKET]))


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

"""Staging's first job: read every row, count what the columns hold, and set the typed rows aside."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from headframe.core.dataset import ITEMS
from headframe.core.hashing import hash_rows
from headframe.core.run import Run
from headframe.core.splits import Piece, row_groups
from headframe.infra import staged_file
from headframe.infra.location import Location
from headframe.infra.mapreduce import MAX_REDUCERS, ArrayJob, Pair, reducers_if_many
from headframe.ingest.account import Account
from headframe.ingest.parts import Readable, gathered
from headframe.steps.stage.columns import StagedColumns
from headframe.steps.stage.holdout import KEY, Repeats

FILE_CELLS = 1 << 16


@dataclass
class Scan:
    """What the job found. Each task gives one, and they are merged."""

    account: Account = field(default_factory=Account)
    repeats: Repeats = field(default_factory=Repeats)
    files: list[Piece] = field(default_factory=list)
    """The order of their names is that of the source."""
    items: int = 0
    filled: dict[str, bool] = field(default_factory=dict)
    """The outputs that hold any value."""

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)


class ScanRows(ArrayJob[tuple[StagedColumns, int, Location]]):
    def mapper(self, _: None, task: tuple[int, Readable]) -> Iterator[Pair]:
        (columns, seed, folder), (index, part), scan = self.config, task, Scan()
        batches = (batch.values for batch in part.batches(scan.account))
        for number, rows in enumerate(gathered(batches, FILE_CELLS, _cells)):
            for name in columns.profiled:
                values = rows[name].values if columns.specs[name].kind == "items" else rows[name]
                columns.check_count(name, len(getattr(values, "dictionary", ())), is_final=False)
            keys = hash_rows([rows[name] for name in columns.features] or [pa.array(np.zeros(len(rows)))], seed)
            scan.items += _items(rows)
            scan.repeats.add(rows := rows.append_column(KEY, pa.array(keys.view(np.int64))))
            scan.filled |= {name: True for name in rows.schema.names if rows[name].null_count < len(rows)}
            scan.files.append(Piece(folder / f"{index:07d}-{number:07d}", 0, 0, len(rows)))
            staged_file.write(scan.files[-1].file, rows, row_groups(len(rows)))
        yield index % MAX_REDUCERS, scan

    def reducer(self, key: int, scans: Iterable[Scan]) -> Iterator[Pair]:
        yield key, _merged(scans)


def scan_parts(run: Run[Any], parts: Sequence[Readable], columns: StagedColumns, folder: Location) -> Scan:
    if not run.engine.replaying:
        folder.delete()
    pairs = run.map_reduce(
        ScanRows, (columns, run.job.seed, folder), list(enumerate(parts)), reducers_if_many(len(parts))
    )
    return _merged(scan for _, scan in sorted(pairs, key=lambda pair: pair[0]))


def _cells(rows: pa.RecordBatch) -> int:
    return len(rows) * rows.num_columns + _items(rows)


def _items(rows: pa.RecordBatch) -> int:
    return len(rows[ITEMS].values) if ITEMS in rows.schema.names and pa.types.is_list(rows[ITEMS].type) else 0


def _merged(scans: Iterable[Scan]) -> Scan:
    whole = Scan()
    for scan in scans:
        whole.account.merge(scan.account)
        whole.repeats.merge(scan.repeats)
        whole.files += scan.files
        whole.items, whole.filled = whole.items + scan.items, whole.filled | scan.filled
    whole.files.sort(key=lambda file: file.file.name)
    return whole

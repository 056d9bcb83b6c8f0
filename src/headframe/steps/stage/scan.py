"""Staging's first job: read every row, count what the columns hold, and set the typed rows aside."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from headframe.core.dataset import ITEMS
from headframe.core.hashing import hash_rows
from headframe.core.run import Run
from headframe.core.splits import Piece
from headframe.infra import staged_file
from headframe.infra.location import Location
from headframe.infra.mapreduce import MAX_REDUCERS, ArrayJob, Pair, reducers_for
from headframe.ingest.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_ITEMS
from headframe.ingest.parts import Account, Readable, gathered
from headframe.ingest.spec import ColumnSpec
from headframe.schemas.errors import HeadframeError
from headframe.steps.stage.chunks import row_groups
from headframe.steps.stage.holdout import KEY, Repeats

FILE_CELLS = 1 << 19


@dataclass
class Scan:
    """What the job found. Those of tasks merge into that of the whole."""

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


@dataclass(frozen=True)
class ScanSettings:
    folder: Location
    seed: int
    features: list[str]
    limited: dict[str, ColumnSpec]
    """The outputs that must be categories or items, whatever the later rows hold."""


class ScanRows(ArrayJob[ScanSettings]):
    def mapper(self, _: None, task: tuple[int, Readable]) -> Iterator[Pair]:
        settings, (index, part), scan = self.config, task, Scan()
        batches = (batch.values for batch in part.batches(scan.account))
        for number, rows in enumerate(
            gathered(batches, FILE_CELLS, lambda rows: len(rows) * rows.num_columns + _items(rows))
        ):
            for name, column in settings.limited.items():
                check_categories(column, len((rows[name].values if column.kind == "items" else rows[name]).dictionary))
            keys = hash_rows(
                [rows[name] for name in settings.features] or [pa.array(np.zeros(len(rows)))], settings.seed
            )
            rows, file = (
                rows.append_column(KEY, pa.array(keys.view(np.int64))),
                settings.folder / f"{index:07d}-{number:07d}",
            )
            staged_file.write(file, rows, row_groups(len(rows)))
            scan.repeats.add(rows)
            scan.files.append(Piece(file, 0, 0, len(rows)))
            scan.items += _items(rows)
            scan.filled |= {name: True for name in rows.schema.names if rows[name].null_count < len(rows)}
        yield index % MAX_REDUCERS, scan

    def reducer(self, key: int, scans: Iterable[Scan]) -> Iterator[Pair]:
        yield key, _merged(scans)


def scan_parts(run: Run[Any], parts: Sequence[Readable], settings: ScanSettings) -> Scan:
    """The driver can merge the reports of a few tasks, and that saves the reducers."""
    settings.folder.delete()
    reducers = reducers_for(len(parts)) if len(parts) > MAX_REDUCERS else 0
    pairs = run.map_reduce(ScanRows, settings, list(enumerate(parts)), reducers)
    return _merged(scan for _, scan in sorted(pairs, key=lambda pair: pair[0]))


def check_categories(column: ColumnSpec, count: int) -> None:
    if column.kind == "items" and count > MAX_ITEMS:
        raise HeadframeError(
            f"The baskets hold over {MAX_ITEMS:,} distinct items, the limit. Check the separator and source.item, "
            "and that no id or time is read as an item."
        )
    if column.role == "target" and count > MAX_CLASSES:
        raise HeadframeError(
            f"The target {column.name!r} has over {MAX_CLASSES:,} classes, the limit. Check source.target; "
            "to predict a quantity, use the algorithm curve."
        )
    if column.kind == "categorical" and count > MAX_CATEGORIES:
        remedy = "Add it to source.ignore" if column.role == "feature" else "Take it out of evaluate.segments"
        raise HeadframeError(
            f"Column {column.name!r} has over {MAX_CATEGORIES:,} categories, the limit. {remedy}, or group its values."
        )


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

"""Baskets as users have them: a basket a line, a list column, or an item a row.

Each layout gives ordered parts, whose batches hold an `items` column of lists.
"""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.dataset import ITEMS
from headframe.infra.location import Entry, Location
from headframe.infra.mapreduce import Engine, Pair, Place
from headframe.ingest.baskets_layout import PUNCTUATION
from headframe.ingest.baskets_lines import line_parts, open_lines
from headframe.ingest.baskets_rows import RunJob, group_rows
from headframe.ingest.conform import find_name, loose
from headframe.ingest.files import find_files, format_of
from headframe.ingest.parts import Part
from headframe.ingest.reader import Fault
from headframe.ingest.table import Table, open_table
from headframe.ingest.text import read_head
from headframe.schemas.errors import HeadframeError
from headframe.schemas.source import Source

ITEM_NAMES = pa.list_(pa.string())


class BasketPart(Protocol):
    def batches(self) -> Iterator[pa.RecordBatch]: ...


@dataclass(frozen=True)
class BasketInput:
    parts: Sequence[BasketPart]
    layout: str
    """How it was read, for the manifest."""
    notes: list[str] = field(default_factory=list)
    faults: list[tuple[str, Fault]] = field(default_factory=list)


@dataclass(frozen=True)
class ColumnPart:
    """A table's rows, one of whose columns holds each row's items."""

    part: Part
    column: str
    separator: str | None
    """What divides the items, where the column holds text instead of lists."""
    others: bool
    """Whether to read the other columns too."""

    @property
    def place(self) -> Place:
        return self.part.place

    def batches(self) -> Iterator[pa.RecordBatch]:
        types = {each.name: each.type for each in self.part.form.columns.schema if self.others}
        for rows in self.part.batches(types | {self.column: pa.string() if self.separator else ITEM_NAMES}):
            items = pc.split_pattern(rows[self.column], self.separator) if self.separator else rows[self.column]
            kept = {name: rows[name] for name in types if name != ITEMS}
            yield pa.record_batch(kept | {ITEMS: items})


@dataclass(frozen=True)
class ScoringPart:
    """Plain strings, which every Parquet reader takes, in place of a dictionary."""

    part: Any

    @property
    def place(self) -> Place | None:
        return getattr(self.part, "place", None)

    def batches(self) -> Iterator[pa.RecordBatch]:
        for rows in self.part.batches():
            yield rows.set_column(rows.schema.get_field_index(ITEMS), ITEMS, rows[ITEMS].cast(ITEM_NAMES))


def read_baskets(
    files: list[Entry], source: Source, run_job: RunJob, scratch: Location, known: list[str] | None = None
) -> BasketInput:
    """`known`, a model's items, is given for scoring, which keeps the other columns of a table too."""
    if source.item is None and not _is_typed(files[0], source):
        _, layout = open_lines(files[0], source, set(known or ()))
        skipped = (
            f"The first {layout.skip} line(s) of {files[0].location} are a title or header, not baskets. "
            "If they are baskets, set source.header to false."
        )
        notes = [skipped] if layout.skip and not source.header else []
        return BasketInput(
            line_parts(files, source, known or []), f"a basket a line, split at {layout.separator!r}", notes
        )
    table = open_table(files, source)
    if source.basket is None:
        column, separator = _items_column(table, source)
        parts = [ColumnPart(part, column, separator, known is not None) for part in table.parts]
        return BasketInput(parts, f"a basket a row, in the column {column!r}", table.notes)
    assert source.item is not None
    basket, item = table.resolve(source.basket, "source.basket"), table.resolve(source.item, "source.item")
    if basket == item or pa.types.is_nested(table.schema.field(item).type):
        raise HeadframeError(
            f"source.item, {item!r}, must be a column other than source.basket, with one item in each row. "
            "If it holds whole baskets, remove source.basket."
        )
    grouped = group_rows(table, basket, item, run_job, scratch)
    return BasketInput(
        grouped.parts, f"{grouped.rows:,} rows of {item!r}, grouped by {basket!r}", table.notes, grouped.faults
    )


def open_baskets(
    path: str, source: Source, engine: Engine, scratch: Location, known: Sequence[str] = ()
) -> BasketInput:
    """New baskets to score, in any layout. `source` is the training run's, and `known` the model's items."""

    def run_job(job: Any, config: Any, tasks: Sequence[Any], /) -> list[Pair]:
        return engine.run(job, config, tasks, scratch / uuid.uuid4().hex, 0).pairs

    files = find_files(path)
    source = source.model_copy(update={"path": path, "delimiter": None})
    if source.item is not None and not _has_columns(files, source):
        source = source.model_copy(update={"basket": None, "item": None})
    found = read_baskets(files, source, run_job, scratch, list(known))
    if found.faults:
        raise HeadframeError("{}, {}. Correct or remove that row.".format(*found.faults[0]))
    return BasketInput([ScoringPart(part) for part in found.parts], found.layout, found.notes)


def _is_typed(file: Entry, source: Source) -> bool:
    """Parquet and JSON Lines, which can hold lists."""
    kind = format_of(file)
    return kind == "parquet" or (kind == "text" and read_head(file, source.encoding).lstrip().startswith(b'{"'))


def _has_columns(files: list[Entry], source: Source) -> bool:
    """Whether new data has the columns that the training data had its baskets in."""
    names = [name for name in (source.basket, source.item) if isinstance(name, str)]
    if _is_typed(files[0], source):
        table = open_table(files, source)
        return all(find_name(name, table.names) for name in names) and not (source.basket is not None and table.lists())
    if format_of(files[0]) == "xlsx":
        return True
    head = loose(read_head(files[0], source.encoding)[:4096].decode(errors="replace"))
    return all(loose(name) in head for name in names)


def _items_column(table: Table, source: Source) -> tuple[str, str | None]:
    lists = table.lists()
    if source.item is None:
        if column := (lists[0] if len(lists) == 1 else find_name(ITEMS, lists)):
            return column, None
        raise HeadframeError(
            f"{table.files[0].location} has {len(lists)} columns of lists among {', '.join(table.names)[:200]}. Name "
            "the one that holds the baskets in source.item or, if it has an item a row, "
            "set source.basket and source.item."
        )
    column = table.resolve(source.item, "source.item")
    if column in lists:
        return column, None
    cells = table.head[column].drop_null().to_pylist()
    separator = max(PUNCTUATION, key=lambda mark: sum(mark in cell for cell in cells))
    if 5 * sum(separator in cell for cell in cells) <= len(cells) or any(cell.startswith("[") for cell in cells):
        raise HeadframeError(
            f"The column {column!r} holds neither lists nor text such as `tea,jam`. If it has an item a row, "
            "set source.basket to the column that names each row's basket."
        )
    return column, separator

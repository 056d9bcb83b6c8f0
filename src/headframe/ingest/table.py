"""An input as one table, whatever files it is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import pyarrow as pa

from headframe.infra.location import Entry
from headframe.ingest.census import Census, census_of, find_decimal
from headframe.ingest.conform import find_name
from headframe.ingest.files import find_files, no_rows, partition_values
from headframe.ingest.formats import Hints, open_reader
from headframe.ingest.parquet import ParquetReader
from headframe.ingest.parts import Form, Part, Segment, cut_into_parts
from headframe.ingest.reader import Reader
from headframe.ingest.values import MISSING_NUMBERS, Spelling, as_text, is_list
from headframe.schemas.errors import HeadframeError, suggest
from headframe.schemas.source import ColumnRef, Source

HEAD_ROWS = 5_000
HEAD_CELLS = 500_000
HEAD_BLOCKS = 30
"""A block is a small file, or a megabyte of a large one."""


@dataclass(frozen=True)
class Table:
    files: list[Entry]
    form: Form
    has_header: bool
    declared: dict[str, pa.DataType]
    """The types that the files state."""
    is_typed: bool
    """Whether they store values in those types, rather than as text."""
    head: pa.Table
    """The first rows, as text."""
    head_is_all: bool
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return self.head.column_names

    @property
    def schema(self) -> pa.Schema:
        return self.form.columns.schema

    @cached_property
    def parts(self) -> list[Part]:
        groups = cut_into_parts(self.files, lambda file, offset: open_reader(file, self.form.hints).starts(offset))
        return [Part(index, segments, self.form) for index, segments in enumerate(groups)]

    def find(self, columns: Sequence[ColumnRef | None]) -> list[str]:
        """The names of those that exist, from the way a job file refers to columns."""
        names = self.names
        found = [find_name(column, names) for column in columns if isinstance(column, str)]
        found += [names[column] for column in columns if isinstance(column, int) and -len(names) <= column < len(names)]
        return list(filter(None, found))

    def wanted(self) -> list[str]:
        """The columns that the job file does not leave out."""
        source = self.form.hints.source
        if features := self.find(source.features or []):
            return [*features, *self.find([source.target])]
        ignored = self.find(source.ignore)
        return [name for name in self.names if name not in ignored]

    def lists(self) -> list[str]:
        """The columns whose values are lists of plain values."""
        return [
            each.name for each in self.schema if is_list(each.type) and not pa.types.is_nested(each.type.value_type)
        ]

    def resolve(self, column: ColumnRef, setting: str = "source") -> str:
        if found := self.find([column]):
            return found[0]
        where = f"{setting}: {self.files[0].location} has no column {column!r}."
        if isinstance(column, int):
            raise HeadframeError(f"{where} Its {len(self.names)} columns count from 0.")
        if not self.has_header:
            raise HeadframeError(f"{where} It seems to have no header: give a position from 0, or set source.header.")
        raise HeadframeError(f"{where} {suggest(column, self.names)}")

    def census(self, name: str) -> Census:
        """Of the first rows."""
        return census_of(self.head[name].combine_chunks(), self.form.spelling)

    def is_blank(self, name: str) -> bool:
        """Whether the first rows say nothing about a column."""
        is_nested = pa.types.is_nested(self.declared.get(name, pa.null()))
        words = self.form.spelling.text(self.head[name].combine_chunks())
        return not is_nested and set(words.unique().drop_null()[:20].to_pylist()) <= set(MISSING_NUMBERS)

    def with_types(self, types: dict[str, pa.DataType]) -> "Table":
        return replace(self, form=replace(self.form, columns=pa.schema(types.items()).empty_table()))

    def with_names(self, names: Sequence[str]) -> "Table":
        """Name the columns of a table that has no header, or respell those of one that has."""
        names = [*names, *self.names[len(names) :]]
        positions = names[: len(self.form.positions)]
        form = replace(self.form, columns=self.form.columns.rename_columns(names), positions=positions)
        return replace(self, form=form, head=self.head.rename_columns(names))


def open_table(
    data: str | list[Entry], source: Source | None = None, *, like: Sequence[str] = (), header: bool | None = None
) -> Table:
    """Look at the start of a file, folder or glob, or of the files already found for `source.path`.

    `like` and `header` say what to expect where such data has been seen before: see `Hints`.
    """
    source = source or Source(path="")
    if isinstance(data, str):
        source, data = source.model_copy(update={"path": data}), find_files(data)
    mentioned = [source.target, source.basket, source.item, *(source.features or []), *source.ignore]
    hints = Hints(source, [*like, *(name for name in mentioned if isinstance(name, str))], header)
    first = next((reader for file in data if (reader := open_reader(file, hints)).names), None)
    if first is None:
        raise no_rows(source.path)
    names = list(dict.fromkeys([*first.names, *partition_values(first.file.location, source.path)]))
    schema = pa.schema((name, first.declared.get(name, pa.string())) for name in names)
    form = Form(hints.after(first), Spelling.of(source), schema.empty_table(), first.names)
    head, head_is_all = _read_head(first, data, form)
    is_typed = isinstance(first, ParquetReader)
    table = Table(data, form, first.has_header, first.declared, is_typed, head, head_is_all, list(first.notes))
    if source.decimal or not first.delimiter:
        return table
    words = table.find(source.categorical)
    needed = [name for name in table.wanted() if name not in words]
    return replace(table, form=replace(form, spelling=find_decimal(head, form.spelling, first.delimiter, needed)))


def _read_head(first: Reader, files: list[Entry], form: Form) -> tuple[pa.Table, bool]:
    """The first rows as text, with nulls for lists and records; and whether they are all the rows."""
    names = form.columns.column_names
    scalars = {column.name: pa.string() for column in form.columns.schema if not pa.types.is_nested(column.type)}
    readers = (first if file.location == first.file.location else open_reader(file, form.hints) for file in files)
    blocks = (block for reader in readers for block in form.blocks(reader, Segment(reader.file), scalars))
    batches, wanted, is_all = [], min(HEAD_ROWS, HEAD_CELLS // len(names)), False
    for block in islice(blocks, HEAD_BLOCKS) if scalars else ():
        rows = block.rows.slice(0, wanted)
        blank = pa.nulls(len(rows), pa.string())
        batches.append(pa.record_batch({name: as_text(rows[name]) if name in scalars else blank for name in names}))
        if not (wanted := wanted - len(rows)):
            break
    else:
        is_all = bool(scalars) and next(blocks, None) is None
    return pa.Table.from_batches(batches, pa.schema((name, pa.string()) for name in names)), is_all

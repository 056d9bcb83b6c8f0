"""An input as one table, whatever files it is made of."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import pyarrow as pa

from headframe.infra.location import Entry
from headframe.reading.census import Census, census_of, find_decimal
from headframe.reading.conform import find_name
from headframe.reading.files import find_files, part_bytes, partition_values
from headframe.reading.formats import Hints, open_reader
from headframe.reading.parts import Form, Part, Segment
from headframe.reading.reader import Reader
from headframe.reading.values import MISSING_NUMBERS, Spelling, as_text
from headframe.schemas.errors import HeadframeError, suggest
from headframe.schemas.source import ColumnRef, Source

HEAD_ROWS = 5_000
HEAD_FILES = 30
FILE_COST = 16 << 10
"""Opening a file takes about as long as reading this many bytes."""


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
        """In order. Large files are cut, and small ones gathered."""
        groups: list[list[Segment]] = []
        offset = room = 0
        for file in self.files:
            starts = [0] if file.size <= part_bytes(offset) else open_reader(file, self.form.hints).starts(offset)
            for start, stop in pairwise([*starts, None]):
                assert start is not None
                if start or len(starts) > 1 or room < file.size:
                    groups.append([])
                    room = part_bytes(offset)
                groups[-1].append(Segment(file, start, stop))
                room -= file.size + FILE_COST
            offset += file.size + FILE_COST
        return [Part(index, segments, self.form) for index, segments in enumerate(groups)]

    def resolve(self, column: ColumnRef, setting: str = "source") -> str:
        """A column's name, from the way a job file refers to it."""
        if isinstance(column, int) and -len(self.names) <= column < len(self.names):
            return self.names[column]
        if isinstance(column, str) and (name := find_name(column, self.names)):
            return name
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
    """Look at the start of a file, folder or glob, or of files already found.

    `like` and `header` say what to expect, where the same data has been seen before: see `Hints`.
    """
    files = find_files(data) if isinstance(data, str) else data
    path = data if isinstance(data, str) else source.path if source else ""
    source = source.model_copy(update={"path": path}) if source else Source(path=path)
    mentioned = [source.target, source.basket, source.item, *(source.features or []), *source.ignore]
    hints = Hints(source, [*like, *(name for name in mentioned if isinstance(name, str))], header)
    first = next((reader for file in files if (reader := open_reader(file, hints)).names), None)
    if first is None:
        raise no_rows(path)
    # Only the first file may have the header, as when `split` has cut one export into many.
    hints = Hints(source, first.names if first.has_header else [], header=False)
    names = list(dict.fromkeys([*first.names, *partition_values(first.file.location, path)]))
    spelling = Spelling(source.decimal, [str(word) for word in source.missing])
    form = Form(hints, spelling, pa.table({}), first.names)
    scalars = [name for name in names if not pa.types.is_nested(first.declared.get(name, pa.string()))]
    batches = list(_first_rows(first, files, form, scalars))
    head = pa.Table.from_batches(
        [batch for batch in batches if batch is not None], pa.schema((name, pa.string()) for name in scalars)
    )
    head_is_all = not batches or batches[-1] is not None
    head = pa.table({name: head[name] if name in scalars else pa.nulls(len(head), pa.string()) for name in names})
    if source.decimal is None and first.delimiter:
        unread = {find_name(name, names) for name in [*source.ignore, *source.categorical] if isinstance(name, str)}
        read = head.select([name for name in names if name not in unread])
        form = replace(form, spelling=find_decimal(read, spelling, first.delimiter))
    table = Table(
        files, form, first.has_header, first.declared, not first.delimiter, head, head_is_all, list(first.notes)
    )
    return table.with_types({name: first.declared.get(name, pa.string()) for name in names})


def no_rows(path: str) -> HeadframeError:
    return HeadframeError(f"{path} is empty: it holds no rows. Check the export that writes it.")


def _first_rows(first: Reader, files: list[Entry], form: Form, names: list[str]) -> Iterator[pa.RecordBatch | None]:
    """Batches of text, and then None if the table has more."""
    wanted = HEAD_ROWS
    for count, file in enumerate(files[files.index(first.file) :]):
        if count == HEAD_FILES or not names:
            yield None
            return
        reader = open_reader(file, form.hints) if count else first
        for number, block in enumerate(form.blocks(reader, Segment(file), dict.fromkeys(names, pa.string()))):
            yield pa.record_batch([as_text(column.slice(0, wanted)) for column in block.rows.columns], names)
            wanted -= len(block.rows)
            if wanted <= 0 or number >= 3:
                yield None
                return

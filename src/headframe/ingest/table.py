"""An input as one table, whatever files it is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TypeVar

import pyarrow as pa

from headframe.core.arrays import concatenated
from headframe.ingest.account import Account
from headframe.ingest.convert import convert, new_counts
from headframe.ingest.files import SourceFile, no_rows
from headframe.ingest.formats import open_reader
from headframe.ingest.formats.reader import Layout
from headframe.ingest.names import is_id
from headframe.ingest.parts import Batch, Part, Readable
from headframe.ingest.ranges import FileRange, cut_into_parts
from headframe.ingest.spec import ColumnSpec, ReadSpec, value_format
from headframe.ingest.types import Types
from headframe.ingest.values import HIVE_ITEMS, as_text, contains, is_list, is_number
from headframe.schemas.source import Source

HEAD_ROWS = 5_000
HEAD_CELLS = 500_000
HEAD_BLOCKS = 30
"""A block is a small file, or a megabyte of a large one."""

Found = TypeVar("Found")


@dataclass(frozen=True)
class Table:
    files: list[SourceFile]
    spec: ReadSpec
    """As opened, with every column ignored. `columns.decide` gives them their roles."""
    declared: Types
    """The types that the first and the last file state."""

    @property
    def lists(self) -> list[str]:
        """The columns of lists of plain values."""
        typed = [name for name, kind in self.declared.by_name.items() if is_list(kind)]
        return typed or [name for name in self.head.schema.names if contains(self.head[name], HIVE_ITEMS)]

    @property
    def notes(self) -> list[str]:
        titles = self.spec.layout.titles
        return [f"Skipped {titles} title row(s) above the table in {self.files[0].location.name}."] if titles else []

    def parts(self, spec: ReadSpec, counted: Sequence[str] = (), carried: Sequence[str] = ()) -> Sequence[Readable]:
        return [Part(index, each, spec, list(counted), list(carried)) for index, each in enumerate(self.ranges)]

    def start(self, spec: ReadSpec) -> Part:
        """All the rows and columns as one part, to read the first few."""
        return Part(0, [FileRange(file) for file in self.files[:HEAD_BLOCKS]], spec, carried=spec.names)

    def first_batch(self, spec: ReadSpec) -> Batch | None:
        """None where reading needs a job."""
        return next(self.start(spec).batches(Account()), None)

    @cached_property
    def head(self) -> pa.RecordBatch:
        """The first rows as text, with nulls for lists and records."""
        names, batches = [name for name in self.spec.names if name not in self._unwanted], []
        wanted = min(HEAD_ROWS, HEAD_CELLS // len(names))
        spec = replace(self.spec, extras={}, expressions=self.spec.expressions if self.spec.source.has_sql else [])
        for batch in islice(replace(self.start(spec), carried=names).batches(Account()), HEAD_BLOCKS):
            rows = batch.came.slice(0, wanted)
            texts = [as_text(pa.nulls(len(rows)) if pa.types.is_nested(each.type) else each) for each in rows.columns]
            batches.append(pa.record_batch(texts, names))
            if not (wanted := wanted - len(rows)):
                break
        return concatenated(batches or [pa.record_batch(dict.fromkeys(names, pa.array([], pa.string())))])

    def head_account(self) -> Account:
        """Enough for a first guess at the columns."""
        counts = {name: new_counts(name) for name in self.head.schema.names}
        columns = [replace(column, kind="numeric") for column in self.spec.columns if column.name in counts]
        convert(self.head, replace(self.spec, columns=columns, extras={}), counts)
        # As numbers, long codes would run together.
        for name in [name for name, counted in counts.items() if counted.has_codes]:
            counts[name] = new_counts(name)
            counts[name].add_words(self.head[name], "id")
        return Account(counts=counts, declared=self.declared)

    @cached_property
    def _unwanted(self) -> set[str]:
        """Typed numbers that `source.features` leaves out. There is nothing to guess about them, so none is read."""
        source = self.spec.source
        if not source.features or source.has_sql or self.spec.outputs:
            return set()
        numbers = {name for name, kind in self.declared.by_name.items() if is_number(kind) and not is_id(name)}
        return numbers - {*wanted} if (wanted := self.spec.find([*source.features, source.target])) else set()

    @cached_property
    def ranges(self) -> list[list[FileRange]]:
        spec = self.spec
        return cut_into_parts(self.files, lambda file, at: open_reader(file, spec.source, spec.layout).starts(at))


def open_table(files: list[SourceFile], source: Source, like: Layout | None = None) -> Table:
    """`like` is the layout of earlier data of this kind."""
    first = next((reader for file in files if (reader := open_reader(file, source, like)).layout.names), None)
    if first is None:
        raise no_rows(source.path)
    spec, declared = ReadSpec(source, first.layout, value_format(source), partition=list(first.file.partition)), Types()
    # The newest file is the likeliest to have more columns. Others are met in reading, at the cost of a second pass.
    for reader in [first, *(open_reader(file, source, first.layout) for file in files[1:][-1:])]:
        names = [*(reader.layout.names if reader is first or reader.layout.has_header else []), *reader.file.partition]
        spec = with_columns(spec, names)
        declared.widen({each: reader.declared.get(name, pa.null()) for name in names for each in spec.find([name])})
    return Table(files, spec, declared)


def open_with_sql(files: list[SourceFile], source: Source) -> Table:
    table = open_table(files, source)
    if not source.has_sql:
        return table
    # Imported here, so that only a job with SQL pays for sqlglot, and only on the driver.
    from headframe.ingest.sql.binding import with_sql

    return with_sql(table)


def with_columns(spec: ReadSpec, names: Sequence[str]) -> ReadSpec:
    """With any of these columns that it lacks."""
    added = [ColumnSpec(name, "ignored", "empty") for name in dict.fromkeys(names) if not spec.find([name])]
    return replace(spec, columns=[*spec.columns, *added])


def settle(
    guess: ReadSpec, read: Callable[[ReadSpec], Found], called_for: Callable[[ReadSpec, Found], ReadSpec]
) -> tuple[ReadSpec, Found]:
    """Read by a guess from the first rows, and again until `called_for` asks for no change.

    If it asks for a reading that was tried before, the last one stands.
    """
    tried = [guess]
    while True:
        found = read(tried[-1])
        spec = called_for(tried[-1], found)
        if _essentials(spec) == _essentials(tried[-1]):
            return spec, found
        if _essentials(spec) in map(_essentials, tried):
            return tried[-1], found
        tried.append(spec)


def _essentials(spec: ReadSpec) -> object:
    """What a second reading would depend on."""

    def of(column: ColumnSpec) -> ColumnSpec:
        return replace(
            column, reason="", source_type="float" if column.source_type == "integer" else column.source_type
        )

    columns = list(map(of, spec.columns)), {name: of(column) for name, column in spec.extras.items()}
    return columns, spec.values.decimal, spec.date_format, spec.pending_from, spec.types.by_name, spec.expressions

"""How a source is read: plain data, saved with each version."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self, cast

from headframe.core.dataset import Column, SourceType
from headframe.ingest.formats.dialect import Dialect
from headframe.ingest.formats.reader import Layout
from headframe.ingest.names import find_name
from headframe.ingest.sql.expression import Expression, needed_for
from headframe.ingest.types import Types
from headframe.ingest.values import ValueFormat
from headframe.schemas.errors import HeadframeError, suggest
from headframe.schemas.source import ColumnRef, Source

Kind = Literal["numeric", "categorical", "items", "id", "date", "text", "empty", "nested"]

REASONS: dict[Kind, str] = {
    "id": "it looks like an id",
    "date": "it holds dates",
    "text": "it holds free text",
    "empty": "it has no values",
    "nested": "it holds lists or records",
}


@dataclass(frozen=True)
class ColumnSpec:
    """What a source column holds, and what the run does with it."""

    name: str
    role: Literal["feature", "target", "ignored"]
    kind: Kind
    source_type: SourceType = "text"
    reason: str = ""
    missing: list[str] = field(default_factory=list)
    """Words such as `NULL` that were not among its categories in training, and so mean missing."""
    digits: int = 0
    """The length of its codes, if they have leading zeros and one length. `7` is then `007`."""

    @property
    def staged(self) -> Column:
        """A feature or the target, as algorithms see it."""
        return Column(self.name, cast(Any, self.kind), self.source_type)

    @property
    def is_left_out(self) -> bool:
        """For what it holds, rather than by the job file."""
        return self.role == "ignored" and self.reason in REASONS.values()


@dataclass(frozen=True)
class ReadSpec:
    source: Source
    """The job file's settings, which overrule what the files suggest."""
    layout: Layout
    """Of the first file. Others may differ."""
    values: ValueFormat
    columns: list[ColumnSpec] = field(default_factory=list)
    """The first file's, its partition's, and then any that are derived or that later files add."""
    partition: list[str] = field(default_factory=list)
    """The columns that the first file has from the names of its folders."""
    extras: dict[str, ColumnSpec] = field(default_factory=dict)
    """Outputs beside the features and the target, by the names that they get in a batch. Each is read from a column
    of the source. The kind `id` gives a hash, `date` seconds, and `text` a number's digits."""
    item_separator: str | None = None
    """What divides the items, where a column holds baskets as text."""
    date_format: str | None = None
    pending_from: float | None = None
    """The time from which a row may still be waiting for its target."""
    types: Types = field(default_factory=Types)
    """In scoring, those in which the columns are written out."""
    expressions: list[Expression] = field(default_factory=list)
    """Of `source.derive` in their order, and then of `source.where`."""

    @classmethod
    def from_manifest(cls, manifest: Mapping[str, Any]) -> Self:
        source, saved = Source.model_validate(manifest["job"]["source"]), manifest.get("read_spec", {})
        dialect = Dialect(saved["delimiter"], saved["quote"], saved["escape"]) if saved.get("delimiter") else None
        values = replace(value_format(source), decimal=saved.get("decimal", source.decimal), literal=not saved)
        columns = [ColumnSpec(**column) for column in manifest["columns"]]
        expressions = [Expression.from_json(each) for each in manifest.get("expressions", ())]
        return cls(source, Layout(saved.get("format", ""), dialect=dialect), values, columns, expressions=expressions)

    def summary(self) -> dict[str, Any]:
        """For the manifest, which lists the `columns` beside it."""
        layout = self.layout
        marks = {name: getattr(layout.dialect, name, None) for name in ("delimiter", "quote", "escape")}
        values = {"decimal": self.values.decimal, "missing": self.values.missing, "date_format": self.date_format}
        return {"format": layout.format, "encoding": layout.encoding, **marks, "header": layout.has_header, **values}

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def first_names(self) -> list[str]:
        """Of the first file's columns, its partition's included. A position in the job file counts among these."""
        return self.names[: len({*self.layout.names, *self.partition})]

    @cached_property
    def outputs(self) -> dict[str, ColumnSpec]:
        """The columns of a batch: the features, the target and the `extras`."""
        return {column.name: column for column in self.columns if column.role != "ignored"} | self.extras

    @cached_property
    def derived(self) -> set[str]:
        return {expression.column for expression in self.expressions if expression.column}

    def definition_of(self, name: str) -> list[list[str]]:
        """The words of all the SQL that makes a column; nothing for one of the source."""
        return [expression.sql.split() for expression in needed_for(self.expressions, [name])]

    def format_of(self, name: str) -> ValueFormat:
        """A derived value has neither the files' decimal mark nor their codes for a missing value."""
        return ValueFormat() if name in self.derived else self.values

    def column(self, name: str) -> ColumnSpec:
        return self.columns[self.names.index(name)]

    def find(self, columns: Sequence[ColumnRef | None]) -> list[str]:
        """The names of those that exist, from the way a job file refers to columns."""
        first = self.first_names
        found = [find_name(column, self.names) for column in columns if isinstance(column, str)]
        found += [first[column] for column in columns if type(column) is int and -len(first) <= column < len(first)]
        return list(filter(None, found))

    def resolve(self, column: ColumnRef, setting: str) -> str:
        if found := self.find([column]):
            return found[0]
        where = f"{setting}: {self.source.path} has no column {column!r}."
        if isinstance(column, int):
            raise HeadframeError(f"{where} Its {len(self.names)} columns count from 0.")
        if not self.layout.has_header:
            raise HeadframeError(f"{where} It seems to have no header: give a position from 0, or set source.header.")
        raise HeadframeError(f"{where} {suggest(column, self.names)}")


def value_format(source: Source) -> ValueFormat:
    return ValueFormat(source.decimal, [str(word) for word in source.missing])

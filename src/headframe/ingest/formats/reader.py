"""What the reader of one file offers, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from headframe.ingest.files import SourceFile
from headframe.ingest.formats.dialect import Dialect
from headframe.schemas.errors import HeadframeError, TransientError

Wanted = Mapping[str, bool]
"""The columns to read. True marks one with few values, which may come as a dictionary if that is quicker."""


@dataclass(frozen=True)
class Layout:
    """How one file holds its table."""

    format: str
    names: list[str] = field(default_factory=list)
    has_header: bool = True
    encoding: str | None = None
    dialect: Dialect | None = None
    """None unless the values are delimited text, which has no types."""
    padding: int = 0
    """The empty fields that follow the columns, where a separator ends every line."""
    preamble: bytes = b""
    """The lines above the first row of data."""
    titles: int = 0
    """How many title rows stand above the table."""


class UnclearLayout(Exception):
    """Why a file cannot be read, as a sentence that follows its name."""


class Fault(NamedTuple):
    """Why a row cannot be used."""

    line: int
    column: str | None
    value: str | None
    reason: str

    def __str__(self) -> str:
        shown = "" if self.value is None else f" {self.value[:60]!r}"
        return f"line {self.line:,}{f', column {self.column!r}' if self.column else ''}:{shown} {self.reason}"


@dataclass(frozen=True)
class Block:
    """Rows of one file. Lines count from 1 at the block's start; in a file without lines, they are rows."""

    rows: pa.RecordBatch
    length: int
    """The lines that it spans."""
    lines: Callable[[], np.ndarray]
    """The line of each row, worked out only when one must be reported."""
    faults: list[Fault] = field(default_factory=list)
    skipped: int = 0
    """The lines that hold no row: empty ones, comments and repeats of the header."""

    @classmethod
    def of(cls, rows: pa.RecordBatch) -> Self:
        """For a file without lines."""
        return cls(rows, len(rows), partial(np.arange, 1, len(rows) + 1))


class Reader(ABC):
    file: SourceFile
    layout: Layout
    declared: dict[str, pa.DataType] = {}
    """The types that the file itself states. A dictionary type states that the values are categories."""
    is_sparse = False
    """Whether any column may be asked for, and is null where the file lacks it. Reading may add to `layout.names`."""
    measurements: Collection[str] = ()
    """Columns of text that later blocks may give as float64, which is quicker. The caller sets it between blocks."""

    @abstractmethod
    def starts(self, offset: int) -> list[int]:
        """The bytes at which tasks can start reading, given that the file is `offset` bytes into its input."""

    @abstractmethod
    def blocks(self, wanted: Wanted, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        """The values as they came: in the file's own types, or as text."""


class TypedReader(Reader):
    """Of a format that states its columns, and so may hold the rows of a Delta or Iceberg table."""

    schema: pa.Schema

    def declare(self, name: str, schema: pa.Schema) -> None:
        self.schema, self.layout = schema, Layout(name, schema.names)
        self.declared = {column.name: column.type for column in schema}

    @abstractmethod
    def rows_before(self, start: int) -> int:
        """`start` is one of `starts`."""


def damaged(file: SourceFile, error: Exception) -> HeadframeError:
    cause = str(error) or type(error).__name__
    return TransientError(f"{file.location} is cut short or damaged ({cause}). Have it delivered again.")

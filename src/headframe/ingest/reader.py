"""What the reader of one file offers, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from headframe.infra.location import Entry
from headframe.ingest.values import Spelling

Types = Mapping[str, pa.DataType]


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
    """The lines that made no row."""


class Reader(ABC):
    file: Entry
    names: list[str]
    declared: dict[str, pa.DataType]
    """The types that the file itself states."""
    has_header = True
    delimiter: str | None = None
    notes: tuple[str, ...] = ()

    @abstractmethod
    def starts(self, offset: int) -> list[int]:
        """The bytes at which tasks can start reading, given that the file is `offset` bytes into its input."""

    @abstractmethod
    def blocks(self, types: Types, spelling: Spelling, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        """The columns named in `types`. Each has the type asked for if that is the quickest way to read it;
        otherwise it has the file's own, or is text."""

    @abstractmethod
    def lines_before(self, start: int) -> int: ...

"""What staging tells the later steps."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from headframe.core.profiles import ByFold, Profiles, merge
from headframe.core.run import Saved
from headframe.infra.location import Location
from headframe.ingest.spec import ColumnSpec
from headframe.schemas.metrics import Part

REJECTED = pa.schema(
    [
        ("file", pa.string()),
        ("line", pa.int64()),
        ("column", pa.string()),
        ("value", pa.string()),
        ("reason", pa.string()),
    ]
)
"""A row per rejected row. In a file without lines, `line` counts rows from 1."""


@dataclass(frozen=True)
class InputFile:
    path: str
    size: int
    fingerprint: str
    part: Part = "train"
    rows: int | None = None
    """How many staged rows came from it; None where a basket may span files."""


@dataclass(frozen=True)
class Chunk:
    """A staged file."""

    file: Location
    size: int
    rows: int
    sample: pa.Table
    """With categories as plain text, since a whole dictionary would outweigh a few rows."""


@dataclass(frozen=True)
class Converted:
    """One input, the source or the test data, after conversion."""

    chunks: list[Chunk]
    """In the input's order."""
    by_fold: dict[str, ByFold]
    """Each column's profiles."""
    columns: list[ColumnSpec]
    rejected: pa.Table | None = None
    notes: list[str] = field(default_factory=list)
    file_rows: dict[str, int] = field(default_factory=dict)

    @cached_property
    def profiles(self) -> Profiles:
        return {name: merge(folds.values()) for name, folds in self.by_fold.items()}


@dataclass(frozen=True)
class Staged:
    files: list[InputFile]
    rows_staged: int
    rows_rejected: int
    columns: list[ColumnSpec]
    """Every column of the source, in its order."""
    profiles: Profiles
    """Of the features and the target, over every staged row of the source."""
    test_profiles: Profiles
    """The same for `evaluate.test`; empty without it."""
    sample: pa.Table
    """A seeded, uniform sample of a table's rows, in their staged types and with `FOLD`."""
    digits: dict[str, str] = field(default_factory=dict)
    """For a numeric column that an expectation names, the staged text column of the digits that float64 loses."""
    key: str = ""
    """Equal keys mean equal staged rows."""
    reused: bool = False
    """Whether an earlier run had staged the same input."""

    @property
    def rows_read(self) -> int:
        return self.rows_staged + self.rows_rejected

    def summary(self) -> dict[str, Any]:
        """Plain values, for the manifest."""
        return {
            "files": [asdict(file) for file in self.files],
            "rows_read": self.rows_read,
            "rows_staged": self.rows_staged,
            "rows_rejected": self.rows_rejected,
            "columns": [asdict(column) for column in self.columns],
            "reused": self.reused,
        }


STAGED = Saved[Staged]("staged")

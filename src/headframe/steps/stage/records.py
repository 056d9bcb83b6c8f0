"""What staging tells the later steps."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from headframe.core.profiles import ByFold, Profiles, merge
from headframe.core.run import Saved
from headframe.infra.location import Location
from headframe.ingest.origins import Origins
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.schemas.metrics import Part

SEGMENT = "__segment__"
"""Starts the name of the staged column that holds a column of `evaluate.segments`."""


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
    rows: int
    sample: pa.Table
    """With categories as plain text, since a whole dictionary would outweigh a few rows."""
    fingerprint: str = ""


@dataclass(frozen=True)
class Converted:
    """One input, the source or the test data, after conversion."""

    chunks: list[Chunk]
    """In the input's order."""
    by_fold: dict[str, ByFold]
    """Each column's profiles."""
    spec: ReadSpec
    """Its `extras` are those that were staged."""
    rejected: pa.Table
    pending: int
    filtered: int
    notes: list[str] = field(default_factory=list)
    labels: pa.Table | None = None
    origins: Origins | None = None
    """None for baskets, which may span lines and files."""

    @cached_property
    def profiles(self) -> Profiles:
        return {name: merge(folds.values()) for name, folds in self.by_fold.items() if not name.startswith(SEGMENT)}


@dataclass(frozen=True)
class Staged:
    files: list[InputFile]
    rows_staged: int
    rows_rejected: int
    rows_pending: int
    """Under `evaluate.time`, the newest rows that have no target yet."""
    spec: ReadSpec
    profiles: Profiles
    """Of the features and the target, over every staged row of the source."""
    test_profiles: Profiles
    """The same for `evaluate.test`; empty without it."""
    sample: pa.Table
    """A seeded, uniform sample of a table's rows, in their staged types and with `FOLD` and `DRAW`."""
    digits: dict[str, str] = field(default_factory=dict)
    """For a column that an expectation names, the staged column of those of its values that staging rounds or trims."""
    key: str = ""
    """Equal keys mean equal staged rows."""
    reused: bool = False
    """Whether an earlier run had staged the same input."""
    rows_filtered: int = 0
    """Those that `source.where` left out."""

    @property
    def columns(self) -> list[ColumnSpec]:
        """Every column of the source, in its order."""
        return self.spec.columns

    @property
    def rows_read(self) -> int:
        return self.rows_staged + self.rows_rejected + self.rows_pending + self.rows_filtered

    def summary(self) -> dict[str, Any]:
        """Plain values, for the manifest."""
        return {
            "files": [asdict(file) for file in self.files],
            "rows_read": self.rows_read,
            "rows_staged": self.rows_staged,
            "rows_rejected": self.rows_rejected,
            "rows_pending": self.rows_pending,
            "rows_filtered": self.rows_filtered,
            "read_spec": self.spec.summary(),
            "columns": [asdict(column) for column in self.columns],
            "expressions": [asdict(expression) for expression in self.spec.expressions],
            "reused": self.reused,
        }


STAGED = Saved[Staged]("staged")
ORIGINS = Saved[list[Origins]]("origins")
"""Of the source's rows, then of the test data's. Empty for baskets."""

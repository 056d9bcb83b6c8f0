"""What staging tells the later steps."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import pyarrow as pa

from headframe.infra.location import Location
from headframe.mr_tasks.dataset import SourceType
from headframe.schemas.metrics import Part

Kind = Literal["numeric", "categorical", "items", "id", "date", "text", "empty", "nested"]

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


def add_counts(counts: Iterable[dict[Any, int]]) -> dict[Any, int]:
    total = Counter[Any]()
    for each in counts:
        total.update(each)
    return dict(sorted(total.items()))


@dataclass(frozen=True)
class InputFile:
    path: str
    size: int
    fingerprint: str
    part: Part = "train"
    rows: int | None = None
    """How many staged rows came from it; None where a basket may span files."""


@dataclass(frozen=True)
class Treatment:
    """What a source column holds, and what the run does with it."""

    name: str
    role: Literal["feature", "target", "ignored"]
    kind: Kind
    source_type: SourceType = "text"
    reason: str = ""


@dataclass(frozen=True)
class Profile:
    """Exact figures of a column, which merge by adding. For baskets, the range is that of their lengths."""

    rows: int = 0
    missing: int = 0
    low: float | None = None
    high: float | None = None
    categories: dict[str, int] = field(default_factory=dict)
    lengths: dict[int, int] = field(default_factory=dict)

    @staticmethod
    def total(profiles: list["Profile"]) -> "Profile":
        return Profile(
            sum(profile.rows for profile in profiles),
            sum(profile.missing for profile in profiles),
            min((profile.low for profile in profiles if profile.low is not None), default=None),
            max((profile.high for profile in profiles if profile.high is not None), default=None),
            add_counts(profile.categories for profile in profiles),
            add_counts(profile.lengths for profile in profiles),
        )


@dataclass(frozen=True)
class Chunk:
    """A staged file."""

    file: Location
    size: int
    rows: int
    profiles: dict[str, Profile]
    fold_rows: dict[int, int]
    sample: pa.Table

    @property
    def values(self) -> int:
        """Its cells, or for baskets its items."""
        return sum(
            sum(profile.categories.values()) if profile.lengths else profile.rows for profile in self.profiles.values()
        )


@dataclass(frozen=True)
class Converted:
    """One input, the source or the test data, after conversion."""

    chunks: list[Chunk]
    """In the input's order."""
    columns: list[Treatment]
    rejected: pa.Table | None = None
    notes: list[str] = field(default_factory=list)
    file_rows: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Staged:
    files: list[InputFile]
    rows_staged: int
    rows_rejected: int
    columns: list[Treatment]
    """Every column of the source, in its order."""
    profiles: dict[str, Profile]
    """Of the features and the target, over every staged row of the source."""
    test_profiles: dict[str, Profile]
    """The same for `evaluate.test`; empty without it."""
    sample: pa.Table
    """A seeded, uniform sample of the source's rows, in their staged types and with `FOLD`."""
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

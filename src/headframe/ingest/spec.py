"""How a source is read."""

from dataclasses import dataclass
from typing import Literal

from headframe.core.dataset import SourceType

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

    @property
    def is_left_out(self) -> bool:
        """For what it holds, rather than by the job file."""
        return self.role == "ignored" and self.reason in REASONS.values()

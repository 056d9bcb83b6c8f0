"""The job file's `promote`: the gate that a new version passes to become champion."""

from typing import Literal

from pydantic import Field

from headframe.schemas.section import Section


class Gate(Section):
    mode: Literal["gate", "always", "never"] = "gate"
    """always skips the comparison with the champion; never leaves promotion to `headframe promote`."""
    metric: str | None = None
    """The metric that decides; by default, the algorithm's own."""
    floor: float | None = None
    """The worst value of the metric that may be promoted: the least score, or the greatest error."""
    max_drop: float | None = Field(None, ge=0)
    """How far behind the champion a version may be: points of a score, or a share of an error.
    By default 0.02 or 5%, and more where few rows make the figures noisy."""
    allow_harder_data: bool = False
    """Promote even when champion and challenger both do far worse on the new data than the champion did on its own."""

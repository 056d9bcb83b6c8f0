"""The job file's `promote`: the gate that a new version passes to become champion."""

from typing import Literal

from pydantic import Field

from headframe.schemas.section import Section

LASTING_RUNS = 3
"""A change in the data is accepted on the run that makes this many in a row, each on other data, to show it."""


class Gate(Section):
    mode: Literal["gate", "always", "never"] = "gate"
    """always skips every comparison; never publishes the version and leaves promotion to `headframe promote`."""
    metric: str | None = None
    """The metric that decides; by default auc for classifiers, rmse for curve and hit_rate for apriori."""
    floor: float | None = None
    """The least score, or greatest error, that may be promoted. For a classifier it is of accuracy, unless
    `metric` is given."""
    max_drop: float | None = Field(None, ge=0)
    """How far behind the champion a version may be, with earlier drops added: points of a score, or a share of an
    error. By default 0.02 or 5%, and more where few rows make the figures noisy."""
    allow_harder_data: bool = False
    """Do not hold a version because the champion does far worse on the new data than it did before."""
    stale_after: int | None = Field(3, ge=1)
    """Flag the champion once this many runs in a row have not replaced it; null never does."""

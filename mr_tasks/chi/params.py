"""Chi's parameters. The paper's are `{labels: 3, fusion: max or ave, select: false}`."""

from typing import Literal

from pydantic import Field

from headframe.core.params import ClassifierParams

Fusion = Literal["exact", "max", "ave"]
Reasoning = Literal["winner", "additive"]

PAPER_LABELS = 3


class ChiParams(ClassifierParams):
    labels: int | None = Field(None, ge=2, le=100)
    """Fuzzy labels per numeric column. By default `select` chooses them; without it, 3."""
    fusion: Fusion = "exact"
    """How the splits' rules merge: `exact` weighs them on all rows; `max` and `ave` are the paper's."""
    reasoning: Reasoning | None = None
    """The paper's `winner` rule decides, or all that fire vote: `additive`. By default `select` chooses."""
    select: bool = True
    """Choose columns and their labels on validation rows; false takes every column, evenly divided."""
    max_rules: int | None = Field(None, ge=1)
    """Keep only this many rules, those that account for the most rows."""

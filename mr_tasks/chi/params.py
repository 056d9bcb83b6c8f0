"""Chi's parameters. The paper's are `{labels: 3, fusion: max or ave, select: false}`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from headframe.core.params import ClassifierParams

Fusion = Literal["exact", "max", "ave"]
Reasoning = Literal["winner", "additive"]

PAPER_LABELS = 3
USUAL_COMPACT_RULES, MOST_COMPACT_RULES = 100, 300
_GRID_KEYS = ("labels", "fusion", "reasoning", "select")


class ChiParams(ClassifierParams):
    rule_base: Literal["auto", "compact", "grid"] = "auto"
    """`compact` is a few short rules, and `grid` the paper's. `auto` takes the grid only if it is clearly better."""
    max_rules: int | None = Field(None, ge=1)
    """The most rules to keep. By default 100 of a compact base, and all of a grid."""
    max_conditions: int = Field(3, ge=1, le=8)
    """Compact: the most conditions in a rule."""
    labels: int | None = Field(None, ge=2, le=100)
    """Grid: fuzzy labels per numeric column. By default `select` chooses them; without it, 3."""
    fusion: Fusion = "exact"
    """Grid: how the splits' rules merge. `exact` weighs them on all rows; `max` and `ave` are the paper's."""
    reasoning: Reasoning | None = None
    """Grid: the paper's `winner` rule decides, or all that fire vote: `additive`. By default `select` chooses."""
    select: bool = True
    """Grid: choose columns and their labels on validation rows; false takes every column, evenly divided."""

    @model_validator(mode="after")
    def _suits_the_rule_base(self) -> Self:
        if self.rule_base == "compact" and self._grid_settings:
            raise ValueError(f"{self._grid_settings[0]} is a setting of the grid. Remove it, or set rule_base: grid.")
        if self.rule_base == "compact" and (self.max_rules or 0) > MOST_COMPACT_RULES:
            raise ValueError(f"max_rules: a compact base holds at most {MOST_COMPACT_RULES} rules.")
        return self

    @property
    def _grid_settings(self) -> list[str]:
        return [key for key in _GRID_KEYS if getattr(self, key) != type(self).model_fields[key].default]

    @property
    def tries_compact(self) -> bool:
        """Under `auto`, any setting of the grid asks for the grid."""
        return self.rule_base != "grid" and not self._grid_settings

    @property
    def tries_grid(self) -> bool:
        return self.rule_base != "compact"

    @property
    def compact_rules(self) -> int:
        return min(self.max_rules or USUAL_COMPACT_RULES, MOST_COMPACT_RULES)

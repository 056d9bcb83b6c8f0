"""The job file's `params` for Apriori."""

import math
from fractions import Fraction
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from headframe.schemas.section import Section

DEFAULT_CONFIDENCE = 0.5
LARGEST_BUDGET = 10**9
LONGEST = 32
"""No itemset within `LARGEST_BUDGET` is this long, since all its subsets are frequent too."""


class AprioriParams(Section):
    min_support: float | None = None
    """The least share of baskets that hold a frequent itemset: above 0, up to 1."""
    min_count: int | None = Field(None, ge=1)
    """The least number of baskets that hold a frequent itemset. With min_support, both apply."""
    max_length: int | None = Field(None, ge=1)
    """The most items in an itemset; by default, any number."""
    method: Literal["one_phase", "k_phase", "oaa"] = "oaa"
    """How the itemsets are found. All three give the same result."""
    itemsets: Literal["all", "closed", "maximal"] = "all"
    """Which frequent itemsets to publish. Rules come from all of them."""
    min_confidence: float | None = Field(None, ge=0, le=1)
    """The least confidence of a rule; by default, 0.5."""
    min_lift: float | None = Field(None, ge=0)
    """The least lift of a rule."""
    min_leverage: float | None = Field(None, ge=-0.25, le=0.25)
    """The least leverage of a rule."""
    min_conviction: float | None = Field(None, ge=0)
    """The least conviction of a rule."""
    max_consequent: int | None = Field(None, ge=0)
    """The most items on a rule's right side; by default, any number. 0 derives no rules or pairs."""
    prune_rules: bool = False
    """Leave out a rule if one with the same consequent, and only part of its antecedent, is as confident."""
    recommendations: int = Field(5, ge=1, le=100)
    """The most items to recommend to a basket."""
    ranking: Literal["auto", "sum", "product", "confidence"] = "auto"
    """How recommendations are ordered. `confidence` uses the published rules alone; `auto` tries each."""
    fill: bool = True
    """Complete a short list of recommendations from the bestsellers."""
    max_itemsets: int = Field(2_000_000, ge=1, le=LARGEST_BUDGET)
    """The budget of frequent itemsets. A run that finds more is refused, never cut short."""
    max_candidates: int = Field(20_000_000, ge=1, le=LARGEST_BUDGET)
    """The budget of itemsets that one job may count."""
    max_rules: int = Field(2_000_000, ge=1, le=LARGEST_BUDGET)
    """The budget of rules."""

    @field_validator("min_support")
    @classmethod
    def _is_a_share(cls, support: float | None) -> float | None:
        if support is None or 0 < support <= 1:
            return support
        advice = f" For {support:g}% write {support / 100:g}; for a number of baskets, set min_count."
        raise ValueError(f"must be a share above 0 and up to 1, not {support:g}.{advice if support > 1 else ''}")

    @model_validator(mode="after")
    def _has_a_threshold(self) -> Self:
        if self.min_support is None and self.min_count is None:
            raise ValueError("min_support is required: a share of the baskets, such as 0.01. Or set min_count.")
        return self

    @model_validator(mode="after")
    def _has_evidence_to_rank(self) -> Self:
        if self.max_consequent == 0 and self.ranking in ("sum", "product"):
            raise ValueError(f"ranking: {self.ranking} needs rules, and max_consequent: 0 derives none. Remove one.")
        return self

    def threshold(self, baskets: int) -> int:
        """The least count of a frequent itemset, from the support as written: in floats, 0.28 x 25 exceeds 7."""
        return max(math.ceil(Fraction(str(self.min_support or 0)) * baskets), self.min_count or 1)

    @property
    def longest(self) -> int:
        return min(self.max_length or LONGEST, LONGEST)

    @property
    def asks_for_rules(self) -> bool:
        filters = (self.min_confidence, self.min_lift, self.min_leverage, self.min_conviction, self.max_consequent)
        return self.prune_rules or any(value is not None for value in filters)

    @property
    def counts_pairs(self) -> bool:
        return self.ranking != "confidence" and self.max_consequent != 0

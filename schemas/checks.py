"""The job file's `expect` and `drift`: what the data must satisfy before it trains."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import Field, model_validator

from headframe.schemas.expectations import Expectation
from headframe.schemas.section import Section


class Thresholds(Section):
    warn: float | None = Field(None, ge=0)
    """Above this the run notes the change and goes on; null never warns."""
    stop: float | None = Field(None, ge=0)
    """Above this the run stops before training; null never stops."""

    @model_validator(mode="before")
    @classmethod
    def _not_a_bare_number(cls, given: Any) -> Any:
        if isinstance(given, int | float):
            raise ValueError(f"write what should happen above it: {{warn: {given}}} or {{stop: {given}}}.")
        return given


class Drift(Section):
    """How far the data may differ from the champion's training data."""

    accept: bool = False
    """The data was changed on purpose: let whatever would stop the run only warn."""
    rows_lost: Thresholds = Thresholds.model_construct(warn=0.05, stop=0.25)
    """The fall in the number of rows, as a share of the champion's."""
    rows_gained: Thresholds = Thresholds.model_construct(warn=0.9)
    """The rise in the number of rows, as a share of the champion's; a file delivered twice gives 1."""
    targets_lost: Thresholds = Thresholds.model_construct(warn=0.05, stop=0.2)
    """The rise in the share of rows that are left out, since they have no target yet or were rejected."""
    columns_changed: Thresholds = Thresholds.model_construct(warn=0.0)
    """1 for a column that came, went or changed its kind."""
    missing_gained: Thresholds = Thresholds.model_construct(warn=0.05, stop=0.3)
    """The rise in a column's share of missing values."""
    new_categories: Thresholds = Thresholds.model_construct(warn=0.01)
    """The share of a column's values that the champion's data never held."""
    shift: Thresholds = Thresholds.model_construct(warn=0.2)
    """A column's population stability index."""

    @model_validator(mode="before")
    @classmethod
    def _keep_other_threshold(cls, given: Any) -> Any:
        """Setting `warn` alone must not switch off `stop`."""
        if not isinstance(given, dict):
            return given
        merged = dict(given)
        for name, field in cls.model_fields.items():
            if isinstance(field.default, Thresholds) and isinstance(given.get(name), dict):
                merged[name] = {**dict(field.default), **given[name]}
        return merged

    @model_validator(mode="after")
    def _shares_are_not_percentages(self) -> Self:
        """A share never exceeds 1, so such a threshold would quietly check nothing."""
        for name in ("rows_lost", "targets_lost", "missing_gained", "new_categories"):
            for _, limit in getattr(self, name):
                if limit and limit > 1:
                    raise ValueError(f"{name} is a share from 0 to 1. For {limit:g}% write {limit / 100:g}.")
        return self


def expected_columns(expectations: Iterable[Expectation]) -> set[str]:
    """The columns whose values the expectations may read, so that staging keeps them even if the job ignores them."""
    return {name for expectation in expectations if expectation.scope != "layout" for name in expectation.mentions}

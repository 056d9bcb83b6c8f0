"""The job file's `expect` and `drift`: what the data must satisfy before it trains."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field, model_validator

from headframe.schemas.expectations import Expectation
from headframe.schemas.section import Section

__all__ = ["Drift", "Expectation", "Thresholds", "expected_columns"]


class Thresholds(Section):
    warn: float | None = Field(None, ge=0)
    """Above this the run notes the change and goes on; null never warns."""
    stop: float | None = Field(None, ge=0)
    """Above this the run stops before training; null never stops."""


class Drift(Section):
    """How far the data may differ from the champion's training data."""

    accept: bool = False
    """The data was changed on purpose: let whatever would stop the run only warn."""
    rows_lost: Thresholds = Thresholds.model_construct(warn=0.05, stop=0.25)
    """The fall in the number of rows, as a share of the champion's."""
    rows_gained: Thresholds = Thresholds.model_construct(warn=0.9)
    """The rise in the number of rows, as a share of the champion's; a file delivered twice gives 1."""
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


def expected_columns(expectations: Iterable[Expectation]) -> set[str]:
    """The columns whose values the expectations may read, so that staging keeps them even if the job ignores them."""
    return {name for expectation in expectations if expectation.scope != "layout" for name in expectation.mentions}

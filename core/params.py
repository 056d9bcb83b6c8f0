"""The `params` that every classifier has."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from headframe.schemas.section import Section


def _class_name(value: object) -> object:
    """YAML reads `1` and `true` as other types, where staged classes are text."""
    return str(value).lower() if isinstance(value, int | float) else value


ClassName = Annotated[str, BeforeValidator(_class_name)]
Weight = Annotated[float, Field(ge=1e-9, le=1e9)]


class ClassifierParams(Section):
    positive: ClassName | None = None
    """The class to be found, for `threshold`, `average_precision` and the charts; by default the rarer of two."""
    threshold: float | None = Field(None, gt=0, lt=1)
    """Predict the positive class wherever its probability is at least this, and nowhere else."""
    class_weight: Literal["none", "balanced"] | dict[ClassName, Weight] = "none"
    """What missing a row of each class costs, 1 if not listed; `balanced` gives every class the same total."""

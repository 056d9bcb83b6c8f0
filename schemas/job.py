"""The job file."""

from typing import Annotated, Generic, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from headframe.schemas.checks import Drift
from headframe.schemas.expectations import Expectation
from headframe.schemas.names import safe_name
from headframe.schemas.promotion import Gate
from headframe.schemas.resources import Resources
from headframe.schemas.schedule import Schedule, Scoring
from headframe.schemas.section import Section
from headframe.schemas.source import Source

Params = TypeVar("Params", bound=Section)

DEFAULT_HOLDOUT = 0.2


class Evaluation(Section):
    holdout: float | None = Field(None, ge=0, lt=1)
    """The share of rows kept out of training, to measure on; 0 trains on every row."""
    folds: int | None = Field(None, ge=2, le=100)
    """Cross-validate on this many stratified folds, then train on every row."""
    test: str | None = None
    """Measure on this file, folder or glob, which has the source's columns."""

    @model_validator(mode="after")
    def _one_method(self) -> Self:
        if len(chosen := self.model_dump(exclude_none=True)) > 1:
            raise ValueError(f"choose one of holdout, folds and test, not {' and '.join(chosen)}")
        return self


class Job(Section, Generic[Params]):
    name: Annotated[str, AfterValidator(safe_name)]
    """Names the DAG and the folder in the store."""
    algorithm: str
    source: Source
    params: Params
    schedule: Schedule | None = None
    splits: int | None = Field(None, ge=1, le=100_000)
    """How many map tasks share the rows; by default, chosen from the data's size."""
    shuffle: bool = True
    """Deal rows to splits by a seeded rule; false keeps contiguous blocks in file order."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The same input, settings and seed give the same model."""
    evaluate: Evaluation = Field(default_factory=Evaluation)
    expect: list[Expectation] = []
    drift: Drift = Field(default_factory=Drift)
    promote: Gate = Field(default_factory=Gate)
    keep: int = Field(10, ge=1)
    """How many versions to retain."""
    score: Scoring | None = None
    hadoop: Resources = Field(default_factory=Resources)

"""The job file."""

from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from headframe.schemas.checks import Drift
from headframe.schemas.expectations import Expectation
from headframe.schemas.names import safe_name
from headframe.schemas.promotion import Gate
from headframe.schemas.resources import Resources
from headframe.schemas.schedule import Schedule
from headframe.schemas.scoring import Scoring
from headframe.schemas.section import Section
from headframe.schemas.source import ColumnRef, ColumnRefs, Source

Params = TypeVar("Params", bound=Section)

DEFAULT_HOLDOUT = 0.2
EVALUATION_METHODS = ("holdout", "folds", "test")


class Evaluation(Section):
    holdout: float | None = Field(None, ge=0, lt=1)
    """The share of rows kept out of training, to measure on; 0 trains on every row."""
    folds: int | None = Field(None, ge=2, le=100)
    """Cross-validate on this many stratified folds, then train on every row."""
    test: str | None = None
    """Measure on this file, folder or glob, which has the source's columns."""
    group: ColumnRef | Literal[False] | None = None
    """A column whose equal values keep rows on one side; by default, an id that repeats. False for none."""
    time: ColumnRef | None = None
    """A column of dates or numbers. The newest rows are the test rows."""
    segments: ColumnRefs = []
    """Columns for each of whose values the model is measured."""
    refit: bool | None = None
    """Publish a model of all the rows, test rows included. On by default under `time`."""

    @model_validator(mode="after")
    def _one_method(self) -> Self:
        if len(chosen := [name for name in EVALUATION_METHODS if getattr(self, name) is not None]) > 1:
            raise ValueError(f"choose one of holdout, folds and test, not {' and '.join(chosen)}")
        if self.time is not None and not self.holdout:
            raise ValueError("time tests on the newest rows, so it needs a holdout above 0, and neither folds nor test")
        if self.folds and self.refit is False:
            raise ValueError("folds always publishes a model of all the rows, so refit cannot be false")
        return self

    @property
    def refits(self) -> bool:
        return bool(self.folds) or (self.time is not None if self.refit is None else self.refit)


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

    @property
    def input_paths(self) -> dict[Literal["train", "test"], str]:
        return {"train": self.source.path, **({"test": self.evaluate.test} if self.evaluate.test else {})}

    @property
    def scoring_path(self) -> str:
        """What scheduled scoring reads."""
        return (self.score and self.score.path) or self.source.path

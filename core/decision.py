"""Which class a row gets when the job sets a threshold or class weights."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from headframe.core.params import ClassifierParams
from headframe.core.run import Run
from headframe.schemas.errors import HeadframeError, suggest

CLEARLY_RARER = 0.4
"""Above this share, the rarer of two classes may be the other one in the next run."""


@dataclass(frozen=True)
class DecisionRule:
    positive: int | None
    """A position in the model's classes."""
    threshold: float | None
    weights: np.ndarray

    @classmethod
    def of(cls, params: ClassifierParams, class_rows: dict[str, int]) -> Self:
        classes, rows = list(class_rows), np.array(list(class_rows.values()))
        named = params.class_weight if isinstance(params.class_weight, dict) else {}
        weights = np.array([named.get(name, 1.0) for name in classes])
        if params.positive is None:
            positive = int(rows[1] <= rows[0]) if len(classes) == 2 else None
        else:
            positive = classes.index(params.positive) if params.positive in classes else None
        return cls(positive, params.threshold, rows.mean() / rows if params.class_weight == "balanced" else weights)

    @property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.weights))

    def apply(self, classes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """The algorithm's own `classes`, with the positive one given by the threshold alone."""
        if self.threshold is None or self.positive is None:
            return classes
        found = probabilities[:, self.positive] >= np.float64(self.threshold)
        withdrawn = np.flatnonzero(~found & (classes == self.positive))
        rivals = probabilities[withdrawn] * self.weights
        rivals[:, self.positive] = -1
        classes = np.where(found, self.positive, classes)
        classes[withdrawn] = rivals.argmax(axis=1)
        return classes


def check_classes(run: Run[Any], class_rows: dict[str, int]) -> None:
    """Hold the classes that `params` names against those of the published model."""
    params: ClassifierParams = run.params
    weighted = params.class_weight if isinstance(params.class_weight, dict) else {}
    for key, name in [("positive", params.positive), *(("class_weight", name) for name in weighted)]:
        if name is not None and name not in class_rows:
            quote = " Quote it: YAML reads yes, no, on and off as true and false." if name in ("true", "false") else ""
            raise HeadframeError(
                f"params.{key}: no training row has the class {name!r}. {suggest(name, class_rows)}{quote}"
            )
    if params.threshold is not None and params.positive is None:
        rarest = min(class_rows, key=class_rows.__getitem__)
        if len(class_rows) != 2 or class_rows[rarest] > CLEARLY_RARER * sum(class_rows.values()):
            raise HeadframeError(
                f"params.threshold: say which class it is for, such as `positive: {rarest!r}`. "
                "Only the clearly rarer of two classes is taken by default."
            )
        run.note(f"The threshold is for the rarer class, {rarest!r}.")

"""The `metrics` table."""

from typing import Literal, NamedTuple

import pyarrow as pa

Part = Literal["train", "test"]


class Metric(NamedTuple):
    metric: str
    value: float
    label: str | None = None
    """The class, round or other thing measured; none for the whole model."""
    predicted: str | None = None
    """In the confusion matrix, the class that rows of `label` were given. For the points of a chart, their class."""


METRICS = pa.schema(
    [
        ("metric", pa.string()),
        ("value", pa.float64()),
        ("part", pa.string()),
        ("fold", pa.int32()),
        ("label", pa.string()),
        ("predicted", pa.string()),
        ("segment", pa.string()),
        ("segment_value", pa.string()),
    ]
)

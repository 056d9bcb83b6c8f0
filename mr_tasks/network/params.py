"""The network's settings in a job file's `params`."""

from typing import Literal

from pydantic import Field

from headframe.core.params import ClassifierParams

MAX_CLASSES = 256
USUAL_EPOCHS = 200

EncodingName = Literal["quantiles", "standard", "range"]


class NetworkParams(ClassifierParams):
    network: Literal["modern", "paper"] = "modern"
    """modern: ReLU and softmax, trained by Adam until it stops improving. paper: sigmoids, plain gradient descent."""
    encoding: EncodingName | None = None
    """Of numbers. quantiles, the default, resists wild values; standard; range is 0 to 1, the paper network's."""
    hidden: int | None = Field(None, ge=1, le=2048)
    """Units in the hidden layer; by default, chosen from the number of rows."""
    epochs: int = Field(USUAL_EPOCHS, ge=1)
    """The most passes over a network's rows."""
    learning_rate: float | None = Field(None, gt=0, le=10)
    """The first step size; by default 0.01, or 0.5 for the paper's network."""
    batch_size: int | None = Field(None, ge=1, le=4096)
    """Rows a step; by default up to 256, or 1 for the paper's network."""
    max_rows: int = Field(10_000_000, ge=100)
    """The most rows that one network learns from. Of a larger table, each draws its own sample."""
    min_gain: float = Field(0.01, ge=0, lt=0.5)
    """On a large table, the share of the loss that more rows and units must save; 0 learns from all rows at once."""

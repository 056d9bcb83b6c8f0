"""The job file's `params` for curve regression."""

from typing import Literal

from pydantic import Field

from headframe.schemas.section import Section

MAX_ITERATIONS = 200

Family = Literal["linear", "polynomial", "power", "exponential", "logarithmic", "reciprocal", "logistic", "auto"]


class CurveParams(Section):
    family: Family | None = None
    """The curve's shape: by default linear, or logistic for a target of 0 and 1. auto compares them all."""
    degree: int = Field(2, ge=1, le=20)
    """The highest power of each predictor in a polynomial."""
    intercept: bool = True
    """Whether the curve has a constant term."""
    clusters: int = Field(3, ge=1, le=1000)
    """How many groups k-means makes of the splits' own fits."""
    refine: bool = True
    """Minimise the error in the response's own units; false keeps the paper's linearised fit."""
    max_iterations: int = Field(50, ge=1, le=MAX_ITERATIONS)
    """The most passes over the data that refining may take."""
    confidence: float = Field(0.95, gt=0, lt=1)
    """The share of outcomes that a prediction's interval should hold."""

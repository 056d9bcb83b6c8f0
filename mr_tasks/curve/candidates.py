"""The curves that a run fits, and the rows that each learns from."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from headframe.core.arrays import numbers
from headframe.core.dataset import Column, Fit
from headframe.core.profiles import Profile, Profiles
from headframe.core.splits import validation_draws
from headframe.mr_tasks.curve.curves import Curve
from headframe.mr_tasks.curve.families import FAMILIES, Link, Shape, Transform, transformed
from headframe.mr_tasks.curve.params import CurveParams
from headframe.mr_tasks.curve.terms import Categorical, Design, Numeric

VALIDATION_FOLDS = 5
HEADROOM = 1.05
"""A growth curve's ceiling is first guessed this far above the greatest response."""


@dataclass(frozen=True)
class Candidate:
    curve: Curve
    target: str
    fit: Fit
    validation: int | None = None
    """The fifth of the fit's training rows that is kept back to compare families on."""

    def batches(self, batch: pa.RecordBatch, spare: int, validating: bool = False) -> Iterator[tuple[np.ndarray, ...]]:
        """The matrix of terms, the response, and the mask of the rows to learn from or to validate on."""
        for rows in self.curve.design.slices(batch):
            mask = self.fit.mask(rows)
            if self.validation is not None:
                fifth = (validation_draws(rows) * VALIDATION_FOLDS).astype(int)
                mask = mask & ((fifth == self.validation) == validating)
            yield self.curve.design.matrix(rows, spare), numbers(rows.column(self.target)), mask


def curves_for(
    params: CurveParams, features: list[Column], target: str, profiles: Profiles, sample: pa.RecordBatch
) -> list[Curve]:
    """The chosen family, or all that `auto` compares, simplest first.

    `sample` only centres the terms, which changes nothing but rounding.
    """
    choices: list[tuple[str, int]]
    if params.family in (None, "auto") and _is_zero_or_one(profiles[target]) and profiles[target].varies:
        choices = [("logistic", 1)]
    elif params.family != "auto":
        choices = [(params.family or "linear", params.degree if params.family == "polynomial" else 1)]
    else:
        degrees = range(2, max(params.degree, 3) + 1)
        choices = [(family, degree) for family in FAMILIES for degree in (degrees if family == "polynomial" else [1])]
    curves = []
    for family, degree in choices:
        transform, shape = FAMILIES[family]
        link = Link(shape) if shape == "identity" else _link(shape, profiles[target])
        design = _design(features, profiles, sample, transform, degree, params.intercept)
        refined = link.shape == "probability" or (params.refine and (shape != "identity" or degree > 1))
        curves.append(Curve(family, degree, design, link, refined))
    return curves


def _is_zero_or_one(y: Profile) -> bool:
    # Between 0 and 1, only values at the very ends reach a variance of mean * (1 - mean).
    return {y.low, y.high} <= {0, 1} and math.isclose(y.std**2, y.mean * (1 - y.mean), rel_tol=1e-9)


def _link(shape: Shape, y: Profile) -> Link:
    if shape == "exponential":
        return Link(shape, -1.0 if y.mean < 0 else 1.0)
    return Link("probability") if _is_zero_or_one(y) else Link(shape, HEADROOM * (y.low if y.mean < 0 else y.high))


def _design(
    features: list[Column],
    profiles: Profiles,
    sample: pa.RecordBatch,
    transform: Transform,
    degree: int,
    intercept: bool,
) -> Design:
    predictors: list[Numeric | Categorical] = []
    has_constant = intercept
    for column in features:
        profile = profiles[column.name]
        if column.kind == "categorical":
            names = sorted(profile.categories, key=lambda name: -profile.categories[name])
            predictors.append(Categorical(column, names[:1] + sorted(names[1:]), profile.missing > 0, has_constant))
            has_constant = True
            continue
        known = numbers(sample.column(column.name).drop_null())
        centre, scale = _centre_and_scale(transformed(known, transform), degree, intercept)
        predictors.append(Numeric(column, transform, degree, centre, scale, profile.mean, profile.low, profile.high))
    return Design(intercept, predictors)


def _centre_and_scale(values: np.ndarray, degree: int, intercept: bool) -> tuple[float, float]:
    """A value of the column and a power of two, so that applying them seldom rounds."""
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        return 0.0, 1.0
    centre = float(values[len(values) // 2]) if intercept else 0.0
    _, exponent = math.frexp(np.abs(values - centre).max())
    # QR is indifferent to scale until squares overflow, so most columns are spared the division.
    return centre, 1.0 if abs(exponent) * degree < 100 else math.ldexp(1, exponent - 1)

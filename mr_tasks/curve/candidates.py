"""The curves that a run fits, and the rows that each learns from."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from headframe.mr_tasks.curve.curves import Curve
from headframe.mr_tasks.curve.families import FAMILIES, Link, Shape, Transform, transformed
from headframe.mr_tasks.curve.params import CurveParams
from headframe.mr_tasks.curve.terms import Categorical, Design, Numeric
from headframe.mr_tasks.dataset import ROW, Column, Fit
from headframe.mr_tasks.tabular.arrays import numbers
from headframe.mr_tasks.tabular.domains import Domain, Domains

VALIDATION_FOLDS = 5
HEADROOM = 1.05
"""A growth curve's ceiling is first guessed this far above the greatest response."""

_GOLDEN = (math.sqrt(5) - 1) / 2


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
                # Multiples of the golden ratio spread evenly, and fall in step with no period in the file.
                fifth = (rows.column(ROW).to_numpy() * _GOLDEN % 1 * VALIDATION_FOLDS).astype(int)
                mask = mask & ((fifth == self.validation) == validating)
            yield self.curve.design.matrix(rows, spare), numbers(rows.column(self.target)), mask


def curves_for(
    params: CurveParams, features: list[Column], target: str, domains: Domains, sample: pa.RecordBatch
) -> list[Curve]:
    """The chosen family, or all that `auto` compares, simplest first.

    `domains` has the categorical columns, those with missing values, and the target unless the link is the identity.
    `sample` only centres the terms, which changes nothing but rounding.
    """
    choices: list[tuple[str, int]]
    if params.family != "auto":
        choices = [(params.family, params.degree if params.family == "polynomial" else 1)]
    elif _is_zero_or_one(domains[target]):
        choices = [("logistic", 1)]
    else:
        degrees = range(2, max(params.degree, 3) + 1)
        choices = [(family, degree) for family in FAMILIES for degree in (degrees if family == "polynomial" else [1])]
    curves = []
    for family, degree in choices:
        transform, shape = FAMILIES[family]
        link = Link(shape) if shape == "identity" else _link(shape, domains[target])
        design = _design(features, domains, sample, transform, degree, params.intercept)
        refined = link.shape == "probability" or (params.refine and (shape != "identity" or degree > 1))
        curves.append(Curve(family, degree, design, link, refined))
    return curves


def _is_zero_or_one(y: Domain) -> bool:
    # Between 0 and 1, only values at the very ends reach a variance of mean * (1 - mean).
    return {y.low, y.high} <= {0, 1} and math.isclose(y.std**2, y.mean * (1 - y.mean), rel_tol=1e-9)


def _link(shape: Shape, y: Domain) -> Link:
    if shape == "exponential":
        return Link(shape, -1.0 if y.mean < 0 else 1.0)
    return Link("probability") if _is_zero_or_one(y) else Link(shape, HEADROOM * (y.low if y.mean < 0 else y.high))


def _design(
    features: list[Column], domains: Domains, sample: pa.RecordBatch, transform: Transform, degree: int, intercept: bool
) -> Design:
    predictors: list[Numeric | Categorical] = []
    has_constant = intercept
    for column in features:
        domain = domains.get(column.name)
        if column.kind == "categorical":
            assert domain is not None
            names = sorted(domain.categories, key=lambda name: -domain.categories[name])
            predictors.append(Categorical(column, names[:1] + sorted(names[1:]), domain.missing > 0, has_constant))
            has_constant = True
            continue
        known = numbers(sample.column(column.name).drop_null())
        fill = domain.mean if domain else float(known.mean()) if len(known) else 0.0
        centre, scale = _centre_and_scale(transformed(known, transform), degree, intercept)
        predictors.append(Numeric(column, transform, degree, centre, scale, fill))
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

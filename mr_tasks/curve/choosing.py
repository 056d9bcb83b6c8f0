"""Which family wins, and why one may have no fit at all."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from headframe.core.dataset import Fit
from headframe.mr_tasks.curve.candidates import Candidate
from headframe.mr_tasks.curve.curves import Curve
from headframe.mr_tasks.curve.jobs import Fitted
from headframe.mr_tasks.curve.least_squares import solve
from headframe.mr_tasks.curve.model import CurveModel
from headframe.mr_tasks.curve.refining import Search
from headframe.mr_tasks.curve.sums import Sums
from headframe.schemas.errors import HeadframeError


@dataclass(frozen=True)
class FamilyFit:
    """One family's curve through all of a fit's training rows."""

    curve: Curve
    target: str
    fitted: Fitted
    search: Search
    validated: np.ndarray
    """The totals of `Validate`, over this family's curves that kept rows back."""

    @property
    def fault(self) -> str | None:
        overflow = f"The {self.curve.title} curve overflows on this data. Choose another family."
        return fault_of(self.curve, self.fitted.linearised, self.target) or (None if self.search.sums else overflow)

    @property
    def validation_rmse(self) -> float | None:
        rows, squared_error, _ = self.validated
        return math.sqrt(squared_error / rows) if rows and math.isfinite(squared_error) else None

    @property
    def score(self) -> float:
        """Lower is better. A further coefficient must gain more than luck would, and errors of mere rounding tie."""
        if self.validation_rmse is None:
            return math.inf
        rows, squared_error, magnitude = self.validated
        return math.log(max(squared_error, 1e-26 * magnitude, 1e-300) / rows) + 4 * self.curve.width / rows

    def model(self, confidence: float, typical: float, mean: float) -> CurveModel:
        curve, parameters, sums = self.curve, self.search.parameters, self.search.sums
        assert sums is not None
        solution = solve(sums.factor)
        freedom = sums.rows - int(solution.kept.sum())
        variance = curve.variance(sums.loss if curve.refined else solution.residual, freedom)
        # A 0/1 outcome's variance is not estimated, so its t distribution is the normal one.
        degrees = np.inf if curve.link.shape == "probability" else freedom
        quantile = float(stdtrit(degrees, (1 + confidence) / 2))
        settings = self.target, variance, confidence, quantile, typical, mean
        p_values = self._p_values(curve.standard_errors(solution.root, variance), degrees)
        return CurveModel(curve, parameters, solution.root, *settings, p_values, findings={})

    def _p_values(self, errors: np.ndarray, degrees: float) -> np.ndarray:
        """Wald's two-sided test that a linearised coefficient is 0. No ceiling is 0, so that has no test."""
        p_values, terms = np.full(len(self.curve.names), np.nan), len(self.curve.design.names)
        # Short of the optimum the test misleads: a column that separates 0s from 1s would get a p-value near 1.
        if self.search.converged:
            with np.errstate(all="ignore"):
                t = self.curve.in_data_units(self.search.parameters) / errors
            p_values[:terms] = 2 * stdtr(degrees, -np.abs(t[:terms]))
        return p_values


def family_fits(
    fit: Fit,
    candidates: list[Candidate],
    fitted: dict[int, Fitted],
    searches: dict[int, Search],
    validated: dict[int, np.ndarray],
) -> list[FamilyFit]:
    own = {index: candidate for index, candidate in enumerate(candidates) if candidate.fit == fit}
    totals = {candidate.curve.title: np.zeros(3) for candidate in own.values()}
    for index, candidate in own.items():
        totals[candidate.curve.title] += validated.get(index, 0)
    return [
        FamilyFit(one.curve, one.target, fitted[index], searches[index], totals[one.curve.title])
        for index, one in own.items()
        if one.validation is None
    ]


def winner(families: list[FamilyFit]) -> FamilyFit:
    """On a tie, the first, which is the simpler."""
    if not (usable := [family for family in families if not family.fault]):
        raise HeadframeError(families[0].fault)
    return min(usable, key=lambda family: family.score)


def fault_of(curve: Curve, sums: Sums, target: str) -> str | None:
    """Why a curve cannot be fitted to the rows behind these linearised sums, if it cannot."""
    if sums.undefined:
        takes, bad = ("the reciprocal", "0") if curve.family == "reciprocal" else ("the logarithm", "0 or less")
        column, count = next(iter(sums.undefined.items()))
        return (
            f"The {curve.title} curve takes {takes} of each predictor, and {column!r} is {bad} in {count:,} of the "
            "training rows. Mend those rows, list the column in `source.ignore`, or choose another family."
        )
    if sums.rows < curve.width:
        if sums.unlinearised:
            return (
                f"The {curve.title} curve starts from the logarithm of {target!r}, which {sums.unlinearised:,} "
                f"training rows do not have. Too few are left for {curve.width} coefficients: choose another family."
            )
        return (
            f"The {curve.title} curve has {curve.width} coefficients here, but the training rows number {sums.rows}. "
            "Add rows, use fewer columns or a lower degree, or set `evaluate: {holdout: 0}`."
        )
    if not sums.is_finite:
        return f"The values are too large for the {curve.title} curve: their squares overflow. Use larger units."
    return None

"""The splits' own models, and their clusters."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from headframe.mr_tasks.curve.curves import Curve
from headframe.mr_tasks.curve.kmeans import k_means
from headframe.mr_tasks.curve.least_squares import free_directions, solve
from headframe.mr_tasks.curve.sums import Sums

Status = Literal["fitted", "partly fitted", "too few rows", "not converged"]

RESOLUTION = 1e-11
"""Two curves are the same if they differ by less than this share of their size."""


@dataclass(frozen=True)
class SplitFit:
    split: int
    rows: int
    status: Status
    parameters: np.ndarray
    errors: np.ndarray
    """Standard errors, in the data's units."""
    left_out: np.ndarray
    """The terms that this split cannot tell from its others, such as a category that it lacks."""
    directions: np.ndarray
    """How the parameters move with each of those."""
    cluster: int | None = None

    @property
    def is_usable(self) -> bool:
        return self.status in ("fitted", "partly fitted")


def fit_split(curve: Curve, split: int, sums: Sums, converged: bool = True) -> SplitFit:
    """The paper's map algorithm, given the factor of a split's linearised rows."""
    if not sums.is_finite:
        sums, converged = replace(sums, factor=np.zeros_like(sums.factor)), False
    solution = solve(sums.factor)
    variance = curve.variance(solution.residual, sums.rows - int(solution.kept.sum()))
    return SplitFit(
        split,
        sums.rows,
        "fitted" if converged else "not converged",
        solution.coefficients,
        curve.standard_errors(solution.root, variance),
        ~solution.kept,
        free_directions(sums.factor, solution),
    )


def cluster(fits: list[SplitFit], pooled: Sums, k: int, seed: int) -> list[SplitFit]:
    """The paper's reduce algorithm. `pooled` is the sum of the factors behind the fits.

    Each coefficient of the centred terms is measured in its own standard errors, so neither the unit nor the origin
    of a predictor decides the clusters, and a coefficient that differs only by chance counts for little.
    """
    whole = solve(pooled.factor)
    fits = [_completed(fit, whole.coefficients, whole.kept) for fit in fits]
    usable = [fit for fit in fits if fit.is_usable]
    if not usable:
        return fits
    points = np.array([fit.parameters[whole.kept] for fit in usable]) / np.linalg.norm(whole.root[whole.kept], axis=1)
    labels = k_means(points, k, RESOLUTION * whole.explained**0.5, seed)
    by_split = {fit.split: int(label) for fit, label in zip(usable, labels, strict=True)}
    return [replace(fit, cluster=by_split.get(fit.split)) for fit in fits]


def _completed(fit: SplitFit, pooled: np.ndarray, kept: np.ndarray) -> SplitFit:
    """A term that the split cannot fit takes the coefficient of all rows."""
    if fit.rows < max(kept.sum(), 1):
        return replace(fit, status="too few rows")
    if fit.is_usable and (fit.left_out & kept).any():
        return replace(fit, status="partly fitted", parameters=fit.parameters + fit.directions @ pooled[fit.left_out])
    return fit

"""One pass over rows: what it adds up for a curve."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from headframe.mr_tasks.curve.curves import Curve
from headframe.mr_tasks.curve.families import log_losses
from headframe.mr_tasks.curve.least_squares import triangle
from headframe.mr_tasks.curve.qr import update_factor

MAX_LOGIT = 500
"""Beyond this, a probability's weight underflows."""


@dataclass
class Sums:
    factor: np.ndarray
    rows: int = 0
    loss: float = 0.0
    """The sum of squared errors; for a probability, the deviance."""
    magnitude: float = 0.0
    """The sum of squared responses, which tells whether a loss is only rounding error."""
    unlinearised: int = 0
    """Rows left out because the response has no linearised value."""
    undefined: dict[str, int] = field(default_factory=dict)
    """By column, the rows whose value the transform cannot take."""

    @classmethod
    def empty(cls, width: int) -> "Sums":
        return cls(np.zeros((width + 1, width + 1)))

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.loss) and np.isfinite(self.factor).all())

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            triangle(self.factor, other.factor),
            self.rows + other.rows,
            self.loss + other.loss,
            self.magnitude + other.magnitude,
            self.unlinearised + other.unlinearised,
            dict(Counter(self.undefined) + Counter(other.undefined)),
        )


def add_linearised(sums: Sums, curve: Curve, matrix: np.ndarray, y: np.ndarray, mask: np.ndarray) -> None:
    """Add the rows under `mask` to the factor of [terms | linearised y]. The matrix has one spare line."""
    for column, undefined in curve.design.undefined(matrix).items():
        if count := int(np.count_nonzero(undefined & mask)):
            sums.undefined[column] = sums.undefined.get(column, 0) + count
            mask = mask & ~undefined
    matrix[-1] = curve.link.linearise(y)
    if curve.link.shape != "identity":
        usable = np.isfinite(matrix[-1])
        sums.unlinearised += int(np.count_nonzero(mask & ~usable))
        mask = mask & usable
    sums.rows += int(np.count_nonzero(mask))
    update_factor(sums.factor, matrix, mask)


@np.errstate(all="ignore")
def add_tangent(
    sums: Sums, curve: Curve, parameters: np.ndarray, matrix: np.ndarray, y: np.ndarray, mask: np.ndarray
) -> None:
    """Add to the factor of [derivatives | errors] at `parameters`, whose solution is the Gauss-Newton step.

    For a probability p, rows are weighted by 1 / sqrt(p (1 - p)): the step is then that of iterated reweighting.
    """
    # A polynomial is refined only to win back digits lost to cancellation, which takes errors in higher precision.
    eta = curve.line(parameters.astype(np.longdouble) if curve.degree > 1 else parameters, matrix)
    if curve.link.shape == "probability":
        sums.loss += 2 * float(log_losses(eta, y)[mask].sum())
        sign = 2 * y - 1
        odds_against = np.exp(-0.5 * sign * eta.clip(-MAX_LOGIT, MAX_LOGIT))  # The square root of them.
        matrix[:-1] /= odds_against + 1 / odds_against
        matrix[-1] = sign * odds_against
    else:
        matrix[-1] = y - curve.link_at(parameters).response(eta)
        curve.differentiate(parameters, eta, matrix)
        sums.loss += float(np.square(matrix[-1][mask]).sum())
    sums.magnitude += float(np.square(y[mask]).sum())
    sums.rows += int(np.count_nonzero(mask))
    update_factor(sums.factor, matrix, mask)

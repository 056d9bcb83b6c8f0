"""A curve with its coefficients left open: its values, its derivatives, and what its coefficients are called."""

from dataclasses import dataclass, replace

import numpy as np

from headframe.mr_tasks.curve.families import Link
from headframe.mr_tasks.curve.terms import CEILING, Design


@dataclass(frozen=True)
class Curve:
    """Its parameters are a coefficient per term and, for a refined growth curve, ln(ceiling / link.height)."""

    family: str
    degree: int
    design: Design
    link: Link
    refined: bool
    """Whether it is fitted by iteration, rather than by linearising alone."""

    @property
    def title(self) -> str:
        return f"polynomial of degree {self.degree}" if self.family == "polynomial" else self.family

    @property
    def fits_ceiling(self) -> bool:
        return self.refined and self.link.shape == "growth"

    @property
    def width(self) -> int:
        """The number of parameters."""
        return len(self.design.names) + self.fits_ceiling

    @property
    def names(self) -> list[str]:
        return self.design.names + [CEILING] * (self.link.shape == "growth")

    def line(self, parameters: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        """eta for each row of a matrix of terms."""
        terms = self.width - self.fits_ceiling
        with np.errstate(all="ignore"):
            return parameters[:terms] @ matrix[:terms]

    def link_at(self, parameters: np.ndarray) -> Link:
        with np.errstate(over="ignore"):
            return (
                replace(self.link, height=self.link.height * np.exp(parameters[-1])) if self.fits_ceiling else self.link
            )

    def differentiate(self, parameters: np.ndarray, eta: np.ndarray, matrix: np.ndarray) -> None:
        """Turn the first `width` lines of a matrix of terms into dy / d parameter."""
        link, terms = self.link_at(parameters), self.width - self.fits_ceiling
        if link.shape != "identity":
            matrix[:terms] *= link.slope(eta)
        if self.fits_ceiling:
            matrix[terms] = link.response(eta)

    def moved(self, parameters: np.ndarray, step: np.ndarray) -> np.ndarray:
        """The parameters after a step.

        A growth curve is 1 / (1 / ceiling + exp(-a - ln ceiling - b x)). Stepping straight in those terms, rather than
        in ours, takes far fewer passes when the data stops short of its ceiling.
        """
        if not (self.fits_ceiling and self.design.intercept):
            return parameters + step
        step = step / max(1, step[-1] / 0.9)  # The ceiling rises tenfold at most, so never through infinity.
        bend = -np.log1p(-step[-1]) - step[-1]
        step[0], step[-1] = step[0] - bend, step[-1] + bend
        return parameters + step

    def variance(self, loss: float, freedom: int) -> float:
        """Of a row about the curve; NaN if no degree of freedom is left to tell."""
        return 1.0 if self.link.shape == "probability" else loss / freedom if freedom > 0 else np.nan

    def in_data_units(self, parameters: np.ndarray) -> np.ndarray:
        """The coefficients of the linearised equation, for the predictors as the data has them."""
        return self.design.to_data_units(self.width) @ parameters

    def standard_errors(self, root: np.ndarray, variance: float) -> np.ndarray:
        """Of `in_data_units`; NaN for a term that was left out."""
        errors = np.hypot.reduce(self.design.to_data_units(self.width) @ root, axis=1, initial=0) * np.sqrt(variance)
        return np.where(root.any(axis=1), errors, np.nan)

    def stated(self, linearised: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Estimates and errors as the family's formula has them, by `names`: a, say, rather than ln a."""
        estimates, errors = linearised.copy(), errors.copy()
        if self.link.shape == "growth" and not self.fits_ceiling:
            return np.append(estimates, self.link.height), np.append(errors, np.nan)
        if self.fits_ceiling or (self.link.shape == "exponential" and self.design.intercept):
            logged = -1 if self.fits_ceiling else 0
            with np.errstate(all="ignore"):
                estimates[logged] = self.link.height * np.exp(estimates[logged])
                errors[logged] *= abs(estimates[logged])
        return estimates, errors

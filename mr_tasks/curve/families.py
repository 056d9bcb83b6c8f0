"""The paper's curves, and its table of linearisations.

Every family is y = link(b0 + b1 t(x1) + b2 t(x2) + ...): a transform t of the predictors, and a link to the response.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

Transform = Literal["none", "log", "reciprocal"]
Shape = Literal["identity", "exponential", "growth", "probability"]


class Family(NamedTuple):
    transform: Transform
    shape: Shape


FAMILIES = {
    "linear": Family("none", "identity"),  # y = a + b x
    "logarithmic": Family("log", "identity"),  # y = a + b ln x
    "reciprocal": Family("reciprocal", "identity"),  # y = a + b / x
    "exponential": Family("none", "exponential"),  # y = a exp(b x)
    "power": Family("log", "exponential"),  # y = a x^b
    "polynomial": Family("none", "identity"),  # y = a + b x + c x^2 + ...
    "logistic": Family("none", "growth"),  # y = ceiling / (1 + exp(-a - b x)); a probability if y is 0 or 1
}


def transformed(values: np.ndarray, transform: Transform) -> np.ndarray:
    """Not finite where the transform cannot take the value."""
    if transform == "none":
        return values
    with np.errstate(all="ignore"):
        return np.log(values) if transform == "log" else 1 / values


def sigmoid(eta: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-eta))


@dataclass(frozen=True)
class Link:
    """Between the response y and the straight line eta."""

    shape: Shape
    height: float = 1.0
    """What the shape is multiplied by: an exponential's sign, or a growth curve's ceiling."""

    def linearise(self, y: np.ndarray) -> np.ndarray:
        """Not finite where there is no eta for y."""
        with np.errstate(all="ignore"):
            match self.shape:
                case "identity":
                    return y
                case "exponential":
                    return np.log(y / self.height)
                case "growth":
                    return np.log(y / (self.height - y))
                case "probability":
                    # 0 and 1 have no logit. This is its tangent at one half, where reweighting starts.
                    return 4 * y - 2

    def response(self, eta: np.ndarray) -> np.ndarray:
        if self.shape == "identity":
            return eta
        with np.errstate(over="ignore"):
            return self.height * (np.exp(eta) if self.shape == "exponential" else sigmoid(eta))

    def slope(self, eta: np.ndarray) -> np.ndarray:
        """dy / d eta, of a curved link."""
        return self.response(eta) if self.shape == "exponential" else self.response(eta) * sigmoid(-eta)


def log_losses(eta: np.ndarray, y: np.ndarray) -> np.ndarray:
    """-ln of the probability given to each 0 or 1."""
    return np.logaddexp(0, (1 - 2 * y) * eta)

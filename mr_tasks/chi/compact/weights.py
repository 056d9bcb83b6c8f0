"""Fitting all the rules' weights together: logistic regression on their matches, with a ridge.

Matches are (1 + rules, rows) and weights (outputs, 1 + rules); the first rule matches every row, and is the bias.
Two classes share one output, the log odds of the second. More have an output each.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

BIAS_RIDGE = 1e-3
"""Of the rules' ridge. It only keeps the bias finite for a class that the rows lack."""
MEMORY = 8
MAX_MOVE = 5.0
"""Of a weight in one step."""


def by_output(scores: np.ndarray) -> np.ndarray:
    """From a row for each class."""
    return scores[1:] - scores[0] if len(scores) == 2 else scores


def by_class(scores: np.ndarray, classes: int) -> np.ndarray:
    """From a row for each output."""
    return np.vstack([np.zeros_like(scores), scores]) if classes == 2 else scores


def ridges(ridge: float, size: int) -> np.ndarray:
    return ridge * np.append(BIAS_RIDGE, np.ones(size - 1))


def log_loss(scores: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's loss, and as (outputs, rows) its gradient and the probabilities. Overwrites the float32 `scores`."""
    if len(scores) == 1:
        truth, odds = classes.astype(np.float32), np.exp(scores.clip(-30, 30, out=scores))
        shares = odds / (1 + odds)
        return np.log1p(odds[0]) - truth * scores[0], shares - truth, shares
    scores -= scores.max(axis=0)
    true = classes, np.arange(len(classes))
    own, shares = scores[true], np.exp(scores.clip(min=-30, out=scores), out=scores)
    totals = shares.sum(axis=0)
    shares /= totals
    gradient = shares.copy()
    gradient[true] -= 1
    return np.log(totals) - own, gradient, shares


def gram(matches: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """The sum over rows of h m m', given each row's h."""
    scaled = matches * np.sqrt(curvature)
    return (scaled @ scaled.T).astype(float)


def inverse_hessians(matches: np.ndarray, curvature: np.ndarray, pooled: np.ndarray, ridge: float) -> np.ndarray:
    """float32 (outputs, 1 + rules, 1 + rules), each output on its own. `pooled` is the `gram` of all outputs.

    With many classes, few rows bear on any one. So those are summed exactly, and the pooled rows stand for the rest.
    """
    penalty, total = np.diag(ridges(ridge, len(matches)) + 1e-5 * pooled.diagonal() / len(curvature)), curvature.sum()
    inverses = np.empty((len(curvature), *pooled.shape), np.float32)
    by_row = np.ascontiguousarray(matches.T) if len(curvature) > 1 else matches
    for own, inverse in zip(curvature, inverses, strict=True):
        hessian = pooled
        if len(curvature) > 1:
            heavy = own > own.mean()
            hessian = gram(by_row[heavy].T, own[heavy]) + pooled * (own[~heavy].sum() / total)
        inverse[:] = np.linalg.inv(hessian + penalty)
    return inverses


@dataclass(frozen=True)
class Descent:
    """Limited-memory BFGS, a step at a time, so that a job can find each gradient. Its first step is Newton's."""

    trial: np.ndarray
    """The weights at which the loss is wanted next."""
    ridge: float
    best: np.ndarray | None = None
    loss: float = np.inf
    expected: float = np.inf
    """The fall in loss from `best` to `trial`."""
    gradient: np.ndarray | None = None
    history: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    """The last steps, and the changes in the gradient that they made."""

    def after(self, loss: float, gradient: np.ndarray, inverses: np.ndarray) -> Self:
        """Given the rows' loss and gradient at `trial`, both without the ridge."""
        penalty = self.trial * ridges(self.ridge, self.trial.shape[1])
        loss, gradient, history = loss + np.vdot(penalty, self.trial) / 2, gradient + penalty, self.history
        if self.best is not None:
            if not loss < self.loss:
                return replace(self, trial=self.best + (self.trial - self.best) / 3, expected=self.expected / 2)
            if np.vdot(step := self.trial - self.best, change := gradient - self.gradient) > 0:
                history = [*history, (step, change)][-MEMORY:]
        direction = _direction(gradient, history, inverses)
        expected = float(np.vdot(gradient, direction)) / 2
        trial = self.trial - direction * min(1, MAX_MOVE / max(float(abs(direction).max()), 1e-300))
        return type(self)(trial, self.ridge, self.trial, float(loss), expected, gradient, history)


def _direction(gradient: np.ndarray, history: list[tuple[np.ndarray, np.ndarray]], inverses: np.ndarray) -> np.ndarray:
    """The two-loop recursion."""
    if not history:
        return (inverses @ gradient.astype(np.float32)[..., None])[..., 0].astype(float)
    *earlier, (step, change) = history
    curvature = np.vdot(step, change)
    along = np.vdot(step, gradient) / curvature
    direction = _direction(gradient - along * change, earlier, inverses)
    return direction + (along - np.vdot(change, direction) / curvature) * step

"""Least squares from QR factors: triangles (p + 1, p + 1) of p terms and then the response."""

from dataclasses import dataclass

import numpy as np

COLLINEAR = 1e-10
"""A term is left out when no more than this share of its length lies outside the terms before it."""


@dataclass(frozen=True)
class Solution:
    coefficients: np.ndarray
    """Zero for a term that is left out."""
    kept: np.ndarray
    root: np.ndarray
    """R^-1, with zeros for terms left out. The coefficients' covariance is variance * root @ root.T."""
    explained: float
    residual: float
    """The response's sum of squares is `explained + residual`."""


def triangle(*blocks: np.ndarray) -> np.ndarray:
    """The factor of stacked rows. Stacking factors gives the factor of all the rows behind them."""
    width = blocks[0].shape[1]
    factor = np.linalg.qr(np.vstack(blocks), mode="r")
    return np.pad(factor, ((0, width - len(factor)), (0, 0)))


def solve(factor: np.ndarray) -> Solution:
    terms = len(factor) - 1
    lengths = np.linalg.norm(factor[:, :terms], axis=0)
    kept = lengths > 0
    while True:
        reduced = factor if kept.all() else triangle(factor[:, np.append(kept, True)])
        redundant = np.abs(reduced.diagonal()[:-1]) <= COLLINEAR * lengths[kept]
        if not redundant.any():
            break
        # Only the first is sure: leaving it out changes the diagonal after it.
        kept[np.flatnonzero(kept)[redundant.argmax()]] = False
    r, projected = reduced[:-1, :-1], reduced[:-1, -1]
    coefficients, root = np.zeros(terms), np.zeros((terms, terms))
    coefficients[kept] = np.linalg.solve(r, projected)
    root[np.ix_(kept, kept)] = np.linalg.inv(r)
    return Solution(coefficients, kept, root, float(projected @ projected), float(reduced[-1, -1] ** 2))


def free_directions(factor: np.ndarray, solution: Solution) -> np.ndarray:
    """(p, terms left out): for each, the change of coefficients that raises it by 1 and alters no fitted value."""
    r, left_out = factor[:, :-1], ~solution.kept
    return np.eye(len(left_out))[:, left_out] - solution.root @ ((r @ solution.root).T @ r[:, left_out])


def damped_step(factor: np.ndarray, kept: np.ndarray, damping: float) -> np.ndarray:
    """Marquardt's step: least squares with each coefficient held back in proportion to its term's length."""
    reduced = factor[:, np.append(kept, True)]
    penalty = np.diag(np.sqrt(damping) * np.linalg.norm(reduced, axis=0))[:-1]
    step = np.zeros(len(kept))
    step[kept] = solve(triangle(reduced, penalty)).coefficients
    return step

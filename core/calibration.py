"""From a classifier's class strengths to probabilities: temperature scaling, with an offset for each class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from headframe.core.ranking import LEAST_PROBABILITY
from headframe.infra.kernel import kernel

MAX_CELLS = 1 << 19
"""Rows x classes that a fit uses."""
MIN_ROWS = 2_000
MIN_SCALE = 0.05
"""Positive, so that calibrating never reverses a ranking."""
FLOOR = 1e-9


@dataclass(frozen=True)
class Calibration:
    """probabilities = softmax(scale * ln(strengths) + offsets)"""

    scale: float
    offsets: np.ndarray

    @classmethod
    def identity(cls, classes: int) -> Self:
        return cls(1.0, np.zeros(classes))

    @classmethod
    def fit(
        cls, strengths: np.ndarray, truth: np.ndarray, class_rows: np.ndarray, weights: np.ndarray, spread: float = 0.7
    ) -> Self:
        """By Newton's method, from the strengths (classes, rows) of rows that did not fit the model.

        `weights` are the class weights that the strengths were learnt under. A normal prior keeps a fit on few rows
        near the strengths themselves: `spread` is its standard deviation for the scale, and half that for offsets.
        """
        every = max(len(truth) // rows_wanted(len(strengths)), 1)
        truth, prior = truth[::every], np.log(class_rows / class_rows.sum())
        learnt_prior = np.log(class_rows * weights / (class_rows @ weights))
        evidence = np.log(strengths[:, ::every].T.astype(float) + FLOOR) - learnt_prior
        true = np.arange(len(truth)), truth
        centre = np.append(1.0, prior)
        precision = np.append(spread, np.full(len(prior), spread / 2)) ** -2.0

        def loss_at(point: np.ndarray) -> tuple[float, np.ndarray]:
            logits = point[0] * evidence + point[1:]
            logits -= logits.max(axis=1, keepdims=True)
            logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
            return precision @ (point - centre) ** 2 / 2 - logits[true].sum(), np.exp(logits)

        point, (loss, shares) = centre, loss_at(centre)
        for _ in range(50):
            centred = evidence - (shares * evidence).sum(axis=1, keepdims=True)
            gradient = np.append(-centred[true].sum(), shares.sum(axis=0) - np.bincount(truth, minlength=len(prior)))
            gradient += precision * (point - centre)
            hessian = np.diag(precision + np.append((shares * centred**2).sum(), shares.sum(axis=0)))
            hessian[1:, 1:] -= shares.T @ shares
            hessian[0, 1:] = hessian[1:, 0] = (shares * centred).sum(axis=0)
            if point[0] == MIN_SCALE and gradient[0] > 0:
                hessian[0, 0] = 1e30
            step = np.linalg.solve(hessian, gradient)
            if gradient @ step < 1e-3:
                break
            for length in 0.5 ** np.arange(30):
                moved = point - length * step
                moved[0] = max(moved[0], MIN_SCALE)
                if (found := loss_at(moved))[0] < loss:
                    point, (loss, shares) = moved, found
                    break
        # Rounded, so that the result does not depend on the number of BLAS threads.
        return cls(round(float(point[0]), 6), (point[1:] - point[0] * learnt_prior).round(6))

    def probabilities(self, strengths: np.ndarray) -> np.ndarray:
        """float32 (rows, classes), from strengths (classes, rows)."""
        logits = np.add(strengths, np.float32(FLOOR), dtype=np.float32, order="C")
        np.log(logits, out=logits)
        logits *= np.float32(self.scale)
        logits += self.offsets.astype(np.float32)[:, None]
        return softmax(logits)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities as float32 (rows, classes), from float32 scores (classes, rows)."""
    odds = scores - scores.max(axis=0)
    return _normalised(np.exp(odds, out=odds))


def rows_wanted(classes: int) -> int:
    return max(MAX_CELLS // max(classes, 16), MIN_ROWS)


@kernel()
def _normalised(odds: np.ndarray) -> np.ndarray:
    """Transposed, and as positive multiples of `LEAST_PROBABILITY`, so that each row sums to exactly 1."""
    shares = np.empty(odds.shape[::-1], np.float32)
    for row in range(len(shares)):
        total, top, left = 0.0, 0, 1.0
        for label in range(len(odds)):
            total += odds[label, row]
            top = label if odds[label, row] > odds[top, row] else top
        units = 1 / (total * LEAST_PROBABILITY)
        for label in range(len(odds)):
            shares[row, label] = max(np.rint(odds[label, row] * units), 1.0) * LEAST_PROBABILITY
            left -= shares[row, label]
        shares[row, top] += left
    return shares

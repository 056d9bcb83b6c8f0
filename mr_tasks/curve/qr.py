"""Folding rows into a QR factor.

The triangle R of [terms | response] holds all that least squares needs from those rows, in space that does not
grow with them. Unlike the normal equations, it does not square the problem's condition number.
"""

import math

import numpy as np

from headframe.infra.kernel import kernel

BLOCK = 256


@kernel(fastmath={"reassoc", "contract"})
def update_factor(factor: np.ndarray, columns: np.ndarray, mask: np.ndarray) -> None:
    """Update `factor` (p, p) in place with the rows of `columns` (p, n) that are under `mask`.

    Rows come a block at a time, small enough to stay in the first-level cache, while one Householder reflection
    per column folds the block into the triangle. Memory is read once, and every inner loop is vectorised.
    """
    width, rows = columns.shape
    block = np.empty((width, BLOCK))
    for start in range(0, rows, BLOCK):
        wanted = mask[start : start + BLOCK]
        size = len(wanted)
        for j in range(width):
            source, target = columns[j, start : start + size], block[j]
            for i in range(size):
                target[i] = source[i] if wanted[i] else 0.0
        for j in range(width):
            pivot = block[j]
            below = 0.0
            for i in range(size):
                below += pivot[i] * pivot[i]
            if below < 1e-290:
                continue
            diagonal = -math.copysign(math.sqrt(factor[j, j] ** 2 + below), factor[j, j])
            head = factor[j, j] - diagonal
            strength = -1.0 / (diagonal * head)
            factor[j, j] = diagonal
            for k in range(j + 1, width):
                other = block[k]
                overlap = 0.0
                for i in range(size):
                    overlap += pivot[i] * other[i]
                amount = (overlap + head * factor[j, k]) * strength
                factor[j, k] -= amount * head
                for i in range(size):
                    other[i] -= amount * pivot[i]

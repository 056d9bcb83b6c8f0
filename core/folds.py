"""The folds in which an algorithm cross-validates its own training rows."""

import numpy as np


def folds_of(draws: np.ndarray, count: int) -> list[np.ndarray]:
    """Masks of up to `count` folds of about equal size, from `validation_draws`. Equal draws share a fold.

    There are none if all the draws are equal, since no row would be left to learn from.
    """
    _, groups, sizes = np.unique(draws, return_inverse=True, return_counts=True)
    fold = ((sizes.cumsum() - sizes / 2) * count // max(len(draws), 1))[groups]
    return [fold == each for each in np.unique(fold)] if len(sizes) > 1 else []

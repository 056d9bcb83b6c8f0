"""The balanced bootstrap (the paper's section 3.3.1)."""

import numpy as np


def balanced_bootstrap(rows: int, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Row numbers (samples, rows), in which every row appears exactly `samples` times in all.

    The string of rows is repeated once for each sample, shuffled, and cut into equal lengths.
    """
    return rng.permutation(np.tile(np.arange(rows), samples)).reshape(samples, rows)

"""The piecewise-linear encoding of a number (Gorishniy and others, arXiv:2203.05556), from a sorted sample of it."""

import numpy as np

from headframe.mr_tasks.network.inputs import sum_ramps

RAMPS = 12
FEWEST_ROWS = 500
"""With fewer, ramps fit more noise than shape."""
TRIMMED_ROWS, TRIMMED_SHARE = 3, 0.01
"""So many values at each end, or this share if that is more, have no say in which are outliers."""
FENCE = 2
"""An outlier lies further beyond the trimmed range than this many times its width."""


def without_outliers(values: np.ndarray) -> np.ndarray:
    """The values, with outliers moved in to the nearest that is not one."""
    median = values[len(values) // 2]
    # Trimming all the values would leave nothing of a column that is nearly always zero.
    others = values[values != median]
    trimmed = min(max(TRIMMED_ROWS, int(TRIMMED_SHARE * len(others))), (len(others) - 1) // 2)
    low, high = float(min(others[trimmed], median)), float(max(others[-1 - trimmed], median))
    inside = values[(values >= low - FENCE * (high - low)) & (values <= high + FENCE * (high - low))]
    return values.clip(inside[0], inside[-1])


def knots(values: np.ndarray, rows: int) -> np.ndarray:
    """Quantiles, for a column of so many training rows. There are none if the scaled number says all they could."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 2 or rows < FEWEST_ROWS:
        return np.empty(0)
    if len(distinct) <= RAMPS + 1:
        return distinct
    # No value counts for more than one ramp's rows, or a column that is mostly zero would have few knots elsewhere.
    commonest = np.sort(counts)[::-1][:RAMPS]
    limit = ((len(values) - commonest.cumsum() + commonest) / (RAMPS - np.arange(RAMPS))).min()
    below = np.minimum(counts, limit).cumsum()
    return np.unique(distinct[below.searchsorted(np.linspace(0.005, 0.995, RAMPS + 1) * below[-1])])


def ramp_means(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    if not len(knots):
        return np.empty(0)
    sum_ramps(values, knots, positions := np.empty(len(values), np.float32))
    return (positions - np.arange(len(knots) - 1)[:, None]).clip(0, 1).mean(axis=1)

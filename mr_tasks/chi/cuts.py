"""Where to divide a column so that its classes part."""

import numpy as np


def quantiles(ascending: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return ascending[np.round(shares * (len(ascending) - 1)).astype(np.int64)]


def class_histogram(bins: np.ndarray, classes: np.ndarray, size: int) -> np.ndarray:
    width = int(classes.max()) + 1
    return np.bincount(bins.astype(np.int64) * width + classes, minlength=size * width).reshape(size, width)


def best_cuts(histogram: np.ndarray, most: int) -> list[int]:
    """Bins after which to cut, each the one that then lowers the classes' entropy most."""
    below = np.vstack([np.zeros(histogram.shape[1]), histogram.cumsum(axis=0)])
    cuts: list[int] = []
    bounds = np.array([0, len(histogram)])
    places = np.arange(1, len(histogram))
    while len(cuts) < most and len(places):
        segment = np.searchsorted(bounds, places)
        start, end = below[bounds[segment - 1]], below[bounds[segment]]
        gains = _entropy(end - start) - _entropy(below[places] - start) - _entropy(end - below[places])
        # The best of n places gains up to about ln(n) by chance. Such a cut would flatter the trials on these rows.
        if gains.max() < np.log(len(histogram)):
            break
        place = int(places[np.round(gains, 6).argmax()])
        cuts.append(place - 1)
        bounds = np.union1d(bounds, [place])
    return cuts


def _entropy(counts: np.ndarray) -> np.ndarray:
    """In nats, summed over the rows counted."""
    total = counts.sum(axis=1)
    return total * np.log(np.maximum(total, 1)) - (counts * np.log(np.maximum(counts, 1))).sum(axis=1)

"""The paper's reduce algorithm: k-means of the splits' models."""

import numpy as np

RESTARTS = 40
MAX_ROUNDS = 300


def k_means(points: np.ndarray, k: int, resolution: float, seed: int) -> np.ndarray:
    """Each point's cluster, numbered in order of first appearance, from the restart with the least square error.

    Points within `resolution` of each other count as one, so there may be fewer than k clusters.
    """
    random = np.random.default_rng(seed)
    points = points - points.mean(axis=0)
    attempts = (_lloyd(points, _first_centres(points, k, resolution, random)) for _ in range(RESTARTS))
    _, labels = min(attempts, key=lambda attempt: attempt[0])
    _, firsts, labels = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[labels]


def _first_centres(points: np.ndarray, k: int, resolution: float, random: np.random.Generator) -> np.ndarray:
    """k-means++: draw each first centre in proportion to its squared distance from those before."""
    centres = [points[random.integers(len(points))]]
    gaps = np.full(len(points), np.inf)
    while len(centres) < k:
        gaps = np.minimum(gaps, np.square(points - centres[-1]).sum(axis=1))
        gaps[gaps <= resolution**2] = 0
        if not gaps.any():
            break
        centres.append(points[random.choice(len(points), p=gaps / gaps.sum())])
    return np.array(centres)


def _lloyd(points: np.ndarray, centres: np.ndarray) -> tuple[float, np.ndarray]:
    """Lloyd's iteration: the square error, and each point's cluster."""
    labels = np.full(len(points), -1)
    for _ in range(MAX_ROUNDS):
        distances = np.array([np.square(points - centre).sum(axis=1) for centre in centres])
        if np.array_equal(labels, labels := distances.argmin(axis=0)):
            break
        centres = np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])
    return float(distances.min(axis=0).sum()), labels

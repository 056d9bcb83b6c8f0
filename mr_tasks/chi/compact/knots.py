"""The round numbers at which a numeric column's labels may bend, and the labels between them."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from headframe.mr_tasks.chi.cuts import best_cuts, class_histogram, quantiles

SHARES = np.array([0.4, 1.2, 2.5, 5, 10, 15, 22, 30, 40, 50, 60, 70, 78, 85, 90, 95, 97.5, 98.8, 99.6]) / 100
CUTS = 4
"""Places where the classes change sharply. Each gets a knot on either side."""
FINE_STEPS = 250
WIDTHS = (1, 2, 4, 7, 12)
"""Of a slope, in steps from knot to knot."""
OPEN = -1
"""In place of the knots of a trapezoid's open side."""

_SCALE = np.array([0.04, 0.15, 0.4, 0.6, 0.85, 0.96])
_FALLING = ["extremely low", "very low", "low", "on the low side", "not high", "not very high", "not extremely high"]
_RISING = ["not extremely low", "not very low", "not low", "on the high side", "high", "very high", "extremely high"]
_BANDS = ["near the bottom", "near the bottom", "fairly low", "medium", "fairly high", "near the top", "near the top"]


def knots_of(values: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As found and as rounded, both ascending, from a sample's values that are not missing."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= len(SHARES):
        return distinct, _rounded(distinct, distinct) if len(distinct) > 1 else distinct
    # A column that is mostly one value would otherwise have few quantiles.
    spread = np.repeat(distinct, np.minimum(counts, math.ceil(len(values) / 10)))
    # Every knot is one of these, so that no two are so close as to need many digits.
    fine = quantiles(spread, np.linspace(0, 1, FINE_STEPS + 1))
    tops = np.unique(fine)
    cuts = np.array(best_cuts(class_histogram(tops.searchsorted(values), classes, len(tops)), CUTS), int)
    ends = distinct[[0, -1]][counts[[0, -1]] > len(values) / 100]
    knots = np.unique([*quantiles(fine, SHARES), *tops[cuts], *tops[cuts + 1], *ends])
    return knots, _rounded(knots, distinct[counts > len(values) / FINE_STEPS])


def _rounded(knots: np.ndarray, common: np.ndarray) -> np.ndarray:
    """Each moves by at most a quarter of the way to the nearer knot; one that many rows hold, much less."""
    gaps = np.diff(knots / 2)
    room = np.minimum(np.append(gaps[:1], gaps), np.append(gaps, gaps[-1:])) / np.where(np.isin(knots, common), 20, 2)
    return np.array([_round_within(knot - gap, knot, knot + gap) for knot, gap in zip(knots, room, strict=True)])


def _round_within(low: float, value: float, high: float) -> float:
    """The number of fewest digits near `value`, from `low` up to but without `high`."""
    if low <= 0 < high:
        return 0.0
    shorter = (float(f"{value:.{digits}g}") for digits in range(1, 16))
    return next((number for number in shorter if low <= number < high), float(value))


@cache
def shapes(knots: int) -> np.ndarray:
    """(trapezoids, 4): the knot at each corner. They fall, rise, or rise and then fall."""

    def slopes(width: int) -> list[tuple[int, int]]:
        starts = {*range(0, knots - width, -(-width // 3)), knots - 1 - width}
        return [(start, start + width) for start in sorted(starts) if start >= 0]

    def bands() -> Iterator[tuple[int, ...]]:
        for width, core in [(1, 0), (1, 2), (2, 1), (2, 5), (4, 1), (4, 5), (7, 1)]:
            for start in range(0, knots - 2 * width - core, min(width, 2)):
                yield start, start + width, start + width + core, start + 2 * width + core

    ramps = [slope for width in sorted({*WIDTHS, max(knots - 1, 1)}) for slope in slopes(width)]
    found = [*((OPEN, OPEN, *ramp) for ramp in ramps), *((*ramp, OPEN, OPEN) for ramp in ramps), *bands()]
    return np.array(found, int).reshape(-1, 4)


def words(shape: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """A word for each of `shapes`, by where it lies among the rows. `ranks` are the knots', from 0 to 1."""
    falls, rises = shape[:, 0] == OPEN, shape[:, 3] == OPEN
    # A long slope is named more for its top than for its foot.
    pull = np.where(shape == OPEN, 0, [1, 3, 3, 1])
    middle = (pull * ranks[shape]).sum(axis=1) / pull.sum(axis=1)
    return np.array([_FALLING, _RISING, _BANDS])[np.select([falls, rises], [0, 1], 2), _SCALE.searchsorted(middle)]

"""Writing one column's inputs, compiled: as separate NumPy calls, tasks would spend their time waiting for the GIL."""

import numpy as np

from headframe.infra.kernel import kernel

LIMIT = 8.0
"""Scaled numbers are clamped here, so that one wild value cannot swamp a row or a training step."""
STRIP = 1024
"""Values that stay in the first-level cache while every ramp is added."""


@kernel()
def write_number(
    values: np.ndarray,
    fill: float,
    centre: float,
    scale: float,
    knots: np.ndarray,
    scaled: np.ndarray,
    positions: np.ndarray,
) -> None:
    """If there are knots, the sum of the ramps goes to the first line of `positions`."""
    for start in range(0, len(values), STRIP):
        known, target = values[start : start + STRIP].copy(), scaled[start : start + STRIP]
        for row in range(len(known)):
            known[row] = fill if np.isnan(known[row]) else known[row]
            target[row] = min(max((known[row] - centre) / scale, -LIMIT), LIMIT)
        if len(knots):
            sum_ramps(known, knots, positions[0, start : start + STRIP])


@kernel()
def sum_ramps(values: np.ndarray, knots: np.ndarray, sums: np.ndarray) -> None:
    """0 up to the first knot, 1 at the second, and so on. Adding every ramp vectorises, and so beats a search."""
    sums[:] = 0
    for ramp in range(len(knots) - 1):
        low, slope = knots[ramp], min(1 / (knots[ramp + 1] - knots[ramp]), 1e308)
        for row in range(len(values)):
            sums[row] += np.float32(min(max((values[row] - low) * slope, 0.0), 1.0))


@kernel()
def write_category(codes: np.ndarray, inputs: int, positions: np.ndarray) -> None:
    """0 stands for all that have no input of their own."""
    for row in range(len(codes)):
        positions[row] = codes[row] + 1 if 0 <= codes[row] < inputs else 0

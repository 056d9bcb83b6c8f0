"""Why a row got its class: each column's share of the log-odds against the runner-up, by integrated gradients.

The path runs from the average row, whose inputs are all at their means, to the row. Along it each hidden sum moves in a
straight line, so a unit's mean slope is its rise over its run, and one backward pass gives the integral exactly.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from headframe.core.reasons import largest, reasons
from headframe.infra.kernel import kernel
from headframe.mr_tasks.network import kernels
from headframe.mr_tasks.network.encoding import Encoding
from headframe.mr_tasks.network.kernels import ONE, ZERO, FirstLayer, Layout
from headframe.mr_tasks.network.lookups import FAST, dot_looked_up
from headframe.mr_tasks.network.matmul import matmul
from headframe.mr_tasks.network.network import Network

BATCH_ROWS = 128
SHORTEST_RUN = 1e-6
"""Below this, rise over run would be mostly rounding."""


class Output(NamedTuple):
    """A network's part in some rows' scores."""

    network: Network
    shares: np.ndarray
    """float32: its share of each row's vote."""
    label: int | None = None
    """The one class that it scores, with outputs for no and yes; None if it has an output for each class."""


def column_reasons(
    encoding: Encoding, x: np.ndarray, outputs: Iterable[Output], contest: tuple[np.ndarray, np.ndarray], scale: float
) -> pa.ListArray:
    """For encoded rows. `contest` is each row's class and its runner-up; `scale` is the calibration's."""
    effects = column_effects(encoding, x, outputs, contest)
    cited, sizes = largest(effects)
    return reasons(pa.array([column.name for column in encoding.columns], pa.string()), cited, sizes * scale)


def column_effects(
    encoding: Encoding, x: np.ndarray, outputs: Iterable[Output], contest: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """(features, rows). A row's add up to the voters' mean of ln(its class's score / the runner-up's), less that of the
    average row.
    """
    layout = encoding.layout
    owners = encoding.owners[np.concatenate([layout.plain, layout.starts])]
    effects = np.zeros((len(encoding.features), len(x)), np.float32)
    for network, shares, label in outputs:
        if label is None:
            sides, signs = np.stack(contest, axis=1), shares[:, None] * np.array([1, -1], np.float32)
        else:
            sign = (contest[0] == label).astype(np.float32) - (contest[1] == label)
            sides, signs = np.ones((len(x), 2), int), (shares * sign)[:, None] * np.array([1, 0], np.float32)
        into, out_of, biases = network.layers
        if label is not None and not network.sigmoid:
            # A softmax of two outputs is the sigmoid of their difference.
            out_of, biases = out_of - out_of[0], biases - biases[0]
        squashed = network.sigmoid or label is not None
        _add_effects(
            kernels.first_layer(network.weights, network.hidden, layout),
            _mean_sums(into, layout),
            (out_of, biases),
            (network.sigmoid, squashed),
            layout,
            x,
            np.flatnonzero(signs[:, 0]),
            (sides.astype(int, copy=False), signs),
            owners,
            effects,
        )
    return effects


def _mean_sums(into: np.ndarray, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """The average row's hidden sums, and each group's part of them (groups, hidden). That of ramps is zero."""
    parts = np.zeros((len(layout.starts), into.shape[1]), np.float32)
    for group in np.flatnonzero(~layout.are_ramps):
        start, size = layout.starts[group], layout.table_rows[group + 1] - layout.table_rows[group] - 1
        parts[group] = (layout.means[start : start + size, None] * into[start : start + size]).sum(axis=0)
    return into[-1] + (layout.means[layout.plain, None] * into[layout.plain]).sum(axis=0) + parts.sum(axis=0), parts


@kernel(fastmath=FAST)
def _add_effects(
    first: FirstLayer,
    average: tuple[np.ndarray, np.ndarray],
    second: tuple[np.ndarray, np.ndarray],
    sigmoids: tuple[bool, bool],
    layout: Layout,
    x: np.ndarray,
    rows: np.ndarray,
    wanted: tuple[np.ndarray, np.ndarray],
    owners: np.ndarray,
    effects: np.ndarray,
) -> None:
    """`wanted` is two outputs for each row and a factor for the log of each. `sigmoids` is by layer."""
    (start, parts), (sides, signs), plain = average, wanted, len(layout.plain)
    across, table = np.ascontiguousarray(first.plain[:plain].T), first.table.copy()
    for group in range(len(parts)):
        table[layout.table_rows[group] : layout.table_rows[group + 1]] -= parts[group]
    means = layout.means[layout.plain]
    for top in range(0, len(rows), BATCH_ROWS):
        some = rows[top : top + BATCH_ROWS]
        batch = kernels.gather(x, some, layout)
        slopes = kernels.hidden_sums(first, batch, layout)
        if sigmoids[1]:
            for i, row in enumerate(some):
                _sigmoid_slopes(slopes[i], start, second, sigmoids[0], sides[row], signs[row])
        else:
            # Softmax's divisor cancels out, which leaves the difference of two outputs' sums.
            out_of = second[0]
            for i, row in enumerate(some):
                up, down, share = np.uint64(sides[row, 0]), np.uint64(sides[row, 1]), signs[row, 0]
                for h in range(len(start)):
                    slopes[i, h] = _relu_slope(start[h], slopes[i, h]) * (out_of[up, h] - out_of[down, h]) * share
        by_input = np.empty((len(some), plain), np.float32)
        matmul(slopes, across, by_input)
        by_group = dot_looked_up(table, layout.table_rows, batch.positions, slopes)
        for j in range(plain):
            target = effects[owners[j]]
            for i, row in enumerate(some):
                target[row] += by_input[i, j] * (batch.plain[i, j] - means[j])
        for group in range(len(parts)):
            target = effects[owners[plain + group]]
            for i, row in enumerate(some):
                target[row] += by_group[i, group]


@kernel(fastmath=FAST, inline="always")
def _relu_slope(start: np.float32, end: np.float32) -> np.float32:
    """The share of the way that lies above zero."""
    above = (start if start > ZERO else ZERO) + (end if end > ZERO else ZERO)
    return above / (abs(start) + abs(end) + kernels.TINY)


@kernel()
def _sigmoid_slopes(
    sums: np.ndarray,
    start: np.ndarray,
    second: tuple[np.ndarray, np.ndarray],
    sigmoid_units: bool,
    sides: np.ndarray,
    signs: np.ndarray,
) -> None:
    """Replace a row's hidden sums by their slopes, where an output's score is a sigmoid. Its slope is rise over run."""
    out_of, biases = second
    before, after, slopes = (
        np.maximum(start.astype(np.float64), 0),
        np.maximum(sums.astype(np.float64), 0),
        np.empty(len(sums)),
    )
    if sigmoid_units:
        before, after = 1 / (1 + np.exp(-start.astype(np.float64))), 1 / (1 + np.exp(-sums.astype(np.float64)))
    for h in range(len(sums)):
        run = np.float64(sums[h]) - start[h]
        tangent = before[h] * (1 - before[h]) if sigmoid_units else np.float64(start[h] > 0)
        slopes[h] = (after[h] - before[h]) / run if abs(run) > SHORTEST_RUN else tangent
    sums[:] = ZERO
    for side in range(2):
        weights, bias = out_of[sides[side]], biases[sides[side]]
        low, high = (before * weights).sum() + bias, (after * weights).sum() + bias
        rise = np.logaddexp(0.0, -low) - np.logaddexp(0.0, -high)
        slope = rise / (high - low) if abs(high - low) > SHORTEST_RUN else ONE / (1 + np.exp(low))
        for h in range(len(sums)):
            sums[h] += signs[side] * slope * weights[h] * slopes[h]

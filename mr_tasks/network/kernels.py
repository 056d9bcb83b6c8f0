"""Feed-forward and back-propagation, compiled.

A whole epoch runs in one call, in float32, on a batch that stays in cache: five matrix products, and
loops between them that are plain enough to vectorise. Outputs are laid out a class a row for that reason.

Weights are one flat vector, which is also a bat's position: see `layers`.

No kernel here uses `fastmath`. The compiler makes several versions of a loop, which could then round differently, and
one job could give different models in different processes.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from headframe.infra.kernel import kernel
from headframe.mr_tasks.network.lookups import add_looked_up, add_to_table
from headframe.mr_tasks.network.matmul import matmul
from headframe.mr_tasks.network.vectors import WIDTH, load, multiply_add, store

ZERO, ONE = np.float32(0), np.float32(1)
BETA_1, BETA_2, EPSILON = np.float32(0.9), np.float32(0.999), np.float32(1e-8)
TINY = np.float32(1e-15)
"""Smaller values become zero, before they decay into the subnormal range where arithmetic is very slow."""


class Layout(NamedTuple):
    """How an encoded row stands for a network's inputs: the plain ones, then a position for each group.

    A group is a column's ramps or its categories. Its share of the hidden sums is looked up in a table that has a row
    for each whole position, so it costs the same however many inputs it has. At position p the first p ramps are at
    their top, or the p-th category's input is 1.
    """

    plain: np.ndarray
    """The input that each of a row's first values is."""
    starts: np.ndarray
    """Each group's first input."""
    table_rows: np.ndarray
    """Each group's first row of the table, and the table's length. A group has one row more than it has inputs."""
    are_ramps: np.ndarray
    means: np.ndarray
    """float32, for each input. A ramp's is subtracted from it."""

    @classmethod
    def of(
        cls,
        plain: Sequence[int],
        starts: Sequence[int],
        sizes: Sequence[int],
        are_ramps: Sequence[bool],
        means: np.ndarray,
    ) -> Self:
        table_rows = np.cumsum([0, *(size + 1 for size in sizes)])
        return cls(
            np.array(plain, int), np.array(starts, int), table_rows, np.array(are_ramps, bool), means.astype("f")
        )

    @classmethod
    def dense(cls, inputs: int) -> Self:
        """Of rows that hold every input as it is."""
        return cls.of(range(inputs), [], [], [], np.zeros(inputs))


class Batch(NamedTuple):
    plain: np.ndarray
    """(rows, plain inputs + 1), ending in the 1 that the hidden biases multiply."""
    positions: np.ndarray
    """(rows, groups)."""


class FirstLayer(NamedTuple):
    """The weights into the hidden layer, or their gradient, in the form that a `Batch` needs."""

    plain: np.ndarray
    table: np.ndarray


@kernel()
def layers(weights: np.ndarray, inputs: int, hidden: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Views: into the hidden layer (inputs + 1, hidden), biases last; out of it (outputs, hidden); output biases."""
    first = (inputs + 1) * hidden
    outputs = (len(weights) - first) // (hidden + 1)
    second = first + outputs * hidden
    return (
        weights[:first].reshape(inputs + 1, hidden),
        weights[first:second].reshape(outputs, hidden),
        weights[second:],
    )


@kernel()
def _exp(x: np.float32) -> np.float32:
    """e^x as (e^(x/64))^64, good to five digits. Unlike a call to the C library, it vectorises."""
    t = min(max(x, np.float32(-30)), np.float32(30)) * np.float32(1 / 64)
    y = ONE
    for divisor in (6, 5, 4, 3, 2, 1):
        y = ONE + y * t * np.float32(1 / divisor)
    for _ in range(6):
        y *= y
    return y


@kernel()
def _sigmoid(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = ONE / (ONE + _exp(-values[i]))


@kernel()
def _softmax(scores: np.ndarray) -> None:
    outputs, rows = scores.shape
    top, total = scores[0].copy(), np.zeros(rows, np.float32)
    for k in range(outputs):
        for i in range(rows):
            top[i] = max(top[i], scores[k, i])
    for k in range(outputs):
        for i in range(rows):
            scores[k, i] = _exp(scores[k, i] - top[i])
            total[i] += scores[k, i]
    for k in range(outputs):
        for i in range(rows):
            scores[k, i] /= total[i]


@kernel()
def _transposed(matrix: np.ndarray) -> np.ndarray:
    result = np.empty(matrix.shape[::-1], np.float32)
    for j in range(len(result)):
        for i in range(len(matrix)):
            result[j, i] = matrix[i, j]
    return result


@kernel()
def _aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """Starting on a cache line, since a vector that straddles two takes twice as long to read."""
    room = np.zeros(rows * columns + 16, np.float32)
    start = (16 - np.int64(room.ctypes.data) // 4 % 16) % 16
    return room[start : start + rows * columns].reshape(rows, columns)


@kernel()
def gather(x: np.ndarray, rows: np.ndarray, layout: Layout) -> Batch:
    inputs, groups = len(layout.plain), len(layout.starts)
    plain, positions = np.empty((len(rows), inputs + 1), np.float32), np.empty((len(rows), groups), np.float32)
    for i in range(len(rows)):
        source = x[rows[i]]
        for j in range(inputs):
            plain[i, j] = source[j]
        plain[i, inputs] = ONE
        for group in range(groups):
            positions[i, group] = source[inputs + group]
    return Batch(plain, positions)


@kernel()
def first_layer(weights: np.ndarray, hidden: int, layout: Layout) -> FirstLayer:
    into = layers(weights, len(layout.means), hidden)[0]
    table = _aligned_zeros(layout.table_rows[-1], hidden)
    if not len(table):
        return FirstLayer(into, table)
    plain = np.zeros((len(layout.plain) + 1, hidden), np.float32)
    for j in range(len(plain)):
        _add(plain, j, ONE, into, layout.plain[j] if j < len(layout.plain) else len(into) - 1)
    for group, start in enumerate(layout.starts):
        top, size = layout.table_rows[group], layout.table_rows[group + 1] - layout.table_rows[group] - 1
        if layout.are_ramps[group]:
            for k in range(size):
                _add(table, top, -layout.means[start + k], into, start + k)
        for k in range(size):
            _add(table, top + k + 1, ONE, into, start + k)
            if layout.are_ramps[group]:
                _add(table, top + k + 1, ONE, table, top + k)
    return FirstLayer(plain, table)


@kernel()
def _first_layer_gradient(gradient: FirstLayer, layout: Layout, d_into: np.ndarray) -> None:
    """The chain rule through `first_layer`. It overwrites the table."""
    plain, table = gradient
    d_into[:] = ZERO
    for j in range(len(plain)):
        _add(d_into, layout.plain[j] if j < len(layout.plain) else len(d_into) - 1, ONE, plain, j)
    for group, start in enumerate(layout.starts):
        top, size = layout.table_rows[group], layout.table_rows[group + 1] - layout.table_rows[group] - 1
        for k in range(size - 1, -1, -1):
            _add(d_into, start + k, ONE, table, top + k + 1)
            if layout.are_ramps[group]:
                _add(table, top + k, ONE, table, top + k + 1)
        if layout.are_ramps[group]:
            for k in range(size):
                _add(d_into, start + k, -layout.means[start + k], table, top)


@kernel()
def _add(target: np.ndarray, i: int, factor: np.float32, source: np.ndarray, j: int) -> None:
    """target[i] += factor * source[j]"""
    edge = target.shape[1] - target.shape[1] % WIDTH
    for left in range(0, edge, WIDTH):
        store(target, i, left, multiply_add(factor, load(source, j, left), load(target, i, left)))
    for h in range(edge, target.shape[1]):
        target[i, h] += factor * source[j, h]


@kernel()
def hidden_sums(first: FirstLayer, batch: Batch, layout: Layout) -> np.ndarray:
    """(rows, hidden)."""
    sums = np.empty((len(batch.plain), first.plain.shape[1]), np.float32)
    matmul(batch.plain, first.plain, sums)
    add_looked_up(first.table, layout.table_rows, batch.positions, sums)
    return sums


@kernel()
def _feed_forward(
    weights: np.ndarray, sigmoid: bool, layout: Layout, first: FirstLayer, batch: Batch
) -> tuple[np.ndarray, np.ndarray]:
    """The hidden layer's outputs (rows, hidden) and the network's (outputs, rows): the paper's equations 1 and 2."""
    activity = hidden_sums(first, batch, layout)
    _, out_of, biases = layers(weights, len(layout.means), activity.shape[1])
    flat = activity.reshape(-1)
    if sigmoid:
        _sigmoid(flat)
    else:
        for i in range(len(flat)):
            flat[i] = max(flat[i], ZERO)
    sums = np.empty((len(activity), len(biases)), np.float32)
    matmul(activity, _transposed(out_of), sums)
    scores = _transposed(sums)
    for k in range(len(biases)):
        for i in range(len(activity)):
            scores[k, i] += biases[k]
    if sigmoid:
        _sigmoid(scores.reshape(-1))
    else:
        _softmax(scores)
    return activity, scores


@kernel()
def predict(swarm: np.ndarray, hidden: int, sigmoid: bool, layout: Layout, x: np.ndarray) -> np.ndarray:
    """Class scores (networks, outputs, rows) from a row of weights for each network."""
    outputs = len(layers(swarm[0], len(layout.means), hidden)[2])
    scores = np.empty((len(swarm), outputs, len(x)), np.float32)
    firsts = [first_layer(swarm[n], hidden, layout) for n in range(len(swarm))]
    for start in range(0, len(x), 128):
        batch = gather(x, np.arange(start, min(start + 128, len(x))), layout)
        for n in range(len(swarm)):
            block = _feed_forward(swarm[n], sigmoid, layout, firsts[n], batch)[1]
            for k in range(outputs):
                target = scores[n, k, start:]
                for i in range(block.shape[1]):
                    target[i] = block[k, i]
    return scores


@kernel()
def back_propagate(
    weights: np.ndarray,
    hidden: int,
    sigmoid: bool,
    layout: Layout,
    x: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """The gradient of the rows' mean loss: squared error / 2 after sigmoids (equations 3 and 4), else cross-entropy."""
    batch, first = gather(x, rows, layout), first_layer(weights, hidden, layout)
    activity, scores = _feed_forward(weights, sigmoid, layout, first, batch)
    d_into, d_out_of, d_biases = layers(gradient, len(layout.means), hidden)

    error = scores.copy()
    for i in range(len(rows)):
        error[y[rows[i]], i] -= ONE
    share = ONE / np.float32(len(rows))
    for k in range(len(error)):
        total = ZERO
        for i in range(len(rows)):
            error[k, i] *= share * scores[k, i] * (ONE - scores[k, i]) if sigmoid else share
            total += error[k, i]
        d_biases[k] = total
    matmul(error, activity, d_out_of)

    hidden_error = np.empty_like(activity)
    matmul(error.T, layers(weights, len(layout.means), hidden)[1], hidden_error)
    flat, output = hidden_error.reshape(-1), activity.reshape(-1)
    for i in range(len(flat)):
        flat[i] *= output[i] * (ONE - output[i]) if sigmoid else np.float32(output[i] > ZERO)
    if not len(first.table):
        matmul(batch.plain.T, hidden_error, d_into)
        return
    d_first = FirstLayer(np.empty_like(first.plain), _aligned_zeros(len(first.table), hidden))
    matmul(batch.plain.T, hidden_error, d_first.plain)
    add_to_table(d_first.table, layout.table_rows, batch.positions, hidden_error)
    _first_layer_gradient(d_first, layout, d_into)


@kernel()
def add_penalty(
    weights: np.ndarray, inputs: int, hidden: int, decay: np.float32, sparsity: np.float32, gradient: np.ndarray
) -> None:
    """Add the gradient of decay / 2 * |weights|^2 + sparsity * (the sum of |each input's weights|), biases apart.

    The second term, a group lasso, drives the weights of useless inputs to zero.
    """
    into, out_of, _ = layers(weights, inputs, hidden)
    d_into, d_out_of, _ = layers(gradient, inputs, hidden)
    # Across the inputs, so that no addition waits for the one before it.
    squares = np.full(inputs, EPSILON)
    for top in range(0, inputs, 8):
        for h in range(hidden):
            for j in range(np.uint64(top), np.uint64(min(top + 8, inputs))):
                squares[j] += into[j, h] * into[j, h]
    for j in range(inputs):
        _add(d_into, j, decay + sparsity / np.sqrt(squares[j]), into, j)
    for k in range(len(out_of)):
        _add(d_out_of, k, decay, out_of, k)


@kernel()
def _adam(weights: np.ndarray, gradient: np.ndarray, moments: np.ndarray, step: int, rate: np.float32) -> None:
    size = np.float32(rate * np.sqrt(1 - BETA_2 ** np.float64(step)) / (1 - BETA_1 ** np.float64(step)))
    means, squares = moments[0], moments[1]
    for i in range(len(weights)):
        mean = BETA_1 * means[i] + (ONE - BETA_1) * gradient[i]
        square = BETA_2 * squares[i] + (ONE - BETA_2) * gradient[i] * gradient[i]
        weight = weights[i] - size * mean / (np.sqrt(square) + EPSILON)
        means[i] = mean if abs(mean) > TINY else ZERO
        squares[i] = square if square > TINY * TINY else ZERO
        weights[i] = weight if abs(weight) > TINY else ZERO


@kernel()
def descend(
    weights: np.ndarray,
    hidden: int,
    sigmoid: bool,
    layout: Layout,
    x: np.ndarray,
    y: np.ndarray,
    order: np.ndarray,
    batch_size: int,
    rate: np.float32,
    decay: np.float32,
    sparsity: np.float32,
    moments: np.ndarray,
    step: int,
) -> int:
    """A step for each batch of `order`: plain descent after sigmoids (equation 5), else Adam. Returns steps so far."""
    gradient = np.empty_like(weights)
    for start in range(0, len(order), batch_size):
        back_propagate(weights, hidden, sigmoid, layout, x, y, order[start : start + batch_size], gradient)
        add_penalty(weights, len(layout.means), hidden, decay, sparsity, gradient)
        step += 1
        if sigmoid:
            for i in range(len(weights)):
                weights[i] -= rate * gradient[i]
        else:
            _adam(weights, gradient, moments, step, rate)
    return step

"""What a rule would gain from one more condition, estimated from sums over binned rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from headframe.infra.kernel import kernel

GRADIENT, CURVATURE, SQUARED, ROWS = range(4)
"""The sums of a bin, for each output. With matches m: of g m, h m, h m^2 and m."""
MIN_ROWS = 5.0
"""That a rule must match."""


class Residuals(NamedTuple):
    """What the rules so far leave unexplained: the log loss's derivatives, as (outputs, rows)."""

    gradient: np.ndarray
    curvature: np.ndarray
    totals: np.ndarray
    """Of each output's curvature."""
    ridge: float


@intrinsic
def _add_four(typing: Any, sums: Any, at: Any, terms: Any, start: Any) -> Any:
    """`sums[at : at + 4] += terms[start : start + 4]` as one instruction. numba would make four, at twice the time."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        def address(array: int) -> ir.Value:
            data = context.make_array(signature.args[array])(context, builder, arguments[array]).data
            four = ir.VectorType(ir.FloatType(), 4).as_pointer()
            return builder.bitcast(builder.gep(data, [arguments[array + 1]]), four)

        total = builder.fadd(builder.load(address(0), align=4), builder.load(address(2), align=4))
        builder.store(total, address(0), align=4)

    return types.void(sums, types.intp, terms, types.intp), generate


@kernel()
def histograms(
    bins: np.ndarray, size: int, match: np.ndarray, gradient: np.ndarray, curvature: np.ndarray
) -> np.ndarray:
    """(columns, size, outputs, 4), from bins (rows, columns) and the loss's derivatives (outputs, rows)."""
    columns, outputs = bins.shape[1], len(gradient)
    width = 4 * outputs
    sums, terms = np.zeros(columns * size * width, np.float32), np.empty(width, np.float32)
    matched, count = np.empty(len(match) + 1, np.uint32), 0
    for row in range(len(match)):
        matched[count] = row
        count += match[row] > 0
    for row in matched[:count]:
        m = match[row]
        for output in range(outputs):
            h = curvature[output, row] * m
            terms[4 * output], terms[4 * output + 1] = gradient[output, row] * m, h
            terms[4 * output + 2], terms[4 * output + 3] = h * m, m
        if outputs == 1:
            for column in range(columns):
                _add_four(sums, 4 * (column * size + bins[row, column]), terms, 0)
        else:
            for column in range(columns):
                at = width * (column * size + bins[row, column])
                for start in range(0, width, 4):
                    _add_four(sums, at + start, terms, start)
    return sums.reshape(columns, size, outputs, 4)


@kernel(fastmath=True)
def gains(sums: np.ndarray, memberships: np.ndarray, totals: np.ndarray, ridge: float) -> np.ndarray:
    """(columns, labels): twice the fall in log loss from a rule with each label added, its weight fitted with the bias.

    That is the sum over outputs of (sum g m)^2 / (sum h m^2 - (sum h m)^2 / sum h + ridge). `memberships` are
    (columns, labels, bins), and `totals` each output's sum h.
    """
    columns, labels, size = memberships.shape
    found = np.zeros((columns, labels), np.float32)
    for column in range(columns):
        for output in range(len(totals)):
            by_bin = np.ascontiguousarray(sums[column, :, output].T)
            for label in range(labels):
                g = h = squared = rows = np.float32(0)
                for place in range(size):
                    m = memberships[column, label, place]
                    g, h = g + m * by_bin[GRADIENT, place], h + m * by_bin[CURVATURE, place]
                    squared, rows = squared + m * m * by_bin[SQUARED, place], rows + m * by_bin[ROWS, place]
                if rows >= MIN_ROWS:
                    found[column, label] += g * g / (max(squared - h * h / totals[output], 0) + ridge)
    return found


def tops(found: np.ndarray, count: int) -> Iterator[tuple[int, int]]:
    """Of the gains (columns, labels), the best label of each of the best columns."""
    labels, most = found.argmax(axis=1), found.max(axis=1)
    return (
        (int(column), int(labels[column])) for column in np.argsort(-most, kind="stable")[:count] if most[column] > 0
    )

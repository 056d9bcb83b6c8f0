"""Reading and writing a table at positions between its rows, for use inside kernels.

`positions` is (rows, groups), and group g's part of the table begins at `table_rows[g]`. See `kernels.Layout`.
"""

import numpy as np

from headframe.infra.kernel import kernel
from headframe.mr_tasks.network.vectors import WIDTH, load, multiply_add, store

FAST = {"reassoc", "contract", "nsz", "arcp"}
ONE = np.float32(1)


@kernel(fastmath=FAST, inline="always")
def _between(position: np.float32, first: int) -> tuple[np.uint64, np.uint64, np.float32]:
    """The table's rows on each side, and the second's share. Unsigned, so that numba tests no index for its sign."""
    whole = np.int32(position)
    share = position - np.float32(whole)
    return np.uint64(first + whole), np.uint64(first + whole + (share > 0)), share


@kernel(fastmath=False)
def add_looked_up(table: np.ndarray, table_rows: np.ndarray, positions: np.ndarray, sums: np.ndarray) -> None:
    """Add to each row of `sums` the table's values at all its positions: a strip at a time, which stays in cache."""
    hidden = sums.shape[1]
    edge = hidden - hidden % WIDTH
    for left in range(0, edge, WIDTH):
        for i in range(len(sums)):
            total = load(sums, i, left)
            for group in range(positions.shape[1]):
                a, b, s = _between(positions[i, group], table_rows[np.uint64(group)])
                total = multiply_add(s, load(table, b, left), multiply_add(ONE - s, load(table, a, left), total))
            store(sums, i, left, total)
    for i in range(len(sums) if edge < hidden else 0):
        for group in range(positions.shape[1]):
            a, b, s = _between(positions[i, group], table_rows[group])
            for h in range(np.uint64(edge), np.uint64(hidden)):
                sums[i, h] += (ONE - s) * table[a, h] + s * table[b, h]


@kernel(fastmath=False)
def add_to_table(table: np.ndarray, table_rows: np.ndarray, positions: np.ndarray, errors: np.ndarray) -> None:
    """The transpose of `add_looked_up`: add each row of `errors` to the table at all its positions."""
    hidden = errors.shape[1]
    edge = hidden - hidden % WIDTH
    for left in range(0, edge, WIDTH):
        for i in range(len(errors)):
            error = load(errors, i, left)
            for group in range(positions.shape[1]):
                a, b, s = _between(positions[i, group], table_rows[np.uint64(group)])
                store(table, a, left, multiply_add(ONE - s, error, load(table, a, left)))
                store(table, b, left, multiply_add(s, error, load(table, b, left)))
    for i in range(len(errors) if edge < hidden else 0):
        for group in range(positions.shape[1]):
            a, b, s = _between(positions[i, group], table_rows[group])
            for h in range(np.uint64(edge), np.uint64(hidden)):
                table[a, h] += (ONE - s) * errors[i, h]
                table[b, h] += s * errors[i, h]


@kernel(fastmath=FAST)
def dot_looked_up(table: np.ndarray, table_rows: np.ndarray, positions: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """(rows, groups): the dot product of a row of `slopes` with the table's values at each of its positions."""
    products = np.empty_like(positions)
    for i in range(len(slopes)):
        for group in range(positions.shape[1]):
            a, b, s = _between(positions[i, group], table_rows[group])
            total = np.float32(0)
            for h in range(slopes.shape[1]):
                total += slopes[i, h] * ((ONE - s) * table[a, h] + s * table[b, h])
            products[i, group] = total
    return products

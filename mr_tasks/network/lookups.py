"""Reading and writing a table at positions between its rows, for use inside kernels.

`positions` is (rows, groups), and group g's part of the table begins at `table_rows[g]`. See `kernels.Layout`.
"""

import numpy as np

from headframe.infra.kernel import kernel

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
    """Add to each row of `sums` the table's values at all its positions: two a pass, to halve the stores."""
    groups = positions.shape[1]
    for i in range(len(sums)):
        for group in range(0, groups - 1, 2):
            a, b, s = _between(positions[i, group], table_rows[group])
            c, d, t = _between(positions[i, group + 1], table_rows[group + 1])
            for h in range(sums.shape[1]):
                sums[i, h] += (ONE - s) * table[a, h] + s * table[b, h] + (ONE - t) * table[c, h] + t * table[d, h]
        if groups % 2:
            a, b, s = _between(positions[i, groups - 1], table_rows[groups - 1])
            for h in range(sums.shape[1]):
                sums[i, h] += (ONE - s) * table[a, h] + s * table[b, h]


@kernel(fastmath=False)
def add_to_table(table: np.ndarray, table_rows: np.ndarray, positions: np.ndarray, errors: np.ndarray) -> None:
    """The transpose of `add_looked_up`: add each row of `errors` to the table at all its positions."""
    for i in range(len(errors)):
        for group in range(positions.shape[1]):
            a, b, s = _between(positions[i, group], table_rows[group])
            for h in range(errors.shape[1]):
                table[a, h] += (ONE - s) * errors[i, h]
            if s > 0:
                for h in range(errors.shape[1]):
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

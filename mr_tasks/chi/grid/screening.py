"""A quick estimate of what a partition would add to those already chosen, to decide which deserve a real trial.

It treats labels as crisp. The chosen partitions cut the rows into cells, and a row's likelihood is its
class's share among the *other* rows of its cell, shrunk towards its likelihood before the last cut.
"""

from collections.abc import Sequence

import numpy as np

from headframe.infra.kernel import kernel

SHRINKAGE = 6.0
"""In rows."""


class Cells:
    def __init__(self, classes: np.ndarray, chosen: Sequence[np.ndarray]) -> None:
        """`chosen` holds each row's label under each chosen partition."""
        self._classes = classes
        self._cells = np.zeros(len(classes), np.int64)
        self._order = np.arange(len(classes))
        self._likelihoods = (np.bincount(classes) / len(classes))[classes]
        for labels in chosen:
            self._likelihoods[self._order] = self._cut(labels)
            self._order = self._order[np.lexsort([labels[self._order], self._cells])]
            changes = np.diff(labels[self._order]) | np.diff(self._cells)
            self._cells = np.concatenate([[0], np.cumsum(changes != 0)])
        self._before = np.log(self._likelihoods).mean()

    def gain(self, labels: np.ndarray) -> float:
        """The rise in mean log-likelihood from also cutting by these labels."""
        return float(np.log(self._cut(labels)).mean() - self._before)

    def _cut(self, labels: np.ndarray) -> np.ndarray:
        return _leave_one_out(self._order, self._cells, labels, self._classes, self._likelihoods)


@kernel()
def _leave_one_out(
    order: np.ndarray, cells: np.ndarray, labels: np.ndarray, classes: np.ndarray, before: np.ndarray
) -> np.ndarray:
    """The likelihoods of the rows in `order`, which runs through `cells` one by one."""
    alike = np.zeros((np.int64(labels.max()) + 1, classes.max() + 1), np.int32)
    totals = np.zeros(len(alike), np.int32)
    after, start = np.empty(len(order)), 0
    while start < len(order):
        end = start
        while end < len(order) and cells[end] == cells[start]:
            alike[labels[order[end]], classes[order[end]]] += 1
            totals[labels[order[end]]] += 1
            end += 1
        for index in range(start, end):
            row = order[index]
            others = alike[labels[row], classes[row]] - 1
            after[index] = (others + SHRINKAGE * before[row]) / (totals[labels[row]] - 1 + SHRINKAGE)
        for index in range(start, end):
            alike[labels[order[index]], classes[order[index]]] = totals[labels[order[index]]] = 0
        start = end
    return after

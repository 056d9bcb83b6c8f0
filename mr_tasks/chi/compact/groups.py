"""The groups of categories that the search may add to a rule."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from headframe.core.dataset import Column
from headframe.infra.kernel import kernel
from headframe.mr_tasks.chi.compact.histograms import (
    CURVATURE,
    GRADIENT,
    MIN_ROWS,
    ROWS,
    SQUARED,
    Residuals,
    gains,
    histograms,
    tops,
)
from headframe.mr_tasks.chi.compact.labels import MAX_LABELS, NEW_LABEL, Label, Scored

NAME_COST = 3.0
"""The gain that each further category in a label must earn, since some choice of them always gains by luck."""
MAX_CATEGORIES = 254
"""The commonest of a column. No label names the others."""
GROUP_ROWS = 10
"""A category needs this many matching rows to be grouped with others, since any group of rarer ones fits by chance."""


@dataclass(frozen=True)
class Groups:
    columns: list[Column]
    names: list[list[str]]
    """By column, the category of each bin from the third. The first two are for missing values and rare categories."""
    bins: np.ndarray
    used: list[list[Label]]
    used_memberships: np.ndarray
    """(columns, `MAX_LABELS`, bins)"""

    @classmethod
    def of(cls, columns: list[Column], rows: pa.RecordBatch) -> Self:
        names, bins = [], np.empty((len(rows), len(columns)), np.uint8)
        for index, column in enumerate(columns):
            values = rows.column(column.name)
            codes = values.indices.fill_null(-1).to_numpy()
            counts = np.bincount(codes[codes >= 0], minlength=len(values.dictionary))
            common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_CATEGORIES)]
            bin_of = np.append(np.ones(len(counts), np.uint8), 0)
            bin_of[common] = 2 + np.arange(len(common))
            bins[:, index] = bin_of[codes]
            names.append(values.dictionary.take(common).to_pylist())
        return cls(columns, names, bins, [], np.zeros((len(columns), MAX_LABELS, 2 + max(map(len, names))), np.float32))

    def only(self, columns: Collection[Column]) -> Self:
        kept = [index for index, column in enumerate(self.columns) if column in columns]
        own, names = [self.columns[index] for index in kept], [self.names[index] for index in kept]
        return type(self)(own, names, self.bins.take(kept, axis=1), [], self.used_memberships[kept])

    def given(self, used: dict[Column, list[Label]]) -> Self:
        labels = [used.get(column, []) for column in self.columns]
        memberships = np.zeros_like(self.used_memberships)
        for names, own, rows in zip(self.names, labels, memberships, strict=True):
            for label, row in zip(own, rows, strict=False):
                row[0], row[[2 + names.index(name) for name in label.categories]] = label.missing, 1
                row[:] = row != label.negated
        return replace(self, used=labels, used_memberships=memberships)

    def best(self, match: np.ndarray, residuals: Residuals, count: int, taken: Collection[Column]) -> list[Scored]:
        sums = histograms(self.bins, self.used_memberships.shape[2], match, residuals.gradient, residuals.curvature)
        fresh, named, negated = _best_groups(sums, residuals.totals, residuals.ridge)
        fresh *= [NEW_LABEL * (len(labels) < MAX_LABELS) for labels in self.used]
        found = np.column_stack([gains(sums, self.used_memberships, residuals.totals, residuals.ridge), fresh])
        return [
            (found[at, label], self.used[at][label] if label < MAX_LABELS else self._label(at, named[at], negated[at]))
            for at, label in tops(found, count + len(taken))
            if self.columns[at] not in taken
        ]

    def _label(self, index: int, named: np.ndarray, negated: bool) -> Label:
        """In the fewest words: `not a or b` is `c` in a column of three categories that the sample holds whole."""
        names, met = self.names[index], np.arange(len(named)) < 2 + len(self.names[index])
        met[:2] = [(self.bins[:, index] == code).any() for code in (0, 1)]
        if not met[1] and (others := met & ~named).sum() < named.sum() + negated:
            named, negated = others, not negated
        categories = tuple(sorted(names[at] for at in np.flatnonzero(named[2:])))
        return Label(self.columns[index], categories=categories, missing=bool(named[0]), negated=bool(negated))


@kernel()
def _best_groups(sums: np.ndarray, totals: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column: the best label's gain, the bins that it names, and whether it is negated.

    It names one category, or those at either end when they are lined up by the output that they most affect.
    """
    columns, size, outputs, _ = sums.shape
    best, named, negated = np.zeros(columns), np.zeros((columns, size), np.bool_), np.zeros(columns, np.bool_)
    for column in range(columns):
        own, whole = sums[column], sums[column].sum(axis=0)
        places = np.array([at for at in range(size) if at != 1 and own[at, 0, ROWS] >= MIN_ROWS], np.int64)
        common = places[own[places, 0, ROWS] >= GROUP_ROWS]
        gradient = own[common, :, GRADIENT]
        leaning = gradient / (own[common, :, SQUARED] + 2 * ridge)
        order = common[np.argsort(leaning[:, (gradient * leaning).sum(axis=0).argmax()], kind="mergesort")]
        lines = [places[at : at + 1] for at in range(len(places))] + [order, order[::-1].copy()]
        for line in lines:
            group = np.zeros((outputs, 4), np.float32)
            for length in range(1, len(line) + 1):
                group += own[line[length - 1]]
                for negate in (False, True):
                    gain = -NAME_COST * (length - 1)
                    for output in range(outputs):
                        g, h, squared = group[output, GRADIENT], group[output, CURVATURE], group[output, SQUARED]
                        if negate:
                            g, h = whole[output, GRADIENT] - g, whole[output, CURVATURE] - h
                            squared = whole[output, SQUARED] - squared
                        gain += g * g / (max(squared - h * h / totals[output], 0) + ridge)
                    if gain > best[column] * 1.0001 and whole[0, ROWS] - group[0, ROWS] >= MIN_ROWS:
                        best[column], negated[column], named[column] = gain, negate, False
                        named[column][line[:length]] = True
    return best, named, negated

"""The ranges of numbers that the search may add to a rule."""

from collections.abc import Collection
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from headframe.core.arrays import numbers
from headframe.core.dataset import Column
from headframe.infra.kernel import kernel
from headframe.mr_tasks.chi.compact import knots
from headframe.mr_tasks.chi.compact.histograms import Residuals, gains, histograms, tops
from headframe.mr_tasks.chi.compact.labels import MAX_LABELS, NEW_LABEL, Label, Scored

SAME_WORD = 0.8
"""What counts of the gain of a label if another of its column has its word."""
NEGATIVE = 0.98
"""The same, if it begins with `not`."""
STEEP = 0.95
"""The same, for each halving of its slope's width, since a steep slope fits noise more easily."""
SURE_GAIN = 400.0
"""Past this, a gain counts in full even if its label is steep or negative."""
KNOT_ROWS = 20_000
NUMBER_BINS = 32


class Scale(NamedTuple):
    """A numeric column's trapezoids."""

    column: Column
    corners: np.ndarray
    words: np.ndarray
    doubts: np.ndarray
    """The share of each one's gain that is set aside, for being steep or negative."""
    memberships: np.ndarray
    """(labels, bins), at each bin's mean. The trapezoids follow `missing` and `not missing`."""

    def label(self, index: int) -> Label:
        if index < 2:
            return Label(self.column, missing=True, negated=bool(index))
        return Label(self.column, str(self.words[index - 2]), tuple(self.corners[index - 2].tolist()))


@dataclass(frozen=True)
class Ranges:
    scales: list[Scale]
    bins: np.ndarray
    """uint8 (rows, columns)."""
    memberships: np.ndarray
    """(columns, labels, bins)"""
    doubts: np.ndarray
    worth: np.ndarray
    """Both (columns, labels). What counts of each label's gain, given the labels in use."""

    @classmethod
    def of(cls, columns: list[Column], rows: pa.RecordBatch, classes: np.ndarray, pool: Executor) -> Self:
        found = list(pool.map(lambda column: _scale(column, numbers(rows.column(column.name)), classes), columns))
        scales, bins = [scale for scale, _ in found], np.column_stack([bins for _, bins in found])
        memberships = np.zeros((len(scales), max(len(each.memberships) for each in scales), NUMBER_BINS), np.float32)
        doubts = np.zeros(memberships.shape[:2], np.float32)
        for index, scale in enumerate(scales):
            memberships[index, : len(scale.memberships)] = scale.memberships
            doubts[index, 2 : len(scale.memberships)] = scale.doubts
        return cls(scales, bins, memberships, doubts, np.ones_like(doubts))

    def only(self, columns: Collection[Column]) -> Self:
        kept = [index for index, scale in enumerate(self.scales) if scale.column in columns]
        arrays = self.memberships[kept], self.doubts[kept], self.worth[kept]
        return type(self)([self.scales[index] for index in kept], self.bins.take(kept, axis=1), *arrays)

    def given(self, used: dict[Column, list[Label]]) -> Self:
        """With a preference for the labels in use. A word keeps its one meaning, and a full column takes no more."""
        worth = np.full(self.worth.shape, NEW_LABEL)
        for scale, row in zip(self.scales, worth, strict=True):
            labels = used.get(scale.column, [])
            row *= len(labels) < MAX_LABELS
            trapezoids = row[2 : 2 + len(scale.words)]
            for label in labels:
                if label.corners:
                    trapezoids[scale.words == label.word] *= SAME_WORD
                else:
                    row[int(label.negated)] = 1
            for label in labels:
                if label.corners:
                    trapezoids[(scale.corners == label.corners).all(axis=1)] = 1
        return replace(self, worth=worth)

    def best(self, match: np.ndarray, residuals: Residuals, count: int, taken: Collection[Column]) -> list[Scored]:
        """The best label of each of the best columns that are not `taken`, for a rule with these matches."""
        sums = histograms(self.bins, NUMBER_BINS, match, residuals.gradient, residuals.curvature)
        found = gains(sums, self.memberships, residuals.totals, residuals.ridge)
        found = (found - self.doubts * found.clip(max=SURE_GAIN)) * self.worth
        return [
            (found[column, label], self.scales[column].label(label))
            for column, label in tops(found, count + len(taken))
            if self.scales[column].column not in taken
        ]


def _scale(column: Column, values: np.ndarray, classes: np.ndarray) -> tuple[Scale, np.ndarray]:
    """With each row's bin: how many knots lie below it, or the last if it is missing."""
    known = np.flatnonzero(~np.isnan(values))[:KNOT_ROWS]
    edges, rounded = knots.knots_of(values[known], classes[known])
    bins = _bins(np.array(values), edges)
    counts = np.bincount(bins[known], minlength=NUMBER_BINS)
    shares = values[known].clip(*edges[[0, -1]]) / counts[bins[known]] if len(known) else None
    means = np.bincount(bins[known], shares, NUMBER_BINS)
    means[len(edges) :] = np.inf

    shape = knots.shapes(len(edges))
    corners = np.where(shape == knots.OPEN, [-np.inf, -np.inf, np.inf, np.inf], rounded[shape])
    # A knot of a column with few values stands for its own rows. Otherwise it lies at the top of its bin.
    ranks = (counts.cumsum() - counts / 2 * (len(edges) <= len(knots.SHARES))) / max(len(known), 1)
    is_flag = len(edges) == 2 and np.isin(values[known], rounded).all()
    words = np.full(len(shape), "") if is_flag else knots.words(shape, ranks)
    with np.errstate(all="ignore"):
        a, b, c, d = corners.T[:, :, None] / 2
        trapezoids = np.fmin((means / 2 - a) / (b - a), 1).clip(min=0) * np.fmin((d - means / 2) / (d - c), 1).clip(
            min=0
        )
    missing = (np.arange(NUMBER_BINS) == NUMBER_BINS - 1) * 1.0
    present = (1 - missing) * np.isnan(values).any()
    widths = np.maximum(shape[:, 1] - shape[:, 0], shape[:, 3] - shape[:, 2])
    doubts = 1 - STEEP ** np.log2(len(edges) / widths) * np.where(np.char.startswith(words, "not"), NEGATIVE, 1)
    return Scale(
        column, corners, words, doubts, np.vstack([missing, present, trapezoids * (1 - missing)], dtype=np.float32)
    ), bins


@kernel()
def _bins(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    bins = np.zeros(len(values), np.uint8)
    for edge in edges:
        for row in range(len(values)):
            bins[row] += values[row] > edge
    for row in range(len(values)):
        bins[row] = NUMBER_BINS - 1 if np.isnan(values[row]) else bins[row]
    return bins

"""The labels that the search may add to a rule: ranges of numbers, and groups of categories."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from headframe.core.arrays import numbers
from headframe.core.dataset import Column
from headframe.infra.kernel import kernel
from headframe.mr_tasks.chi.compact import knots
from headframe.mr_tasks.chi.compact.histograms import CURVATURE, GRADIENT, MIN_ROWS, ROWS, SQUARED, gains, histograms
from headframe.mr_tasks.chi.compact.labels import Label

MAX_COLUMNS = 200
MAX_LABELS = 8
"""Of one column, in one model."""
NEW_LABEL = 0.9
"""What counts of the gain of a label that no rule uses yet."""
SAME_WORD = 0.8
"""The same, if another label of its column has its word."""
NEGATIVE = 0.98
"""The same, if it begins with `not`."""
STEEP = 0.95
"""The same, for each halving of its slope's width, since a steep slope fits noise more easily."""
NAME_COST = 3.0
"""The gain that each further category in a label must earn, since some choice of them always gains by luck."""
SURE_GAIN = 400.0
"""Past this, a gain counts in full even if its label is steep or negative."""
KNOT_ROWS = 20_000
NUMBER_BINS = 32
MAX_CATEGORIES = 254
"""The commonest of a column. No label names the others."""
GROUP_ROWS = 10
"""A category needs this many matching rows to be grouped with others, since any group of rarer ones fits by chance."""


class Residuals(NamedTuple):
    """What the rules so far leave unexplained: the log loss's derivatives, as (outputs, rows)."""

    gradient: np.ndarray
    curvature: np.ndarray
    totals: np.ndarray
    """Of each output's curvature."""
    ridge: float


Scored = tuple[float, Label]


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
            for column, label in _tops(found, count + len(taken))
            if self.scales[column].column not in taken
        ]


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
            common = np.argsort(-counts, stable=True)[: min(np.count_nonzero(counts), MAX_CATEGORIES)]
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
            for at, label in _tops(found, count + len(taken))
            if self.columns[at] not in taken
        ]

    def _label(self, index: int, named: np.ndarray, negated: bool) -> Label:
        """In the fewest words: `not a or b` is `c` in a column of three categories that the sample holds whole."""
        names, met = self.names[index], np.arange(len(named)) < 2 + len(self.names[index])
        met[:2] = np.isin([0, 1], self.bins[:, index], kind="table")
        if not met[1] and (others := met & ~named).sum() < named.sum() + negated:
            named, negated = others, not negated
        categories = tuple(sorted(names[at] for at in np.flatnonzero(named[2:])))
        return Label(self.columns[index], categories=categories, missing=bool(named[0]), negated=bool(negated))


@dataclass(frozen=True)
class Candidates:
    kinds: list[Ranges | Groups]

    @classmethod
    def of(cls, columns: list[Column], rows: pa.RecordBatch, classes: np.ndarray, pool: Executor) -> Self:
        """`rows` are shuffled."""
        numeric = [column for column in columns if column.kind == "numeric"]
        others = [column for column in columns if column.kind != "numeric"]
        ranges = [Ranges.of(numeric, rows, classes, pool)] if numeric else []
        return cls([*ranges, *([Groups.of(others, rows)] if others else [])])

    def of_rows(self, kept: np.ndarray) -> Self:
        return type(self)([replace(kind, bins=kind.bins[kept]) for kind in self.kinds])

    def screened(self, residuals: Residuals) -> Self:
        """Of a very wide table, the columns that gain most on their own."""
        if sum(kind.bins.shape[1] for kind in self.kinds) <= MAX_COLUMNS:
            return self
        best = self.given([]).best(np.ones(residuals.gradient.shape[1], np.float32), residuals, MAX_COLUMNS, ())
        return type(self)([kind.only({label.column for _, label in best}) for kind in self.kinds])

    def given(self, labels: Iterable[Label]) -> Self:
        used = defaultdict(list)
        for label in dict.fromkeys(labels):
            used[label.column].append(label)
        return type(self)([kind.given(used) for kind in self.kinds])

    def best(self, match: np.ndarray, residuals: Residuals, count: int, taken: Collection[Column]) -> list[Scored]:
        found = [each for kind in self.kinds for each in kind.best(match, residuals, count, taken)]
        return sorted(found, key=lambda each: -each[0])[:count]


def _tops(found: np.ndarray, count: int) -> Iterator[tuple[int, int]]:
    """Of the gains (columns, labels), the best label of each of the best columns."""
    labels, most = found.argmax(axis=1), found.max(axis=1)
    return ((int(column), int(labels[column])) for column in np.argsort(-most, stable=True)[:count] if most[column] > 0)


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

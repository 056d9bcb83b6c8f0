"""How well probabilities rank rows, from histograms that merge by adding.

A bin is the leading bits of min(p, 1 - p) as a float32, so bins are as fine near 0 and 1 as in the middle.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from headframe.schemas.metrics import Metric

LEAST_PROBABILITY = 2.0**-23
OCTAVES = 22
"""From `LEAST_PROBABILITY` to one half."""
RECALLS = np.arange(1, 21) / 20
CALIBRATION_BINS = np.array([0, 0.01, 0.02, 0.05, *np.arange(1, 10) / 10])
"""Their lower ends, which are closer near 0, where a rare class has most of its probabilities."""

_LEAST_BITS = np.float32(LEAST_PROBABILITY).view(np.int32)


@dataclass(frozen=True)
class Ranking:
    """Rows by the probability that they were given of one class. Empty bins are left out."""

    probabilities: np.ndarray
    """The middle of each bin, descending."""
    counts: np.ndarray
    """(2, bins): rows of other classes, and rows of the class."""

    def __add__(self, other: "Ranking") -> "Ranking":
        return pooled([self, other])

    def completed(self, rows: float, positives: float) -> "Ranking":
        """With probability 0 for the rows that it lacks: those scored by a model that never met the class."""
        lacking = np.array([rows - positives, positives], np.int64) - self.counts.sum(axis=1)
        return self + Ranking(np.zeros(1, np.float32), lacking[:, None]) if lacking.any() else self

    @property
    def is_mixed(self) -> bool:
        """Whether it has rows of both kinds, without which there is nothing to rank."""
        return bool(self.counts.any(axis=1).all())

    @property
    def auc(self) -> float:
        negatives, positives = self.counts.astype(float)
        return float(negatives @ (positives.cumsum() - positives / 2) / (negatives.sum() * positives.sum()))

    @property
    def average_precision(self) -> float:
        return float(self._precisions @ self.counts[1] / self.counts[1].sum())

    @property
    def _precisions(self) -> np.ndarray:
        return self.counts[1].cumsum() / self.counts.sum(axis=0).cumsum()

    def curves(self, label: str | None) -> Iterator[Metric]:
        """The points of the lift, precision-recall and calibration charts."""
        rows, found = self.counts.sum(axis=0), self.counts[1].cumsum()
        gains = np.interp(np.linspace(0, rows.sum(), 11), np.append(0, rows.cumsum()), np.append(0, found))
        for decile, share in enumerate(np.diff(gains) / found[-1], 1):
            yield Metric("lift", 10 * share, str(decile), label)
        reached = np.searchsorted(found / found[-1], RECALLS)
        for recall, precision, at in zip(RECALLS, self._precisions[reached], self.probabilities[reached], strict=True):
            yield Metric("precision_at_recall", precision, f"{recall:g}", label)
            yield Metric("threshold_at_recall", float(at), f"{recall:g}", label)
        bins = CALIBRATION_BINS.searchsorted(self.probabilities, "right") - 1
        sums = (np.bincount(bins, each) for each in (rows, rows * self.probabilities, self.counts[1]))
        for low, size, expected, observed in zip(CALIBRATION_BINS, *sums, strict=False):
            if size:
                yield Metric("calibration_rows", size, f"{low:g}", label)
                yield Metric("calibration_expected", expected / size, f"{low:g}", label)
                yield Metric("calibration_observed", observed / size, f"{low:g}", label)


NO_ROWS = Ranking(np.zeros(0, np.float32), np.zeros((2, 0), np.int64))


def pooled(rankings: Sequence[Ranking]) -> Ranking:
    negated, bins = np.unique(-np.concatenate([each.probabilities for each in rankings]), return_inverse=True)
    counts = np.concatenate([each.counts for each in rankings], axis=1)
    return Ranking(-negated, np.array([np.bincount(bins, side) for side in counts], np.int64))


class Histograms:
    """Counts rows into a `Ranking` for each class. The more classes, the wider the bins, which bounds memory."""

    def __init__(self, classes: int) -> None:
        bits = max(10 - (classes - 1).bit_length(), 3)
        self._shift, self._middle = 23 - bits, OCTAVES << bits
        self._counts = np.zeros((classes, 2, 2 * self._middle + 1), np.int64)

    def add(self, probabilities: np.ndarray, truth: np.ndarray) -> None:
        """From float32 (rows, classes), and each row's position among the classes, negative if it has none."""
        classes, _, bins = self._counts.shape
        cells = np.minimum(probabilities, 1 - probabilities).view(np.int32)
        np.maximum((cells - _LEAST_BITS) >> self._shift, 0, out=cells)
        np.subtract(2 * self._middle, cells, out=cells, where=probabilities < 0.5)
        cells += np.arange(classes, dtype=np.int32) * (2 * bins)
        known = np.flatnonzero(truth >= 0)
        cells[known, truth[known]] += bins
        self._counts += np.bincount(cells.ravel(), minlength=self._counts.size).reshape(self._counts.shape)

    def rankings(self) -> Iterator[Ranking]:
        steps = np.arange(self._middle, dtype=np.int32) << self._shift
        low = (steps + _LEAST_BITS + (1 << self._shift - 1)).view(np.float32)
        middles = np.concatenate([1 - low, [0.5], low[::-1]], dtype=np.float32)
        for counts in self._counts:
            used = np.flatnonzero(counts[0] | counts[1])
            yield Ranking(middles[used], counts[:, used])


def ranking_metrics(rankings: dict[str, Ranking], positive: str | None) -> list[Metric]:
    """Of each class against the rest, and of the whole model. A class with all the rows or none has no figure."""
    rankings = {label: each for label, each in rankings.items() if each.is_mixed}
    if not rankings:
        return []
    aucs = {label: each.auc for label, each in rankings.items()}
    precisions = {label: each.average_precision for label, each in rankings.items()}
    positive = positive if positive in rankings else None
    sought = list(rankings) if positive is None else [positive]
    shares = [rankings[label].counts[1].sum() / rankings[label].counts.sum() for label in sought]
    return [
        Metric("auc", sum(aucs.values()) / len(aucs)),
        Metric("baseline_auc", 0.5),
        Metric("average_precision", sum(precisions[label] for label in sought) / len(sought)),
        Metric("baseline_average_precision", sum(shares) / len(sought)),
        *(Metric("auc", value, label) for label, value in aucs.items()),
        *(Metric("average_precision", value, label) for label, value in precisions.items()),
        *pooled([rankings[label] for label in sought]).curves(positive),
    ]


def entropy(counts: np.ndarray) -> float:
    """The log loss of giving each class its share of the rows."""
    shares = counts[counts > 0] / counts.sum()
    return float(shares @ np.log(1 / shares))

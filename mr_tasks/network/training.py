"""Training one network: how large, how fast, how strongly penalised, and when to stop."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from headframe.core.ranking import entropy
from headframe.mr_tasks.network import kernels
from headframe.mr_tasks.network.kernels import Layout
from headframe.mr_tasks.network.network import Network
from headframe.mr_tasks.network.params import NetworkParams
from headframe.mr_tasks.network.sample import Rows, Sample

ROWS_BETWEEN_CHECKS = 1 << 17
"""The most rows between two checks of the validation loss."""
PATIENCE, LEAST_PATIENCE = 8, 2
"""Checks in a row without progress that count as a stall. On many rows a few are enough, unless progress was long."""
TOLERANCE = 0.001
SLOWDOWN, SLOWDOWNS = 0.3, 2
SPARSITY = 0.15
"""Of the group lasso, which silences the ramps and columns that would only fit noise."""
AVERAGING = 0.3
"""The share of the newest weights in the running average."""


@dataclass(frozen=True)
class Settings:
    hidden: int
    sigmoid: bool
    epochs: int
    rate: float
    batch_size: int
    decay: float = 0.0
    sparsity: float = 0.0
    patience: int = PATIENCE
    slowdowns: int = SLOWDOWNS
    tolerance: float = TOLERANCE

    @classmethod
    def of(cls, params: NetworkParams, rows: int, classes: int) -> Self:
        """The job's settings, and for those it leaves open, what suits a sample of this many rows."""
        if params.network == "paper":
            return cls(params.hidden or 15, True, params.epochs, params.learning_rate or 0.5, params.batch_size or 1)
        return cls(
            params.hidden or (32 if rows < 1000 else 64 if classes == 2 and rows < 30_000 else 128),
            False,
            params.epochs,
            params.learning_rate or 0.01,
            params.batch_size or min(max(rows // 16, 16), 256),
            decay=1 / rows,
            sparsity=SPARSITY / math.sqrt(rows),
        )

    def start(self, layout: Layout, outputs: int, rng: np.random.Generator) -> Network:
        return Network.random(layout, self.hidden, outputs, self.sigmoid, rng)


class Trained(NamedTuple):
    network: Network
    curve: np.ndarray
    """A row for each check of the validation loss: epochs so far, loss."""


def train(
    start: Network,
    sample: Sample,
    validation: Rows,
    settings: Settings,
    rng: np.random.Generator,
    to_beat: float = math.inf,
) -> Trained:
    """Back-propagate from `start`. The paper's network runs all its epochs and keeps its last weights.

    The modern one is judged by a running average of its weights, which smooths away the jitter of single steps.
    When the validation loss stalls the steps shrink, and when that no longer helps, the best average is kept.
    Only a loss under `to_beat` is progress.
    """
    weights, moments = start.weights.copy(), np.zeros((2, len(start.weights)), np.float32)
    rate, decay, sparsity = map(np.float32, (settings.rate, settings.decay, settings.sparsity))
    best = average = start
    # Where one class has nearly all the rows, every loss is small, and so is real progress.
    tolerance = settings.tolerance * min(entropy(np.bincount(validation.y)), 1)
    lowest, steps, seen, advances, stalled, slowdowns = math.inf, 0, 0, 0, 0, 0
    curve: list[tuple[float, float]] = []
    for rows, order in _orders(sample, settings.epochs, rng):
        steps = kernels.descend(
            weights,
            start.hidden,
            start.sigmoid,
            start.layout,
            *rows,
            order,
            settings.batch_size,
            rate,
            decay,
            sparsity,
            moments,
            steps,
        )
        share = 1.0 if start.sigmoid else max(AVERAGING, 1 / (len(curve) + 1))
        average = replace(start, weights=(1 - share) * average.weights + share * weights)
        seen += len(order)
        loss = average.loss(*validation)
        curve.append((seen / sample.rows, loss))
        if loss < lowest or start.sigmoid:
            best, lowest = average, loss
        stalled += 1
        if loss < to_beat or start.sigmoid:
            to_beat, advances, stalled = loss - tolerance, advances + 1, 0
        if stalled >= max(settings.patience, min(advances // 2, PATIENCE)):
            if slowdowns == settings.slowdowns:
                break
            rate, stalled, slowdowns = np.float32(rate * SLOWDOWN), 0, slowdowns + 1
    return Trained(best, np.array(curve))


def _orders(sample: Sample, epochs: int, rng: np.random.Generator) -> Iterator[tuple[Rows, np.ndarray]]:
    for _ in range(epochs):
        for rows in sample.stream(rng):
            for order in np.array_split(rng.permutation(len(rows.y)), math.ceil(len(rows.y) / ROWS_BETWEEN_CHECKS)):
                yield rows, order

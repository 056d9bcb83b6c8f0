"""Training a network on a table: on all its rows or, if they are many, on no more rows and units than help.

The second is progressive sampling (Provost, Jensen and Oates, 1999). A small network learns from a small sample, and
both are enlarged for as long as that lowers the validation loss by `min_gain`.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from headframe.core.ranking import entropy
from headframe.core.splits import validation_draws
from headframe.infra.kernel import kernel
from headframe.mr_tasks.network.network import Network
from headframe.mr_tasks.network.params import USUAL_EPOCHS, NetworkParams
from headframe.mr_tasks.network.phases import OVERSAMPLING, Plan, TrainingSet
from headframe.mr_tasks.network.sample import Rows, Sample, collect, join
from headframe.mr_tasks.network.training import LEAST_PATIENCE, PATIENCE, SLOWDOWN, SLOWDOWNS, Settings, Trained, train

FIRST_ROWS, GROWTH = 1 << 16, 4
FIRST_HIDDEN = 32
LATER_BATCH_ROWS = 1024
"""Larger steps jitter less, so that a gain shows sooner."""
UNCOMMON_SHARE = 1 / 4
"""Of a growing network's sample, the least that lies outside the commonest class, while there are such rows."""
VALIDATION_ROWS, VALIDATION_CELLS = 12_000, 1 << 24


def grows(params: NetworkParams, rows: int) -> bool:
    """Whether progressive sampling applies."""
    is_left_open = params.network == "modern" and params.epochs >= USUAL_EPOCHS and params.min_gain > 0
    return is_left_open and rows > 2 * FIRST_ROWS


def class_shares(class_rows: list[int], size: int) -> np.ndarray:
    """The share of each class's rows in a sample of `size`. Rows of a class that has nearly all say the least."""
    common = max(class_rows)
    others = sum(class_rows) - common
    taken = min(max(UNCOMMON_SHARE, others / sum(class_rows)) * size, others)
    shares = np.full(len(class_rows), taken / others if others else 1.0)
    shares[class_rows.index(common)] = (size - taken) / common
    return shares


@kernel()
def _kept(
    rows: np.ndarray, times: np.ndarray, classes: np.ndarray, chances: np.ndarray, uniform: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The spare rows and the copies of the others that are kept. Each takes one of the `uniform` numbers."""
    kept, counts, used = np.empty((2, len(uniform)), np.int64), np.zeros(2, np.int64), 0
    for row in rows:
        is_spare = np.int64(times[row] == 0)
        for _ in range(times[row] + is_spare):
            kept[is_spare, counts[is_spare]] = row
            counts[is_spare] += uniform[used] < chances[is_spare, classes[row]]
            used += 1
    return kept[1, : counts[1]], kept[0, : counts[0]]


@dataclass(frozen=True)
class Learner:
    plan: Plan[Any]
    data: TrainingSet
    times: Callable[[np.ndarray], np.ndarray]
    """From validation draws, how often each row is learnt from. Rows that never are tell when to stop."""
    rng: np.random.Generator
    label: int | None = None
    """The one class to tell from the rest, or None for all classes."""

    @property
    def rows(self) -> int:
        return min(self.data.rows, self.plan.params.max_rows)

    @property
    def _grows(self) -> bool:
        # Thinning one of "the rest" would change what the rest is.
        return self.label is None and grows(self.plan.params, self.rows)

    def start(self) -> Network:
        """Random weights."""
        settings = self._settings(self.rows)
        if self._grows and not self.plan.params.hidden:
            settings = replace(settings, hidden=FIRST_HIDDEN)
        return settings.start(self.data.encoding.layout, len(self.data.classes) if self.label is None else 2, self.rng)

    def train(self, start: Network) -> Trained:
        if self._grows:
            return self._grow(start)
        with self._drawn(np.full(len(self.data.classes), self.rows / self.data.rows)) as (sample, validation):
            return train(start, sample, validation, self._settings(self.rows), self.rng)

    def _grow(self, network: Network) -> Trained:
        curves: list[np.ndarray] = [np.zeros((1, 2))]
        kept = 1 - self.plan.params.min_gain

        def learn(start: Network, settings: Settings, to_beat: float = math.inf) -> Network:
            trained = train(start, sample, validation, settings, self.rng, to_beat)
            curves.append(trained.curve * [sample.rows / self.rows, 1] + [curves[-1][-1, 0], 0])
            return trained.network

        for size in self._sizes():
            shares, settings = class_shares(self.data.class_rows, size), self._settings(size)
            # Sampling the classes unequally moves the output biases alone, by the logarithms of their shares.
            shift = np.log(shares / shares.max())
            with self._drawn(shares) as (sample, validation):
                start = network = network.shifted(shift)
                to_beat, settings = math.inf, replace(settings, patience=LEAST_PATIENCE)
                if size > FIRST_ROWS:
                    start, to_beat = network.widened(settings.hidden, self.rng), network.loss(*validation) * kept
                    # What was slow to learn, or has shown no signal yet, needs longer to show a gain.
                    is_blind = to_beat > entropy(np.bincount(validation.y)) * kept**2
                    patience = PATIENCE if is_blind else min(max(len(curves[-1]) // 5, LEAST_PATIENCE), PATIENCE)
                    batch_size = self.plan.params.batch_size or LATER_BATCH_ROWS
                    settings = replace(settings, patience=patience, batch_size=batch_size)
                tried = learn(start, replace(settings, slowdowns=0), to_beat)
                slower = replace(settings, rate=settings.rate * SLOWDOWN, slowdowns=SLOWDOWNS - 1)
                if has_gained := tried.loss(*validation) < to_beat:
                    network = learn(tried, slower) if size == self.rows else tried
                else:
                    network = learn(network, replace(slower, epochs=1))
            network = network.shifted(-shift)
            if not has_gained:
                break
        return Trained(network, np.concatenate(curves[1:]))

    def _sizes(self) -> Iterator[int]:
        size = FIRST_ROWS
        while 2 * size < self.rows:
            yield size
            size *= GROWTH
        yield self.rows

    def _settings(self, rows: int) -> Settings:
        return Settings.of(self.plan.params, rows, len(self.data.classes))

    @contextmanager
    def _drawn(self, shares: np.ndarray) -> Iterator[tuple[Sample, Rows]]:
        """So much of each class, and validation rows with the classes in the same proportions."""
        data, size = self.data, shares @ self.data.class_rows
        # A spare row is one that is never learnt from. `wanted` is the share of those that validation needs.
        spare = size * np.mean(self.times(np.linspace(0, 1, 1 << 16, endpoint=False)) == 0)
        wanted = min(VALIDATION_ROWS, VALIDATION_CELLS // (data.encoding.width + 1)) / max(spare, 1)
        read = self.plan.source.enough_for(shares.max() * max(OVERSAMPLING, wanted))
        # (2, classes): the chance of keeping a row that is read, to learn from and to validate on.
        chances, held_back = shares / read.share * [[1], [min(wanted, read.share / shares.max())]], []

        def blocks() -> Iterator[Rows]:
            for block, trained in data.blocks(read.splits):
                times, classes = self.times(validation_draws(block)), data.truth(block)
                uniform = self.rng.random(np.maximum(times[trained], 1).sum())
                spares, learnt = _kept(trained, times, classes, chances, uniform)
                x, y = self._targets(data.encode(block, np.concatenate([spares, learnt])))
                held_back.append(Rows(x[: len(spares)].copy(), y[: len(spares)].copy()))
                yield Rows(x[len(spares) :], y[len(spares) :])

        with collect(blocks(), round(size), data.encoding.width, self.rng) as sample:
            validation = join(held_back)
            # On a handful of rows, either may be empty.
            sample = sample if sample.rows else Sample.of(validation)
            yield sample, validation if len(validation.y) else next(sample.stream(self.rng))

    def _targets(self, rows: Rows) -> Rows:
        return rows if self.label is None else Rows(rows.x, (rows.y == self.label).astype(np.int32))

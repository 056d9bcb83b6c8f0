"""A network of one hidden layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from headframe.mr_tasks.network import kernels
from headframe.mr_tasks.network.kernels import Layout


@dataclass(frozen=True)
class Network:
    layout: Layout
    hidden: int
    sigmoid: bool
    """The papers' sigmoid units in both layers, rather than ReLU and softmax."""
    weights: np.ndarray
    """Flat, float32."""

    @classmethod
    def random(cls, layout: Layout, hidden: int, outputs: int, sigmoid: bool, rng: np.random.Generator) -> Self:
        """Weights uniform in -1..1 for sigmoids, as in the paper; otherwise within Glorot's bounds."""
        inputs = len(layout.means)
        weights = rng.uniform(-1, 1, (inputs + 1) * hidden + (hidden + 1) * outputs).astype(np.float32)
        network = cls(layout, hidden, sigmoid, weights)
        if not sigmoid:
            into, out_of, biases = network.layers
            into *= np.sqrt(6 / (inputs + hidden))
            out_of *= np.sqrt(6 / (hidden + outputs))
            biases[:] = 0
        return network

    @classmethod
    def mean_of(cls, networks: Sequence[Self]) -> Self:
        """One network with the hidden units of all, whose output sums are the mean of theirs."""
        into, out_of, biases = zip(*(network.layers for network in networks), strict=True)
        return networks[0]._with_layers(np.hstack(into), np.hstack(out_of) / len(networks), np.mean(biases, axis=0))

    def widened(self, hidden: int, rng: np.random.Generator) -> Self:
        """With the same scores, and new units that as yet have no say in them."""
        if hidden <= self.hidden:
            return self
        into, out_of, biases = self.layers
        added = self.random(self.layout, hidden - self.hidden, len(biases), self.sigmoid, rng).layers
        return self._with_layers(np.hstack([into, added[0]]), np.hstack([out_of, 0 * added[1]]), biases)

    def shifted(self, amounts: np.ndarray) -> Self:
        """With these added to the output biases."""
        into, out_of, biases = self.layers
        return self._with_layers(into, out_of, (biases + amounts).astype(np.float32))

    def _with_layers(self, into: np.ndarray, out_of: np.ndarray, biases: np.ndarray) -> Self:
        """The reverse of `layers`."""
        return replace(self, hidden=into.shape[1], weights=np.concatenate([into.ravel(), out_of.ravel(), biases]))

    @property
    def inputs(self) -> int:
        return len(self.layout.means)

    @property
    def layers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return kernels.layers(self.weights, self.inputs, self.hidden)

    def scores(self, x: np.ndarray) -> np.ndarray:
        """(outputs, rows), from encoded rows."""
        return self.swarm_scores(self.weights[None], x)[0]

    def swarm_scores(self, swarm: np.ndarray, x: np.ndarray) -> np.ndarray:
        """(networks, outputs, rows), from networks of this shape with the weights in each row of `swarm`."""
        return kernels.predict(swarm, self.hidden, self.sigmoid, self.layout, x)

    def loss(self, x: np.ndarray, y: np.ndarray) -> float:
        """What training minimises: half the squared error after sigmoids, otherwise the cross-entropy."""
        return float((squared_error if self.sigmoid else cross_entropy)(self.scores(x), y))


def cross_entropy(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The mean of -ln(the true class's score), from scores (..., outputs, rows)."""
    return -np.log(scores[..., y, np.arange(len(y))]).mean(axis=-1, dtype=np.float64)


def squared_error(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Half the mean squared distance of scores (..., outputs, rows) from 1 for the true class and 0 for the rest."""
    truth = np.arange(scores.shape[-2])[:, None] == y
    return np.square(scores - truth).sum(axis=(-2, -1), dtype=np.float64) / (2 * len(y))

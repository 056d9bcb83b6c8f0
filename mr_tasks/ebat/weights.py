"""Training a network's weights with the swarm (the paper's section 4.2.2)."""

from dataclasses import replace

import numpy as np

from headframe.mr_tasks.ebat.params import EbatParams
from headframe.mr_tasks.ebat.swarm import SearchResult, maximise
from headframe.mr_tasks.network.network import Network, squared_error
from headframe.mr_tasks.network.sample import Rows

SIGMOID_REACH = 8.0
SWARM_CELLS = 1 << 22
"""Bounds the swarm's memory: in a larger network the bats move the last weights only, the output layer's among them."""
START_WEIGHTS = 4096
"""The most that they move where they only give back-propagation its start."""


def search_weights(
    start: Network, rows: Rows, params: EbatParams, rng: np.random.Generator
) -> tuple[Network, SearchResult]:
    """The best bat's network. A bat's position is a change to the weights of `start`."""
    # Sigmoids need large weights to be sure of anything; back-propagation starts best from small ones.
    reach = SIGMOID_REACH if start.sigmoid and not params.backpropagation else np.abs(start.weights).max()

    def weights_of(positions: np.ndarray) -> np.ndarray:
        weights = np.tile(start.weights, (len(positions), 1))
        weights[:, -positions.shape[1] :] += (positions - 0.5) * np.float32(2 * reach)
        return weights

    def fitness(positions: np.ndarray) -> np.ndarray:
        return 1 - squared_error(start.swarm_scores(weights_of(positions), rows.x), rows.y)

    moved = min(
        len(start.weights), SWARM_CELLS // params.bats, START_WEIGHTS if params.backpropagation else SWARM_CELLS
    )
    swarm = rng.random((params.bats, moved), np.float32)
    result = maximise(fitness, swarm, params.iterations, params.search, rng)
    return replace(start, weights=weights_of(result.best[None])[0]), result

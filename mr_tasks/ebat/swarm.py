"""The E-Bat search (the paper's section 3), over positions in the unit cube. The whole swarm moves at once."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

Search = Literal["ebat", "bat", "random"]
Fitness = Callable[[np.ndarray], np.ndarray]
"""From positions (bats, dimensions) to a figure for each bat, higher being better."""

SIGMA = 0.9
"""The moving average's weight on a bat's latest position."""
GAMMA_MIN, GAMMA_MAX = 0.0, 1.0
"""The range of frequencies."""
CHI = 0.9
"""The share of its loudness that a bat keeps when it moves."""
KAPPA, PULSE_RATE = 0.1, 0.5
"""How fast the pulse rate rises, and to what."""


class SearchResult(NamedTuple):
    best: np.ndarray
    history: np.ndarray
    """For the start and each iteration: best fitness, mean fitness, and the best's coordinates over one half."""


def bat_move(
    position: np.ndarray, velocity: np.ndarray, best: np.ndarray, gamma: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The next position and velocity under plain Bat: equations 2 and 6."""
    velocity = velocity - (position - best) * gamma
    return position * (1 - gamma) + velocity + best * gamma, velocity


def ebat_move(
    position: np.ndarray, previous: np.ndarray, velocity: np.ndarray, best: np.ndarray, gamma: np.ndarray, sigma: float
) -> tuple[np.ndarray, np.ndarray]:
    """Equation 9: Bat's move, with the position replaced by equation 8's forecast from the bat's last two."""
    forecast = (position - (1 - sigma) * previous) / sigma
    moved, velocity = bat_move(position, velocity, best, gamma)
    return moved + (forecast - position) * (1 - gamma), velocity


def pulse_rate(iteration: int) -> float:
    """Equation 12."""
    return PULSE_RATE * (1 - np.exp(-KAPPA * iteration))


def random_walk(best: np.ndarray, loudness: float, bats: int, rng: np.random.Generator) -> np.ndarray:
    """Steps from the best position, each along one dimension and a heavy-tailed number of others."""
    shape = (bats, len(best))
    moving = rng.random(shape, np.float32) < rng.pareto(1, (bats, 1)) / len(best)
    moving[np.arange(bats), rng.integers(len(best), size=bats)] = True
    return best + moving * (2 * rng.random(shape, np.float32) - 1) * np.float32(loudness)


def maximise(
    fitness: Fitness, start: np.ndarray, iterations: int, search: Search, rng: np.random.Generator, chi: float = CHI
) -> SearchResult:
    """Maximise `fitness` from the positions `start`, calling it once for them and once an iteration."""
    bats = len(start)
    position, previous, velocity = start.copy(), start.copy(), np.zeros_like(start)
    loudness, own = np.ones(bats), fitness(position)
    best, best_fitness = position[own.argmax()].copy(), own.max()
    history = [(best_fitness, own.mean(), np.count_nonzero(best > 0.5))]
    for iteration in range(1, iterations + 1):
        gamma = rng.uniform(GAMMA_MIN, GAMMA_MAX, (bats, 1)).astype(start.dtype)  # Equation 3.
        if search == "random":
            tried = rng.random(start.shape, start.dtype)
        else:
            tried, velocity = (
                ebat_move(position, previous, velocity, best, gamma, SIGMA)
                if search == "ebat"
                else bat_move(position, velocity, best, gamma)
            )
            walking = rng.random(bats) > pulse_rate(iteration)
            tried[walking] = random_walk(best, loudness.mean(), int(walking.sum()), rng)
            tried.clip(0, 1, out=tried)
        found = fitness(tried)

        moved = (found > own) & (rng.random(bats) < loudness)
        previous[moved], position[moved], own[moved] = position[moved], tried[moved], found[moved]
        loudness[moved] *= chi  # Equation 11.
        # A bat that stays would otherwise gather speed without bound.
        velocity[~moved] = 0
        if found.max() > best_fitness:
            best, best_fitness = tried[found.argmax()].copy(), found.max()
        history.append((best_fitness, own.mean(), np.count_nonzero(best > 0.5)))
    return SearchResult(best, np.array(history))

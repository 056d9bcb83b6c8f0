"""E-Bat's `params`."""

from typing import Literal

from pydantic import Field

from headframe.mr_tasks.network.params import NetworkParams


class EbatParams(NetworkParams):
    search: Literal["ebat", "bat", "random"] = "ebat"
    """What searches for features and weights: E-Bat, plain Bat, or random guesses on the same budget."""
    bats: int = Field(30, ge=2, le=500)
    """The size of the swarm."""
    iterations: int = Field(100, ge=1, le=10_000)
    """Moves of the swarm, in each search."""
    select: bool = True
    """Select features; false keeps them all."""
    fitness: Literal["likelihood", "paper"] = "likelihood"
    """likelihood: fit to validation rows, less a small cost a feature. paper: size counts as much as accuracy."""
    feature_cost: float = Field(0.5, ge=0, le=100)
    """The log-likelihood that a feature must add, in units of ln(features); more keeps fewer."""
    size_weight: float = Field(0.15, ge=0, le=1)
    """A feature must also add this share of what the average feature adds; more keeps fewer."""
    warm_start: bool = True
    """Start half the swarm on the features that a first network weighs most; false starts all at random."""
    min_votes: float = Field(0.25, gt=0, le=1)
    """The share of splits that must choose a feature. A split misses a weak one more often than it picks noise."""
    backpropagation: bool = True
    """Finish the best bat's weights by back-propagation; false leaves training to the swarm, as in the paper."""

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
    fitness: Literal["accuracy", "paper"] = "accuracy"
    """accuracy: size counts for `size_weight` only. paper: size and accuracy count equally (equation 17)."""
    size_weight: float = Field(0.05, ge=0, lt=1)
    """The share of the fitness that rewards leaving features out."""
    min_votes: float = Field(0.5, gt=0, le=1)
    """The share of splits that must choose a feature."""
    backpropagation: bool = True
    """Finish the best bat's weights by back-propagation; false leaves training to the swarm, as in the paper."""

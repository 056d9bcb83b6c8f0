"""Levenberg-Marquardt as a state: the caller measures `trials` on its rows, and passes the sums to `advance`.

So one search serves a mapper that loops over its split, and a driver that loops over jobs.
"""

from dataclasses import dataclass, replace

import numpy as np

from headframe.mr_tasks.curve.curves import Curve
from headframe.mr_tasks.curve.least_squares import damped_step, solve
from headframe.mr_tasks.curve.sums import Sums

CONVERGED = 1e-13
"""The share of the loss that a full step must be expected to save, to be worth another pass."""
ROUNDING = 1e-28
PATIENCE = 20
"""After this many passes, a gain far below one row's variance ends a search that is drifting off to infinity."""
LEAST_DAMPING = 1e-6
NO_CEILING = np.log(1e4)
"""A growth curve whose ceiling has risen this far above the data cannot be told from an exponential."""


@dataclass(frozen=True)
class Search:
    parameters: np.ndarray
    """The best so far."""
    trials: list[np.ndarray]
    """What the next pass should measure; none once the search is over."""
    sums: Sums | None = None
    """At `parameters`; none until a trial has come out finite."""
    damping: float = 0.0
    passes: int = 0
    converged: bool = False

    @classmethod
    def starting_from(cls, *guesses: np.ndarray) -> "Search":
        return cls(guesses[0], list(guesses))

    def advance(self, curve: Curve, measured: list[Sums], max_passes: int) -> "Search":
        """The search after a pass that measured each of `trials`."""
        trial, sums = min(zip(self.trials, measured, strict=True), key=lambda pair: _loss(pair[1]))
        before = _loss(self.sums)
        search = replace(self, trials=[], passes=self.passes + 1)
        improved = sums.is_finite and sums.loss <= before * (1 + 1e-12)
        if improved:
            damping = self.damping / 10 if self.damping > LEAST_DAMPING else 0.0
            search = replace(search, parameters=trial, sums=sums, damping=damping)
        else:
            search = replace(search, damping=max(30 * self.damping, 100 * LEAST_DAMPING))
        if (best := search.sums) is None or (curve.fits_ceiling and search.parameters[-1] > NO_CEILING):
            return search

        newton = solve(best.factor)
        if newton.explained <= CONVERGED * best.loss + ROUNDING * best.magnitude:
            return replace(search, parameters=curve.moved(search.parameters, newton.coefficients), converged=True)
        negligible = 1e-4 * curve.variance(best.loss, best.rows)
        if search.passes >= max_passes or (search.passes >= PATIENCE and improved and before - best.loss < negligible):
            return search
        step = damped_step(best.factor, newton.kept, search.damping) if search.damping else newton.coefficients
        return replace(search, trials=[curve.moved(search.parameters, step)])


def _loss(sums: Sums | None) -> float:
    return sums.loss if sums and sums.is_finite else np.inf

"""How many rows may propose rules, so that a model from `select` is small enough to hold and quick to apply."""

import math
from typing import NamedTuple

import numpy as np

from headframe.mr_tasks.chi.grid import rules, trie

MAX_STEPS = 4_000
"""Through the trie, for a typical row."""
PROBED_ROWS = 128


class Proposed(NamedTuple):
    rules: rules.Rules
    rows: int
    steps: float


def affordable(positions: np.ndarray, classes: np.ndarray) -> Proposed:
    """The rules of all these shuffled rows, or of as many as `MAX_STEPS` allows."""
    proposed = _of_first(len(classes), positions, classes)
    while proposed.steps > MAX_STEPS:
        proposed = _of_first(math.ceil(proposed.rows * min(MAX_STEPS / proposed.steps, 0.75)), positions, classes)
    return proposed


def proposing_share(positions: np.ndarray, classes: np.ndarray, all_rows: int) -> float:
    """The share of all rows that can propose rules, going by a sample.

    The share of rules that only one row proposed estimates how fast the rule base grows (Good-Turing). That growth,
    and that of the steps, slows with more rows, so extrapolating from the sample errs on the safe side.
    """
    sampled, rows = affordable(positions, classes), float(all_rows)
    if sampled.rows < len(classes):
        return sampled.rows / all_rows
    possible = math.prod(int(top) + 2 for top in positions.max(axis=1)) * (int(classes.max()) + 1)
    novelty = float(np.mean(sampled.rules.support == 1))
    doubling = sampled.steps / _of_first(math.ceil(len(classes) / 2), positions, classes).steps
    while (scale := rows / len(classes)) > 1:
        conditions = min(len(sampled.rules) * scale**novelty, possible) * len(positions)
        if sampled.steps * doubling ** math.log2(scale) <= MAX_STEPS and 2 * conditions <= rules.MAX_CONDITIONS:
            break
        rows = max(rows / 2, len(classes))
    return rows / all_rows


def _of_first(rows: int, positions: np.ndarray, classes: np.ndarray) -> Proposed:
    found = rules.generate(positions[:, :rows], classes[:rows])
    probes = np.ascontiguousarray(positions[:, -PROBED_ROWS:])
    return Proposed(found, rows, trie.mean_steps(found.region_trie, probes, len(found)))

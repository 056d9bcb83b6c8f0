"""Products of matches and weights whose results do not depend on how rows are batched, as those of BLAS do."""

import numpy as np

from headframe.infra.kernel import kernel

UNIT = 2.0**-22
"""Terms are rounded to this, and added as whole numbers."""
_BLOCK = 256
"""Rows whose terms fit in an int32 together."""
_TILE = 1_024
"""Rows whose scores stay in the nearest cache."""


@kernel()
def scores(matches: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """float32 `weights @ matches`, each sum taken in the order of the rules."""
    found = np.zeros((len(weights), matches.shape[1]), np.float32)
    for start in range(0, matches.shape[1], _TILE):
        for output in range(len(weights)):
            total = found[output, start : start + _TILE]
            for rule in range(len(matches)):
                weight, match = np.float32(weights[output, rule]), matches[rule, start : start + _TILE]
                if weight != 0:
                    for row in range(len(total)):
                        total[row] += weight * match[row]
    return found


@kernel()
def products(matches: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """`factors @ matches.T` in `UNIT`s, for factors from -1 to 1."""
    found = np.zeros((len(factors), len(matches)), np.int64)
    for start in range(0, matches.shape[1], _BLOCK):
        for output in range(len(factors)):
            scaled = factors[output, start : start + _BLOCK] * np.float32(1 / UNIT)
            for rule in range(len(matches)):
                match, total = matches[rule, start : start + _BLOCK], np.int32(0)
                for row in range(len(scaled)):
                    total = np.int32(total + np.int32(np.rint(scaled[row] * match[row])))
                found[output, rule] += total
    return found


@kernel()
def effects(matches: np.ndarray, weights: np.ndarray, classes: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """Turn each match into what it adds to the log odds of its row's class against the rival, in place.

    Returns the rule that adds most for each row, or -1. `weights` are float32 (rules, classes).
    """
    rows = matches.shape[1]
    strongest, most = np.full(rows, -1, np.int32), np.zeros(rows, np.float32)
    for rule in range(len(matches)):
        match, own = matches[rule], weights[rule]
        if len(own) == 2:
            # No lookup, so that the loop is vectorised.
            lead = own[1] - own[0]
            for row in range(rows):
                match[row] *= lead if classes[row] else -lead
        else:
            for row in range(rows):
                match[row] *= own[np.uint32(classes[row])] - own[np.uint32(rivals[row])]
        for row in range(rows):
            wins = match[row] > most[row]
            strongest[row], most[row] = (rule, match[row]) if wins else (strongest[row], most[row])
    return strongest

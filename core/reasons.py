"""The `reasons` of a scored row: the few rules or columns that most moved it."""

import numpy as np
import pyarrow as pa

from headframe.infra.kernel import kernel

MAX_REASONS = 3
NO_REASON = -1


def reasons(texts: pa.Array, cited: np.ndarray, effects: np.ndarray) -> pa.ListArray:
    """From (rows, `MAX_REASONS`) positions in `texts`, and their effects: positive for the predicted class."""
    given = cited != NO_REASON
    if given.all():
        offsets, cited, effects = np.arange(len(cited) + 1) * MAX_REASONS, cited.ravel(), effects.ravel()
    else:
        offsets, cited, effects = np.append(0, given.sum(axis=1).cumsum()), cited[given], effects[given]
    # A dictionary, since a copy of each text for every row would take longer than the scoring.
    entries = [pa.DictionaryArray.from_arrays(cited, texts, safe=False), pa.array(effects, pa.float32())]
    return pa.ListArray.from_arrays(offsets.astype(np.int32), pa.StructArray.from_arrays(entries, ["reason", "effect"]))


@kernel()
def largest(effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of float32 (candidates, rows), each row's largest effects by size, as `reasons` takes them. Zero is no effect."""
    rows = effects.shape[1]
    cited, found = np.full((MAX_REASONS, rows), NO_REASON, np.int32), np.zeros((MAX_REASONS, rows), np.float32)
    falling, falling_effect = np.empty(rows, np.int32), np.empty(rows, np.float32)
    # An insertion sort for all rows at once, with no branch, so that it is vectorised.
    for candidate in range(len(effects)):
        for row in range(rows):
            falling[row], falling_effect[row] = candidate, effects[candidate, row]
        for place in range(MAX_REASONS):
            held, held_effect = cited[place], found[place]
            for row in range(rows):
                new, new_effect, old, old_effect = falling[row], falling_effect[row], held[row], held_effect[row]
                wins = abs(new_effect) > abs(old_effect)
                held[row], held_effect[row] = (new, new_effect) if wins else (old, old_effect)
                falling[row], falling_effect[row] = (old, old_effect) if wins else (new, new_effect)
    return np.ascontiguousarray(cited.T), np.ascontiguousarray(found.T)

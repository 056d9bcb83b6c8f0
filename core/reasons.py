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
    candidates, rows = effects.shape
    # A key is the bits of an effect's size, which sort as integers do, with the last few replaced by its candidate.
    # So each row's largest are kept by `max` and `min` alone, which are vectorised.
    keys, bits, spare = np.zeros((MAX_REASONS, rows), np.int32), effects.view(np.int32), 1
    while spare < candidates:
        spare = 2 * spare + 1
    first, second, third, size = keys[0], keys[1], keys[2], np.int32(0x7FFFFFFF - spare)
    for candidate in range(candidates):
        own, name = bits[candidate], np.int32(spare - candidate)
        for row in range(rows):
            key, a, b = np.int32(own[row] & size | name), first[row], second[row]
            first[row], second[row], third[row] = max(a, key), max(b, min(a, key)), max(third[row], min(b, key))

    cited, found = np.full((rows, MAX_REASONS), NO_REASON, np.int32), np.zeros((rows, MAX_REASONS), np.float32)
    for row in range(rows):
        for place in range(MAX_REASONS):
            if keys[place, row] > spare:
                candidate, at = spare - (keys[place, row] & spare), place
                # The bits that were replaced may order near ties otherwise.
                while at and abs(effects[candidate, row]) > abs(found[row, at - 1]):
                    cited[row, at], found[row, at], at = cited[row, at - 1], found[row, at - 1], at - 1
                cited[row, at], found[row, at] = candidate, effects[candidate, row]
    return cited, found

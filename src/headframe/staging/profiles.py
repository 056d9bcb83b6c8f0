"""Exact figures of a chunk's columns, taken while it is in memory so that validation needs no second pass."""

import numpy as np
import pyarrow as pa

from headframe.staging.records import Profile


def profile_of(values: pa.Array) -> Profile:
    rows, missing = len(values), values.null_count
    if pa.types.is_dictionary(values.type):
        return Profile(rows, missing, categories=_categories(values))
    if pa.types.is_list(values.type):
        lengths = count_values(values.value_lengths().to_numpy())
        return Profile(rows, missing, float(min(lengths)), float(max(lengths)), _categories(values.flatten()), lengths)
    if missing == rows:
        return Profile(rows, missing)
    numbers = values.drop_null().to_numpy()
    return Profile(rows, missing, float(numbers.min()), float(numbers.max()))


def count_values(integers: np.ndarray) -> dict[int, int]:
    """How often each occurs, for integers in a small range."""
    low, high = int(integers.min()), int(integers.max())
    counts = _bincount(integers - low, high - low + 1)
    return {value: count for value, count in enumerate(counts.tolist(), low) if count}


def _categories(values: pa.DictionaryArray) -> dict[str, int]:
    counts = _bincount(values.indices.drop_null().to_numpy(), len(values.dictionary))
    used = np.flatnonzero(counts)
    return dict(zip(values.dictionary.take(used).to_pylist(), counts[used].tolist(), strict=True))


def _bincount(codes: np.ndarray, size: int) -> np.ndarray:
    """In steps, since NumPy first copies what it counts into int64."""
    step, counts = max(1 << 17, size), np.zeros(size, np.int64)
    for start in range(0, len(codes), step):
        counts += np.bincount(codes[start : start + step], minlength=size)
    return counts

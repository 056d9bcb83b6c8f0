"""Hashes of rows that are the same in every process, as Python's own are not."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from headframe.core.arrays import filled, text_bytes
from headframe.core.lists import offsets_of

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""2^64 over the golden ratio. Its multiples spread evenly over the uint64s."""


def hash_rows(columns: Sequence[pa.Array | pa.ChunkedArray], seed: int = 0) -> np.ndarray:
    """A uint64 for each row of float64, int64, text or lists of text. Dictionary encoding changes nothing."""
    salts = mix(np.arange(1, len(columns) + 2, dtype=np.uint64) * GOLDEN + np.uint64(seed)) | np.uint64(1)
    hashes = np.full(len(columns[0]), salts[-1])
    for column, salt in zip(columns, salts, strict=False):
        position = 0
        for values in column.chunks if isinstance(column, pa.ChunkedArray) else [column]:
            keys = _keys(values)
            keys *= salt
            hashes[position : position + len(keys)] += keys
            position += len(keys)
    return mix(hashes)


def mix(hashes: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64, in place."""
    for shift, multiplier in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(multiplier)
    hashes ^= hashes >> np.uint64(31)
    return hashes


def _keys(values: pa.Array) -> np.ndarray:
    """A fresh uint64 array, equal where the values are."""
    if pa.types.is_list(values.type):
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(_keys(values.flatten()))])
        return np.diff(sums[offsets_of(values)])
    if pa.types.is_dictionary(values.type):
        return np.append(_keys(values.dictionary), np.uint64(0)).take(filled(values.indices, -1))
    if pa.types.is_string(values.type):
        return _text_keys(values.fill_null("") if values.null_count else values)
    bits = (filled(values, -1) if pa.types.is_integer(values.type) else values.to_numpy(False)).view(np.uint64)
    # Round numbers differ in their high bits only, which a multiplication would push out.
    keys = bits >> np.uint64(32)
    keys ^= bits
    return keys


def _text_keys(texts: pa.StringArray) -> np.ndarray:
    """Mix in eight bytes of every text at a time. The empty text gives 0."""
    offsets, letters = text_bytes(texts)
    data = b"".join([letters[offsets[0] : offsets[-1]].data, bytes(8)])
    word_at: np.ndarray = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    starts, left = offsets[:-1] - offsets[0], np.diff(offsets)
    keys, rows = left.astype(np.uint64) * GOLDEN, np.arange(len(texts))
    while len(rows):
        past_the_end = (64 - 8 * np.minimum(left, 8)).astype(np.uint64)
        keys[rows] = mix(keys[rows] ^ (word_at[starts] << past_the_end))
        longer = left > 8
        rows, starts, left = rows[longer], starts[longer] + 8, left[longer] - 8
    return keys

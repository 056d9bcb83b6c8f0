"""From staged Arrow columns to NumPy."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = -1
UNSEEN = -2


def decoded(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def concatenated(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """`pa.concat_batches`, which came with Arrow 19. A lone batch is not copied."""
    if len(batches) == 1:
        return batches[0]
    return pa.RecordBatch.from_struct_array(pa.concat_arrays([batch.to_struct_array() for batch in batches]))


def text_bytes(texts: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """Where each text starts and the last ends, and the bytes that those offsets are into."""
    _, offsets, data = texts.buffers()
    return np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset), np.frombuffer(data or b"", np.uint8)


def numbers(values: pa.Array) -> np.ndarray:
    """A numeric column as float64, NaN where missing. It may be a read-only view."""
    return values.to_numpy(zero_copy_only=False)


def filled(values: pa.Array, fill: int) -> np.ndarray:
    """Integers, with `fill` where null. `fill_null` is slow to start even where there is nothing to fill."""
    return (values.fill_null(pa.scalar(fill, values.type)) if values.null_count else values).to_numpy()


def codes(values: pa.DictionaryArray, categories: pa.Array) -> np.ndarray:
    """Each row's position in `categories` as int32, or `MISSING`, or `UNSEEN`."""
    positions = filled(pc.index_in(values.dictionary, categories), UNSEEN)
    return np.concatenate([positions, [MISSING]], dtype=np.int32).take(filled(values.indices, -1))


def unseen(rows: pa.RecordBatch, known: Mapping[str, pa.Array]) -> np.ndarray:
    """Whether each row holds a category that is not among those `known` for its column."""
    found = np.zeros(len(rows), bool)
    for name, categories in known.items():
        if pc.index_in(rows.column(name).dictionary, categories).null_count:
            found |= codes(rows.column(name), categories) == UNSEEN
    return found

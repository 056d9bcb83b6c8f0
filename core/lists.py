"""Between Arrow's lists of item names and arrays of item codes."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import filled

NOTHING = -1


class Lists(NamedTuple):
    """Lists end to end: list i is `codes[offsets[i] : offsets[i + 1]]`."""

    offsets: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, lists: pa.ListArray) -> "Lists":
        return cls(offsets_of(lists), lists.flatten().to_numpy())


def offsets_of(lists: pa.ListArray) -> np.ndarray:
    """Where each list starts in `lists.flatten()`, and where the last ends. A null list is empty."""
    return np.concatenate([[0], np.cumsum(filled(lists.value_lengths(), 0))])


def list_array(offsets: np.ndarray, values: pa.Array | np.ndarray) -> pa.ListArray:
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)


def encode(lists: pa.ListArray, names: pa.Array) -> Lists:
    """Each item's position in `names` as int32, or `NOTHING`."""
    items = lists.flatten().dictionary_encode()
    positions = pc.index_in(items.dictionary, names).fill_null(NOTHING)
    return Lists(offsets_of(lists), filled(pc.take(positions, items.indices, boundscheck=False), NOTHING))


def decode(lists: pa.ChunkedArray, names: pa.Array) -> pa.ListArray:
    offsets, codes = Lists.of(lists.combine_chunks())
    return list_array(offsets, names.take(codes))

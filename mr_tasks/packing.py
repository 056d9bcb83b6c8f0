"""How a staged file stores baskets: each as the bytes of its item codes, with the names in the file's metadata.

Parquet writes and reads a list item by item, which takes longer than mining it. Bytes are copied whole.
"""

import json
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

NAMES_KEY = b"headframe.items"


def pack_baskets(baskets: pa.ListArray) -> tuple[pa.Array, dict[bytes, str]]:
    """A binary column, and the metadata that `item_names` reads."""
    items, offsets = baskets.flatten(), baskets.offsets.to_numpy()
    codes = items.indices.to_numpy().astype(_code_type(items.dictionary), copy=False)
    buffers = [None, pa.py_buffer((offsets - offsets[0]) * np.int32(codes.itemsize)), pa.py_buffer(codes)]
    return pa.Array.from_buffers(pa.binary(), len(baskets), buffers), {
        NAMES_KEY: json.dumps(items.dictionary.to_pylist())
    }


def item_names(metadata: Mapping[bytes, bytes] | None) -> pa.Array | None:
    """None if the file holds no baskets."""
    return pa.array(json.loads(metadata[NAMES_KEY]), pa.string()) if metadata and NAMES_KEY in metadata else None


def unpack_baskets(packed: pa.BinaryArray, names: pa.Array) -> pa.ListArray:
    kind = _code_type(names)
    _, offset_bytes, code_bytes = packed.buffers()
    offsets = np.frombuffer(offset_bytes, np.int32)[packed.offset :][: len(packed) + 1] // np.int32(kind.itemsize)
    codes = np.frombuffer(code_bytes or b"", kind, offsets[-1])[offsets[0] :].astype(np.int32, copy=False)
    return pa.ListArray.from_arrays(offsets - offsets[0], pa.DictionaryArray.from_arrays(codes, names, safe=False))


def _code_type(names: pa.Array) -> np.dtype:
    return np.dtype("<u2" if len(names) <= 1 << 16 else "<i4")

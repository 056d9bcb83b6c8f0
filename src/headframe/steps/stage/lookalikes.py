"""`ab1` and `AB1` may be two products, so spellings are never merged; but the user should hear of them."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def lookalikes(column: str, values: Iterable[str]) -> str | None:
    """A note on the categories or items that may be one."""
    names = pa.array(sorted(values), pa.string())
    folded = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(names, "NFKC")), r"\.0*$", "")
    group = folded.dictionary_encode().indices.to_numpy()
    if not len(repeated := np.flatnonzero(np.bincount(group) > 1)):
        return None
    example = " and ".join(map(repr, names.filter(group == repeated[0]).to_pylist()[:2]))
    return (
        f"In {column!r}, {len(repeated):,} value(s) have spellings that differ only in letter case or a final point, "
        f"such as {example}. Each spelling counts on its own. If they are one, spell them alike in the source."
    )

"""`source.item_label`: the readable name of each item."""

from collections.abc import Sequence

import pyarrow as pa

from headframe.core.arrays import decoded
from headframe.ingest.limits import MAX_ITEMS
from headframe.schemas.errors import HeadframeError


def count_labels(items: pa.Array, labels: pa.Array) -> pa.Table:
    """The rows of each item and label."""
    rows = pa.table({"item": decoded(items), "label": decoded(labels), "rows": pa.repeat(1, len(items))})
    return add_counts([rows.drop_null()])


def add_counts(counts: Sequence[pa.Table]) -> pa.Table:
    sums = pa.concat_tables(counts).group_by(["item", "label"], use_threads=False).aggregate([("rows", "sum")])
    if len(sums) > MAX_ITEMS:
        raise HeadframeError(f"source.item_label gives the items over {MAX_ITEMS:,} names. Check that it names them.")
    return pa.table({"item": sums["item"], "label": sums["label"], "rows": sums["rows_sum"]})


def commonest_labels(counts: Sequence[pa.Table]) -> pa.Table:
    """An `item` and its `label` a row. Exports also put remarks such as "damaged" there, so the commonest wins."""
    ranked = add_counts(counts).sort_by([("rows", "descending"), ("label", "ascending")])
    first = ranked.group_by("item", use_threads=False).aggregate([("label", "first")])
    return pa.table({"item": first["item"], "label": first["label_first"]})

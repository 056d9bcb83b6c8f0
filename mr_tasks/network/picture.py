"""What the neural classifiers share in the report."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.charts import Plot, Series

MAX_LINES = 12
MAX_POINTS = 200


def lines(table: pa.Table, by: str, x: str, y: str) -> Iterator[tuple[list[float], list[float]]]:
    """The points of a line for each of the first values of `by`, thinned to what can be seen."""
    keys = table[by].fill_null(0)
    for key in keys.unique()[:MAX_LINES]:
        rows = table.filter(pc.equal(keys, key))
        rows = rows.take([*range(0, len(rows) - 1, 1 + len(rows) // MAX_POINTS), len(rows) - 1])
        yield rows[x].to_pylist(), rows[y].to_pylist()


def lines_caption(table: pa.Table, by: str, noun: str) -> str:
    count = len(table[by].fill_null(0).unique())
    cut = f", for the first {MAX_LINES} of {count:,}" if count > MAX_LINES else ""
    return f"A line per {noun}{cut}." if count > 1 else ""


def learning_curves(table: pa.Table) -> Iterator[Plot]:
    series = [Series(x, y, "thin", n) for n, (x, y) in enumerate(lines(table, "network", "epoch", "validation_loss"))]
    if series:
        caption = lines_caption(table, "network", "network")
        yield Plot("Back-propagation", caption, series=series, x_label="epoch", y_label="validation loss")

"""The report's charts of how well a model does: importance, confusion, ranking, calibration and segments."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.charts import Bar, Bars, Chart, Listing, Plot, Series, Trained
from headframe.report.sections import title

SHOWN_CLASSES = 26
SHOWN_COLUMNS = 15
FEWEST_CALIBRATION_ROWS = 20


@dataclass(frozen=True, kw_only=True)
class Confusion(Chart):
    classes: list[str]
    counts: dict[tuple[str, str], float]
    totals: dict[str, float]
    precision: dict[str, float]
    recall: dict[str, float]


def importance_bars(trained: Trained) -> Iterator[Chart]:
    ranked = sorted(trained.by_label("importance").items(), key=lambda item: -item[1])
    if not ranked:
        return
    rows = "test" if trained.part == "test" else "training"
    shown = f" The first {SHOWN_COLUMNS} of {len(ranked)} measured." if len(ranked) > SHOWN_COLUMNS else ""
    yield Bars(
        "Columns by importance",
        f"The rise in log loss on {rows} rows when the column's values are shuffled.{shown}",
        bars=[Bar(name, [max(rise, 0)], f"{rise:z.4f}") for name, rise in ranked[:SHOWN_COLUMNS]],
    )


def confusion_charts(trained: Trained) -> Iterator[Chart]:
    counts = {(str(row.label), str(row.predicted)): row.value for row in trained.metrics if row.metric == "confusion"}
    totals: dict[str, float] = defaultdict(float)
    for (actual, predicted), rows in counts.items():
        totals[actual] += rows
        totals[predicted] += 0
    if not totals:
        return
    commonest = sorted(totals, key=totals.__getitem__, reverse=True)[:SHOWN_CLASSES]
    shown = f" The {len(commonest)} commonest of {len(totals)} classes." if len(totals) > len(commonest) else ""
    yield Confusion(
        "Confusion matrix",
        f"The {trained.part} rows by their class (down) and the class predicted (across).{shown}",
        # By length first, so that class 10 follows class 9.
        classes=sorted(commonest, key=lambda name: (len(name) * name.isdecimal(), name)),
        counts=counts,
        totals=totals,
        precision=trained.by_label("precision"),
        recall=trained.by_label("recall"),
    )


def ranking_charts(trained: Trained) -> Iterator[Chart]:
    if not (lifts := trained.by_label("lift")):
        return
    sought = next(row.predicted for row in trained.metrics if row.metric == "lift")
    subject = "All classes pooled, each against the rest." if sought is None else f"Of the class {sought}."
    precisions = trained.by_label("precision_at_recall")
    series = [Series([*map(float, precisions)], [*precisions.values()], name="by threshold")]
    if sought is not None:
        share = next(row.value for row in trained.metrics if row.metric == "baseline_average_precision")
        series.append(Series([0, 1], [share, share], "thin", 1, "baseline"))
        recall, precision = (trained.by_label(name).get(sought) for name in ("recall", "precision"))
        if recall is not None and precision is not None:
            series.append(Series([recall], [precision], "dots", 2, "as predicted"))
    yield Plot("Precision and recall", subject, series=series, x_label="recall", y_label="precision")

    x, y = _calibration_points(trained)
    ideal = [0, max(x + y)]
    yield Plot(
        "Calibration",
        f"{subject} A point for each range of probability.",
        series=[Series(ideal, ideal, "thin", 1, "ideal"), Series(x, y, name="model"), Series(x, y, "dots")],
        x_label="probability given",
        y_label="share observed",
    )
    yield Bars(
        "Lift by decile",
        f"{subject} How many times as common it is in each tenth of the rows, the most probable first.",
        bars=[Bar(decile, [lift], f"{lift:.2f}") for decile, lift in lifts.items()],
    )


def _calibration_points(trained: Trained) -> tuple[list[float], list[float]]:
    """From the most probable down. A range with too few rows to show a share is joined with the next."""
    rows, expected, observed = (trained.by_label(f"calibration_{name}") for name in ("rows", "expected", "observed"))
    sums: list[np.ndarray] = []
    for low in reversed(rows):
        if not sums or sums[-1][0] >= FEWEST_CALIBRATION_ROWS:
            sums.append(np.zeros(3))
        sums[-1] += rows[low] * np.array([1, expected[low], observed[low]])
    return [each[1] / each[0] for each in sums], [each[2] / each[0] for each in sums]


def segment_listings(metrics: pa.Table, shown: list[str]) -> Iterator[Chart]:
    """The `shown` metrics, for each column of `evaluate.segments`. The largest segments come first."""
    figures: dict[str, dict[str | None, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in metrics.filter((pc.field("part") == "segment") & pc.field("label").is_null()).to_pylist():
        figures[row["segment"]][row["segment_value"]][row["metric"]] = row["value"]
    for column, values in figures.items():
        names = ["rows", *(name for name in shown if any(name in each for each in values.values()))]
        largest = sorted(values.items(), key=lambda item: -item[1]["rows"])
        yield Listing(
            f"By {column}",
            header=[column, *map(title, names)],
            rows=[["(missing)" if value is None else value, *map(each.get, names)] for value, each in largest],
            gauge=title(names[:2][-1]),
        )

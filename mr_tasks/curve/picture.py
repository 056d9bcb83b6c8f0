"""Curve regression in the report: the fit against the data, its coefficients, and the clusters of the splits' fits."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import numbers
from headframe.core.charts import Chart, Listing, Plot, Series, Trained

DOTS = 600
SHOWN_TERMS = 20


def picture(trained: Trained) -> Iterator[Chart]:
    [settings] = trained.tables["settings"].to_pylist()
    chosen = np.arange(0, len(trained.sample), -(-len(trained.sample) // DOTS))
    [rows] = trained.sample.take(chosen).combine_chunks().to_batches()
    if [column.kind for column in trained.model.inputs] == ["numeric"]:
        yield _fitted_curve(trained, rows, settings["target"], settings["family"])
    else:
        yield _actual_against_predicted(trained, rows, settings["target"], settings["family"])
    yield from _clusters(trained.tables["split_fits"], trained.tables["clusters"])

    terms = trained.tables["coefficients"]
    yield Listing(
        "Coefficients",
        "In the data's own units." + (f" The first {SHOWN_TERMS} of {len(terms)}." if len(terms) > SHOWN_TERMS else ""),
        header=["Term", "Estimate", "Standard error", "p-value"],
        rows=[
            [row["term"], row["estimate"], row["std_error"], _p_value(row["p_value"])]
            for row in terms.slice(0, SHOWN_TERMS).to_pylist()
        ],
    )
    if len(families := trained.tables["families"].to_pylist()) > 1:
        yield Listing(
            "Families compared",
            header=["Family", "Degree", "Validation RMSE", "Outcome"],
            rows=[
                [
                    row["family"],
                    row["degree"],
                    row["validation_rmse"],
                    "chosen" if row["chosen"] else row["fault"] or "",
                ]
                for row in families
            ],
        )


def _p_value(p: float | None) -> str | float | None:
    return "< 0.0001" if p is not None and p < 1e-4 else p


def _fitted_curve(trained: Trained, rows: pa.RecordBatch, target: str, family: str) -> Plot:
    name = trained.model.inputs[0].name
    x = numbers(rows[name])
    known = x[~np.isnan(x)]
    grid = np.linspace(known.min(), known.max(), 120) if len(known) else np.zeros(1)
    answer = trained.model.predict(pa.record_batch({name: grid}))
    fit, lower, upper = (numbers(answer[key]) for key in ("prediction", "lower", "upper"))
    interval = f"{trained.model.confidence:.0%} interval"
    series = [
        Series(np.r_[grid, grid[::-1]], np.r_[lower, upper[::-1]], "area", 1, interval),
        Series(x, numbers(rows[target]), "cloud", 0, "rows"),
        Series(grid, fit, "line", 1, f"{family} fit"),
    ]
    return Plot("Fitted curve", f"Over {len(rows)} of the rows.", series=series, x_label=name, y_label=target)


def _actual_against_predicted(trained: Trained, rows: pa.RecordBatch, target: str, family: str) -> Plot:
    actual, predicted = numbers(rows[target]), numbers(trained.model.predict(rows)["prediction"])
    ends = [actual.min(), actual.max()]
    return Plot(
        "Actual against predicted",
        f"The {family} fit, over {len(rows)} of the rows.",
        series=[Series(predicted, actual, "cloud", 0, "rows"), Series(ends, ends, "thin", 1, "a perfect fit")],
        x_label=f"predicted {target}",
        y_label=target,
    )


def _clusters(split_fits: pa.Table, centres: pa.Table) -> Iterator[Plot]:
    """The splits' fits in the plane of the first two terms; with one term, against the split's number."""
    if not (terms := centres["term"].unique().to_pylist()[:2]):
        return
    fits: dict[int, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in split_fits.filter(pc.field("term").isin(terms)).to_pylist():
        if row["cluster"] is not None:
            fits[row["cluster"]][row["split"]].append(row["estimate"])
    series = []
    for cluster, splits in sorted(fits.items()):
        points = np.array([[split, *estimates][-2:] for split, estimates in splits.items()], float)[:DOTS]
        name = f"cluster {cluster}: {len(splits)} split{'s' * (len(splits) > 1)}"
        series.append(Series(points[:, 0], points[:, 1], "dots", cluster, name))
    x_label, y_label = ["split", *terms][-2:]
    caption = "A dot per split, at its own fit's coefficients."
    caption += f" At most {DOTS} of a cluster." * any(len(splits) > DOTS for splits in fits.values())
    caption += " Only the first two terms are drawn." * (len(centres["term"].unique()) > 2)
    yield Plot("Clusters of local fits", caption, series=series, x_label=x_label, y_label=y_label)

"""E-Bat in the report: the features that the swarms chose, and how the searches converged."""

from collections.abc import Iterator

import pyarrow.compute as pc

from headframe.core.charts import Bar, Bars, Chart, Plot, Series, Trained
from headframe.mr_tasks.network.picture import learning_curves, lines, lines_caption

SHOWN_FEATURES = 24
_SEARCHES = {"features": "Search for features", "weights": "Search for weights"}


def picture(trained: Trained) -> Iterator[Chart]:
    features = trained.tables["features"].sort_by([("selected", "descending"), ("votes", "descending")]).to_pylist()
    bars = [
        Bar(
            row["feature"],
            [row["votes"], 0] if row["selected"] else [0, row["votes"]],
            f"{row['votes']} of {row['splits']}",
        )
        for row in features[:SHOWN_FEATURES]
    ]
    kept = sum(row["selected"] for row in features)
    caption = f"{kept} of {len(features)} were kept. A bar counts the searches that chose the feature."
    caption += f" The first {SHOWN_FEATURES} are shown." * (len(features) > SHOWN_FEATURES)
    yield Bars("Features", caption, bars=bars, legend=["kept", "dropped"])

    history = trained.tables["convergence"]
    for search, title in _SEARCHES.items():
        rows = history.filter(pc.equal(history["search"], search))
        series = [
            Series(x, y, "thin", colour, name)
            for colour, name, column in ((1, "swarm's mean", "mean_fitness"), (0, "best bat", "best_fitness"))
            for x, y in lines(rows, "split", "iteration", column)
        ]
        if series:
            yield Plot(
                title, lines_caption(rows, "split", "search"), series=series, x_label="iteration", y_label="fitness"
            )
    yield from learning_curves(trained.tables["learning_curve"])

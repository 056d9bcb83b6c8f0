"""CPBPNN in the report: the cascade as a funnel."""

from collections.abc import Iterator

from headframe.core.charts import Bar, Bars, Chart, Trained
from headframe.mr_tasks.network.picture import learning_curves

SHOWN_ROUNDS = 30


def picture(trained: Trained) -> Iterator[Chart]:
    rows_in, accepted, correct = (trained.by_label(f"round_{name}") for name in ("rows_in", "accepted", "correct"))
    bars = []
    for step in trained.tables["rounds"].slice(0, SHOWN_ROUNDS).to_pylist():
        if (key := str(step["round"])) in rows_in:
            parts = [correct[key], accepted[key] - correct[key], rows_in[key] - accepted[key]]
            label = f"{key}. class {step['class']}"
            bars.append(Bar(label, parts, f"{accepted[key]:,.0f} of {rows_in[key]:,.0f}"))
    if bars:
        shown = f" The first {len(bars)} of {len(rows_in)} rounds." if len(rows_in) > len(bars) else ""
        yield Bars(
            "The cascade",
            f"Each round takes the {trained.part} rows that it finds to be its class, and passes on the rest.{shown}",
            bars=bars,
            legend=["accepted rightly", "accepted wrongly", "passed on"],
        )
    yield from learning_curves(trained.tables["learning_curve"])

"""Apriori in the report. A model may hold millions of rules, so only the few that are drawn leave Arrow."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from headframe.core.charts import Bar, Bars, Chart, Listing, Plot, Series, Trained
from headframe.mr_tasks.apriori.labels import ADDED

TOP = 12
DOTS = 600


def picture(trained: Trained) -> Iterator[Chart]:
    rules = trained.tables["rules"]
    if rules.num_rows:
        yield from _of_rules(rules)
    else:
        yield Chart("No rules", "No rule passes the thresholds. Lower min_support or min_confidence.")
    yield from _of_rankings(trained.tables["rankings"])
    if lengths := trained.by_label("itemsets"):
        bars = [Bar(f"{length} item{'s' * (length != '1')}", [n], f"{n:,.0f}") for length, n in lengths.items()]
        yield Bars("Frequent itemsets by length", bars=bars)


def _of_rankings(rankings: pa.Table) -> Iterator[Chart]:
    best: dict[str, Bar] = {}
    for row in rankings.drop_null().sort_by([("validation_hit_rate", "descending")]).to_pylist():
        rate = row["validation_hit_rate"]
        best.setdefault(row["method"], Bar(row["method"] + " (chosen)" * row["chosen"], [rate], f"{rate:.1%}"))
    if len(best) > 1:
        yield Bars("Rankings compared", "Each one's best hit rate on validation baskets.", bars=list(best.values()))


def _of_rules(rules: pa.Table) -> Iterator[Chart]:
    lift, support, confidence = (rules[name].to_numpy() for name in ("lift", "support", "confidence"))
    # Among equals the table's own order decides, which puts the surest first.
    contenders = np.flatnonzero(lift >= np.partition(lift, -min(TOP, len(lift)))[-min(TOP, len(lift))])
    top = contenders[np.argsort(-lift[contenders], kind="stable")[:TOP]]
    measures = {"Lift": "lift", "Confidence": "confidence", "Baskets": "count"}
    if rules["test_confidence"].null_count < len(rules):
        measures["Held-out confidence"] = "test_confidence"
    rows = [rules.slice(row, 1).to_pylist()[0] for row in top]
    sides = [labels if labels in rules.column_names else items for items, labels in ADDED["rules"].items()]
    yield Listing(
        "Rules by lift",
        f"The top {len(top)} of {len(rules):,}. Lift is how many times likelier the first items make the second.",
        header=["Baskets with", "Also hold", *measures],
        rows=[[*(", ".join(row[side]) for side in sides), *map(row.get, measures.values())] for row in rows],
        gauge="Lift",
    )
    spread = np.arange(0, len(rules), -(-len(rules) // DOTS))
    yield Plot(
        "Support and confidence",
        "A dot per rule." if len(spread) == len(rules) else f"An even sample of {len(spread)} rules.",
        series=[
            Series(support[spread], confidence[spread], "cloud", 0, "rules"),
            Series(support[top], confidence[top], "dots", 1, "top by lift"),
        ],
        x_label="support",
        y_label="confidence",
    )

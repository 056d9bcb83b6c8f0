"""Chi in the report: the rules that matter most, and the labels that they speak in."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from headframe.core.charts import Chart, Gallery, Listing, Plot, Series, Trained
from headframe.mr_tasks.chi.tables import read_reasoning

TOP_RULES = 10
SHOWN_COLUMNS = 12


def picture(trained: Trained) -> Iterator[Chart]:
    rules = trained.tables["rules"]
    top = rules.slice(0, TOP_RULES).to_pylist()
    voting = " The rules that a row fires vote on its class." if read_reasoning(rules) == "additive" else ""
    yield Listing(
        "Top rules",
        f"The {len(top)} most important of {len(rules):,}. Weight is a rule's certainty; support, its rows.{voting}",
        header=["If", "Then", "Weight", "Support"],
        rows=[[_conditions(rule), rule["consequent"], rule["weight"], rule["support"]] for rule in top],
        gauge="Weight",
    )
    labels = trained.tables["labels"].to_pylist()
    columns = [list(group) for _, group in groupby(labels, lambda label: label["column"])]
    if columns:
        shown = f" The first {SHOWN_COLUMNS} of {len(columns)} columns." if len(columns) > SHOWN_COLUMNS else ""
        charts = [_fuzzy_sets(c) if c[0]["kind"] == "numeric" else _category_sets(c) for c in columns[:SHOWN_COLUMNS]]
        yield Gallery("Fuzzy partitions", f"How far each value belongs to each label.{shown}", charts=charts)


def _conditions(rule: dict[str, Any]) -> str:
    return " and ".join(f"{part['column']} is {part['label']}" for part in rule["antecedents"]) or "always"


def _fuzzy_sets(labels: list[dict[str, Any]]) -> Plot:
    """A trapezoid per label, whose slopes reach to the cores on either side."""
    feet_below = [labels[0]["core_low"], *(label["core_high"] for label in labels[:-1])]
    feet_above = [*(label["core_low"] for label in labels[1:]), labels[-1]["core_high"]]
    series = [
        Series(
            [below, label["core_low"], label["core_high"], above],
            [0, 1, 1, 0],
            "area",
            colour=label["label_id"],
            name=label["label"] if len(labels) <= 5 else "",
        )
        for label, below, above in zip(labels, feet_below, feet_above, strict=True)
    ]
    return Plot(labels[0]["column"], f"{len(labels)} labels" if len(labels) > 5 else "", series=series)


def _category_sets(labels: list[dict[str, Any]]) -> Chart:
    names = "; ".join(" or ".join(label["categories"][:8]) for label in labels[:8])
    cut = len(labels) > 8 or any(len(label["categories"]) > 8 for label in labels)
    return Chart(labels[0]["column"], f"{len(labels)} crisp labels: {names}{' ...' if cut else ''}")

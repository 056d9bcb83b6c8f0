"""Chi in the report: the rules that matter most, and the labels that they speak in."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from headframe.core.charts import Chart, Gallery, Listing, Plot, Series, Trained
from headframe.mr_tasks.chi.compact.model import CompactModel

TOP_RULES = 10
SHOWN_COLUMNS = 12
SHOWN_LABELS = 8

Row = dict[str, Any]


def picture(trained: Trained) -> Iterator[Chart]:
    is_compact, rules = isinstance(trained.model, CompactModel), trained.tables["rules"]
    if top := rules.slice(0, TOP_RULES).to_pylist():
        yield Listing(
            "Top rules",
            f"The {len(top)} most important of {len(rules):,}. {_reasoning(top[0])} Coverage is the share of "
            f"{'held-out' if top[0]['measured_on'] == 'test' else 'training'} rows that match, precision the share of "
            "those in the rule's class, and lift how many times the usual share that is.",
            header=["If", "Then", "Weight", "Coverage", "Precision", "Lift"],
            rows=[
                [_conditions(rule), rule["consequent"], *map(rule.get, ("weight", "coverage", "precision", "lift"))]
                for rule in top
            ],
            gauge="Weight",
        )
    columns = [list(group) for _, group in groupby(trained.tables["labels"].to_pylist(), lambda label: label["column"])]
    if columns:
        shown = f" The first {SHOWN_COLUMNS} of {len(columns)} columns." if len(columns) > SHOWN_COLUMNS else ""
        draw = _trapezoids if is_compact else _fuzzy_sets
        charts = [
            draw(c) if any(each["core_low"] is not None for each in c) else _crisp(c) for c in columns[:SHOWN_COLUMNS]
        ]
        yield Gallery("Fuzzy labels", f"How far each value belongs to each label.{shown}", charts=charts)


def _reasoning(rule: Row) -> str:
    if rule["rule_base"] == "compact":
        return "Every rule that a row matches adds its weight to the score of its class."
    return "The rules that a row fires vote." if rule["reasoning"] == "additive" else "A row's strongest rule decides."


def _conditions(rule: Row) -> str:
    return " and ".join(f"{part['column']} is {part['label']}" for part in rule["antecedents"]) or "always"


def _trapezoids(labels: list[Row]) -> Plot:
    """A compact base's. An open side runs a little past the outermost bound."""
    shaped = [label for label in labels if label["core_low"] is not None]
    corners = [[label[name] for name in ("fade_low", "core_low", "core_high", "fade_high")] for label in shaped]
    bounds = [bound for each in corners for bound in each if math.isfinite(bound)]
    margin = max(bounds) / 10 - min(bounds) / 10
    low, high = min(bounds) - margin, max(bounds) + margin
    series = [
        Series(
            [min(max(x, low), high) for x in xs],
            [0, 1, 1, 0],
            "area",
            colour=index,
            name=label["word"] or label["label"],
        )
        for index, (label, xs) in enumerate(zip(shaped, corners, strict=True))
    ]
    return Plot(labels[0]["column"], series=series)


def _fuzzy_sets(labels: list[Row]) -> Plot:
    """A grid's: a trapezoid per label, whose slopes reach to the cores on either side."""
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


def _crisp(labels: list[Row]) -> Chart:
    names = "; ".join(label["label"] for label in labels[:SHOWN_LABELS])
    more = f"; and {len(labels) - SHOWN_LABELS:,} more" if labels[SHOWN_LABELS:] else ""
    return Chart(labels[0]["column"], f"Crisp labels: {names}{more}")

"""A compact base's published tables."""

from itertools import groupby

import numpy as np
import pyarrow as pa

from headframe.core.dataset import Column
from headframe.mr_tasks.chi import model
from headframe.mr_tasks.chi.compact.labels import Antecedent, Label

RULES = pa.schema([*model.RULES, ("weights", pa.map_(pa.string(), pa.float64()))])
LABELS = pa.schema(
    [
        *model.LABELS,
        ("fade_low", pa.float64()),
        ("fade_high", pa.float64()),
        ("word", pa.string()),
        ("missing", pa.bool_()),
        ("negated", pa.bool_()),
    ]
)
CATEGORIES = pa.schema([("column", pa.string()), ("categories", pa.list_(pa.string()))])
_CORNERS = ("fade_low", "core_low", "core_high", "fade_high")


def label_ids(antecedents: list[Antecedent]) -> dict[Label, int]:
    """Each column's labels are numbered from 0, from low to high."""
    labels = dict.fromkeys(label for antecedent in antecedents for label in antecedent)
    in_order = sorted(labels, key=lambda label: (label.column.name, label.corners, label.text))
    return {label: number for _, own in groupby(in_order, lambda each: each.column) for number, label in enumerate(own)}


def rules_table(
    antecedents: list[Antecedent],
    ids: dict[Label, int],
    weights: np.ndarray,
    classes: list[str],
    support: np.ndarray,
    texts: pa.Array,
) -> pa.Table:
    columns = [
        range(len(antecedents)),
        [[(label.column.name, label.text) for label in antecedent] for antecedent in antecedents],
        [[ids[label] for label in antecedent] for antecedent in antecedents],
        [classes[each] for each in weights.argmax(axis=0)],
        weights.max(axis=0),
        support,
        texts,
        [list(zip(classes, own, strict=True)) for own in weights.T.tolist()],
    ]
    return pa.table(columns, schema=RULES)


def labels_table(ids: dict[Label, int]) -> pa.Table:
    rows = [
        {**vars(label), **vars(label.column), **dict(zip(_CORNERS, label.corners, strict=False))}
        | {"column": label.column.name, "label_id": number, "label": label.text}
        for label, number in ids.items()
    ]
    return pa.Table.from_pylist(rows, LABELS)


def categories_table(known: dict[str, pa.Array]) -> pa.Table:
    return pa.table([list(known), [each.to_pylist() for each in known.values()]], schema=CATEGORIES)


def read_antecedents(rules: pa.Table, labels: pa.Table) -> list[Antecedent]:
    by_id = {
        (row["column"], row["label_id"]): Label(
            Column(row["column"], row["kind"], row["source_type"]),
            row["word"],
            tuple(row[corner] for corner in _CORNERS if row[corner] is not None),
            tuple(row["categories"]),
            row["missing"],
            row["negated"],
        )
        for row in labels.to_pylist()
    }
    return [
        tuple(
            by_id[part["column"], number] for part, number in zip(rule["antecedents"], rule["label_ids"], strict=True)
        )
        for rule in rules.select(["antecedents", "label_ids"]).to_pylist()
    ]


def read_weights(rules: pa.Table, classes: list[str]) -> np.ndarray:
    return rules["weights"].combine_chunks().items.to_numpy().reshape(len(rules), len(classes)).T.copy()


def read_categories(table: pa.Table) -> dict[str, pa.Array]:
    return {row["column"]: pa.array(row["categories"], pa.string()) for row in table.to_pylist()}

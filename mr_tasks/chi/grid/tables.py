"""A grid's published tables."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.dataset import Column
from headframe.mr_tasks.chi.grid.partitions import CategorySets, FuzzySets, Partition
from headframe.mr_tasks.chi.grid.rules import Rules
from headframe.mr_tasks.chi.model import LABELS, RULES
from headframe.mr_tasks.chi.params import Reasoning

MISSING_LABEL = "missing"
CHUNK_RULES = 10_000
"""Keeps each array of text far below Arrow's 2 GiB."""


def sentences(rules: Rules, partitions: Sequence[Partition], target: Column, classes: list[str]) -> pa.Array:
    """IF age is low AND plan is basic THEN churned is yes"""
    conditions = [
        pa.array([f"{'AND' if index else 'IF'} {partition.column.name} is {name}" for name in _names(partition)])
        for index, partition in enumerate(partitions)
    ]
    conclusions = pa.array([f"{'THEN' if partitions else 'ALWAYS'} {target.name} is {name}" for name in classes])
    clauses = [options.take(labels) for options, labels in zip(conditions, rules.antecedents.T, strict=True)]
    return pc.binary_join_element_wise(*clauses, conclusions.take(rules.consequents), " ")


def rules_table(rules: Rules, partitions: Sequence[Partition], target: Column, classes: list[str]) -> pa.Table:
    conditions = pa.array(
        [(partition.column.name, name) for partition in partitions for name in _names(partition)],
        RULES.field("antecedents").type.value_type,
    )
    first_condition = np.cumsum([0, *(len(partition) + 1 for partition in partitions)])[:-1]
    batches = []
    for start in range(0, len(rules), CHUNK_RULES):
        ids = np.arange(start, min(start + CHUNK_RULES, len(rules)))
        chunk = rules.take(ids)
        offsets = pa.array(np.arange(len(ids) + 1) * len(partitions), pa.int32())
        columns = [
            ids,
            pa.ListArray.from_arrays(offsets, conditions.take((chunk.antecedents + first_condition).ravel())),
            pa.ListArray.from_arrays(offsets, chunk.antecedents.ravel().astype(np.int32)),
            pa.array(classes).take(chunk.consequents),
            chunk.weights,
            chunk.support,
            sentences(chunk, partitions, target, classes),
        ]
        batches.append(pa.record_batch(columns, RULES))
    return pa.Table.from_batches(batches, RULES)


def read_rules(table: pa.Table, columns: int, classes: list[str]) -> Rules:
    labels = pc.list_flatten(table["label_ids"]).to_numpy()
    return Rules(
        labels.astype(np.uint16).reshape(table.num_rows, columns),
        pc.index_in(table["consequent"], pa.array(classes)).to_numpy().copy(),
        table["support"].to_numpy().copy(),
        table["weight"].to_numpy().copy(),
    )


def read_reasoning(rules: pa.Table) -> Reasoning:
    """Store format 1 has no such column, and only the winning rule."""
    return rules["reasoning"][0].as_py() if len(rules) and "reasoning" in rules.column_names else "winner"


def labels_table(partitions: Sequence[Partition]) -> pa.Table:
    rows = []
    for partition in partitions:
        column, names = partition.column, partition.names()
        shared = {"column": column.name, "kind": column.kind, "source_type": column.source_type}
        if isinstance(partition, FuzzySets):
            for label, (low, high) in zip(partition.labels, partition.cores, strict=True):
                rows.append({**shared, "label_id": label, "label": names[label], "core_low": low, "core_high": high})
        else:
            for label, group in enumerate(partition.groups):
                rows.append({**shared, "label_id": label, "label": names[label], "categories": group})
    return pa.Table.from_pylist(rows, LABELS)


def read_partitions(table: pa.Table) -> list[Partition]:
    return [
        _fuzzy_sets(column, list(labels))
        if column.kind == "numeric"
        else CategorySets(column, [label["categories"] for label in labels])
        for column, labels in groupby(
            table.to_pylist(), lambda row: Column(row["column"], row["kind"], row["source_type"])
        )
    ]


def _fuzzy_sets(column: Column, labels: list[dict[str, Any]]) -> FuzzySets:
    cores = np.array([[label["core_low"], label["core_high"]] for label in labels])
    return FuzzySets(column, cores, folded=labels[0]["label_id"] > 0)


def _names(partition: Partition) -> list[str]:
    return [*partition.names(), MISSING_LABEL]

"""The paper's knowledge base: partitions and rules."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from headframe.core.classifier import Classifier, Decisions, read_classes
from headframe.core.dataset import Column
from headframe.core.model import TableReader
from headframe.mr_tasks.chi import tables
from headframe.mr_tasks.chi.params import Reasoning
from headframe.mr_tasks.chi.partitions import NO_LABEL, Partition, ordered_labels, positions_of
from headframe.mr_tasks.chi.rules import Rules, infer
from headframe.schemas.metrics import Metric


@dataclass(frozen=True)
class ChiModel(Classifier):
    class_rows: list[int]
    partitions: list[Partition]
    rules: Rules
    reasoning: Reasoning

    @property
    def inputs(self) -> list[Column]:
        return [partition.column for partition in self.partitions]

    def decide(self, rows: pa.RecordBatch) -> Decisions:
        positions = positions_of(rows, self.partitions)
        unseen = (positions == NO_LABEL).any(axis=0)
        if not self.rules:
            majority = np.full(rows.num_rows, np.argmax(self.class_rows))
            return Decisions(majority, np.zeros(rows.num_rows, bool), unseen, {"score": np.zeros(rows.num_rows)})
        winner, score, outright = infer(self.rules, positions, ordered_labels(self.partitions), self.reasoning)
        return Decisions(self.rules.consequents[winner], outright, unseen, {"rule": winner, "score": score})

    def explain(self, decisions: Decisions) -> dict[str, pa.Array]:
        score = pa.array(decisions.detail["score"])
        if not self.rules:
            return {
                "rule": pa.nulls(len(score), pa.int64()),
                "rule_text": pa.nulls(len(score), pa.string()),
                "score": score,
            }
        fired = pa.array(decisions.detail["rule"]).dictionary_encode()
        text = tables.sentences(
            self.rules.take(fired.dictionary.to_numpy()), self.partitions, self.target, self.classes
        )
        return {"rule": pa.array(decisions.detail["rule"]), "rule_text": text.take(fired.indices), "score": score}

    def summary(self) -> list[Metric]:
        return [Metric("rules", len(self.rules)), Metric("columns", len(self.partitions))]

    def to_tables(self) -> dict[str, pa.Table]:
        rules = tables.rules_table(self.rules, self.partitions, self.target, self.classes)
        return {
            "rules": rules.append_column("reasoning", pa.repeat(self.reasoning, len(rules))),
            "labels": tables.labels_table(self.partitions),
            "classes": self.classes_table().append_column("rows", pa.array(self.class_rows)),
        }

    @classmethod
    def from_tables(cls, read: TableReader) -> Self:
        class_table, rule_table = read("classes"), read("rules")
        target, classes = read_classes(class_table)
        partitions = tables.read_partitions(read("labels"))
        rules = tables.read_rules(rule_table, len(partitions), classes)
        return cls(
            target, classes, class_table["rows"].to_pylist(), partitions, rules, tables.read_reasoning(rule_table)
        )

"""The paper's knowledge base: partitions and rules."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from headframe.core.classifier import Classifier, Decisions, read_classes
from headframe.core.dataset import Column
from headframe.core.model import TableReader
from headframe.mr_tasks.chi import tables
from headframe.mr_tasks.chi.params import Reasoning
from headframe.mr_tasks.chi.partitions import NO_LABEL, Partition, ordered_labels, positions_of
from headframe.mr_tasks.chi.rules import Inference, Rules, infer
from headframe.mr_tasks.chi.trie import NONE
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
        if self.rules:
            winner, score, covered, strengths, _ = self.infer(positions)
            classes = self.rules.consequents[winner]
        else:
            winner, score, covered = np.full(len(rows), NONE), np.zeros(len(rows)), np.zeros(len(rows), bool)
            strengths = np.repeat(self._priors[:, None], len(rows), axis=1)
            classes = np.full(len(rows), np.argmax(self.class_rows))
        probabilities, unseen = self.calibration.probabilities(strengths), (positions == NO_LABEL).any(axis=0)
        detail = {"rule": winner, "score": score, "positions": positions}
        return Decisions(classes, strengths, probabilities, covered, unseen, detail)

    def overrule(self, decisions: Decisions, classes: np.ndarray) -> Decisions:
        """A row whose class has changed cites the strongest rule of its new class, if it fires any."""
        rule, score, positions = (decisions.detail[name] for name in ("rule", "score", "positions"))
        changed = classes != decisions.classes
        rule, score = np.where(changed, NONE, rule), np.where(changed, 0, score)
        for label in np.intersect1d(classes[changed], self.rules.consequents):
            rows, own = np.flatnonzero(changed & (classes == label)), np.flatnonzero(self.rules.consequents == label)
            found = replace(self, rules=self.rules.take(own), reasoning="winner").infer(positions.take(rows, axis=1), 0)
            rule[rows], score[rows] = np.where(found.winner == NONE, NONE, own[found.winner]), found.score
        return replace(decisions, classes=classes, detail={"rule": rule, "score": score})

    def infer(self, positions: np.ndarray, nearest_rows: int | None = None) -> Inference:
        return infer(self.rules, positions, ordered_labels(self.partitions), self.reasoning, self._priors, nearest_rows)

    @property
    def _priors(self) -> np.ndarray:
        """The classes' shares of the weighted training rows."""
        return self.class_rows * self.decision.weights / (self.class_rows @ self.decision.weights)

    def explain(self, decisions: Decisions) -> dict[str, pa.Array]:
        rule = pa.array(decisions.detail["rule"], mask=decisions.detail["rule"] == NONE)
        fired = rule.dictionary_encode()
        cited = self.rules.take(fired.dictionary.to_numpy())
        text = tables.sentences(cited, self.partitions, self.target, self.classes).take(fired.indices)
        return {"rule": rule, "rule_text": text, "score": pa.array(decisions.detail["score"])}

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
        fields, partitions = read_classes(class_table), tables.read_partitions(read("labels"))
        return cls(
            **fields,
            class_rows=class_table["rows"].to_pylist(),
            partitions=partitions,
            rules=tables.read_rules(rule_table, len(partitions), fields["classes"]),
            reasoning=tables.read_reasoning(rule_table),
        )

"""The paper's knowledge base: partitions and rules."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from headframe.core import reasons
from headframe.core.classifier import Decisions
from headframe.core.dataset import Column
from headframe.core.model import TableReader
from headframe.mr_tasks.chi.grid import tables
from headframe.mr_tasks.chi.grid.partitions import NO_LABEL, Partition, ordered_labels, positions_of
from headframe.mr_tasks.chi.grid.rules import Inference, Rules, infer, matching_sums
from headframe.mr_tasks.chi.grid.trie import NONE
from headframe.mr_tasks.chi.model import ChiModel
from headframe.mr_tasks.chi.params import Reasoning
from headframe.schemas.metrics import Metric


@dataclass(frozen=True)
class GridModel(ChiModel):
    partitions: list[Partition]
    rules: Rules
    reasoning: Reasoning

    @property
    def inputs(self) -> list[Column]:
        return [partition.column for partition in self.partitions]

    @property
    def consequents(self) -> np.ndarray:
        return self.rules.consequents

    def decide(self, rows: pa.RecordBatch) -> Decisions:
        positions = positions_of(rows, self.partitions)
        if self.rules:
            winner, score, covered, strengths, _, cited, sizes = self.infer(positions, cite=reasons.MAX_REASONS)
            classes = self.rules.consequents[winner]
        else:
            winner, score, covered = np.full(len(rows), NONE), np.zeros(len(rows)), np.zeros(len(rows), bool)
            strengths = np.repeat(self._priors[:, None], len(rows), axis=1)
            classes = np.full(len(rows), np.argmax(self.class_rows))
            cited, sizes = reasons.largest(np.empty((0, len(rows)), np.float32))
        probabilities, unseen = self.calibration.probabilities(strengths), (positions == NO_LABEL).any(axis=0)
        detail = {"rule": winner, "score": score, "positions": positions, "cited": cited, "sizes": sizes}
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
        return replace(decisions, classes=classes, detail=decisions.detail | {"rule": rule, "score": score})

    def infer(self, positions: np.ndarray, nearest_rows: int | None = None, cite: int = 0) -> Inference:
        ordered = ordered_labels(self.partitions)
        return infer(self.rules, positions, ordered, self.reasoning, self._priors, nearest_rows, cite)

    @property
    def _priors(self) -> np.ndarray:
        """The classes' shares of the weighted training rows."""
        return self.class_rows * self.decision.weights / (self.class_rows @ self.decision.weights)

    def explain(self, decisions: Decisions) -> dict[str, pa.Array]:
        rule, cited, sizes = (decisions.detail[name] for name in ("rule", "cited", "sizes"))
        # Only the rules in use get a text. The extra last entry is for `NONE`, which indexes from the end.
        in_use = np.zeros(len(self.rules) + 1, bool)
        in_use[rule] = in_use[cited] = True
        texts = tables.sentences(
            self.rules.take(np.flatnonzero(in_use[:-1])), self.partitions, self.target, self.classes
        )
        text_of = np.append(in_use[:-1].cumsum() - 1, NONE).astype(np.int32)
        is_for = np.append(self.rules.consequents, NONE)[cited] == decisions.classes[:, None]
        return {
            "rule": pa.array(rule, mask=rule == NONE),
            "rule_text": texts.take(pa.array(text_of[rule], mask=rule == NONE)),
            "score": pa.array(decisions.detail["score"]),
            "reasons": reasons.reasons(texts, text_of[cited], np.where(is_for, sizes, -sizes)),
        }

    def matched(self, rows: pa.RecordBatch, truth: np.ndarray) -> np.ndarray:
        if not self.rules:
            return np.zeros((2, 0))
        # A class that training never met counts as one more.
        examples = positions_of(rows, self.partitions), np.where(truth < 0, len(self.classes), truth)
        sums, regions = matching_sums(self.rules, [examples], len(self.classes) + 1).sum(axis=-1), self.rules.regions[1]
        return np.array([sums.sum(axis=1)[regions], sums[regions, self.rules.consequents]])

    def summary(self) -> list[Metric]:
        return [Metric("rules", len(self.rules)), Metric("columns", len(self.partitions))]

    def to_tables(self) -> dict[str, pa.Table]:
        rules = tables.rules_table(self.rules, self.partitions, self.target, self.classes)
        return {
            "rules": self.rules_with_figures(rules, reasoning=self.reasoning, rule_base="grid"),
            "labels": tables.labels_table(self.partitions),
            "classes": self.classes_table(),
        }

    @classmethod
    def read(cls, shared: dict[str, Any], rules: pa.Table, read: TableReader) -> Self:
        partitions = tables.read_partitions(read("labels"))
        return cls(
            **shared,
            partitions=partitions,
            rules=tables.read_rules(rules, len(partitions), shared["classes"]),
            reasoning=tables.read_reasoning(rules),
        )

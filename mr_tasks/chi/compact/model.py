"""A compact rule base as a classifier: a class's score is its bias plus each rule's match times its weight."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from headframe.core import reasons
from headframe.core.arrays import unseen
from headframe.core.calibration import softmax
from headframe.core.classifier import Decisions
from headframe.core.dataset import Column
from headframe.core.model import TableReader
from headframe.mr_tasks.chi.compact import sums, tables
from headframe.mr_tasks.chi.compact.labels import Antecedent, Matcher
from headframe.mr_tasks.chi.grid.model import GridModel
from headframe.mr_tasks.chi.grid.partitions import CategorySets
from headframe.mr_tasks.chi.model import ChiModel
from headframe.schemas.metrics import Metric

BATCH_MATCHES = 1 << 21
NO_MATCH = "No rule matches, so the classes' biases decide"


@dataclass(frozen=True)
class CompactModel(ChiModel):
    antecedents: list[Antecedent]
    weights: np.ndarray
    """(classes, rules)"""
    bias: np.ndarray
    support: np.ndarray
    known: dict[str, pa.Array]
    """The categories that training met, by column."""

    @classmethod
    def without_rules(cls, even: GridModel) -> Self:
        """With the classes and categories of the grid that `domains` makes."""
        known = {
            each.column.name: pa.array([name for group in each.groups for name in group], pa.string())
            for each in even.partitions
            if isinstance(each, CategorySets)
        }
        shared = even.target, even.classes, even.calibration, even.decision, even.class_rows
        return cls(*shared, [], np.empty((len(even.classes), 0)), np.log(even.class_rows), np.empty(0, np.int64), known)

    def with_rules(self, antecedents: list[Antecedent], weights: np.ndarray, support: np.ndarray) -> Self:
        """From rules of which the first is the bias. Those that most part the rows come first."""
        bias, weights, share = weights[:, 0], weights[:, 1:], support[1:] / support[0]
        if len(self.classes) == 2:
            weights = weights - weights.min(axis=0)
        order = np.argsort(-np.ptp(weights, axis=0) * np.sqrt(share * (1 - share).clip(min=0)), kind="stable")
        columns = {label.column.name for antecedent in antecedents for label in antecedent}
        return replace(
            self,
            antecedents=[antecedents[1 + rule] for rule in order],
            weights=np.ascontiguousarray(weights[:, order].round(4) + 0.0),
            bias=bias.round(4),
            support=np.rint(support[1:][order]).astype(np.int64),
            known={name: categories for name, categories in self.known.items() if name in columns},
        )

    @cached_property
    def inputs(self) -> list[Column]:
        columns = {label.column for antecedent in self.antecedents for label in antecedent}
        return sorted(columns, key=lambda column: column.name)

    @property
    def batch_rows(self) -> int:
        return min(super().batch_rows, BATCH_MATCHES // max(len(self.antecedents), 64))

    @property
    def consequents(self) -> np.ndarray:
        return self.weights.argmax(axis=0)

    @cached_property
    def texts(self) -> pa.Array:
        conditions = (" AND ".join(f"{each.column.name} is {each.text}" for each in rule) for rule in self.antecedents)
        conclusions = (f"{self.target.name} is {self.classes[each]}" for each in self.consequents)
        return pa.array(
            [f"IF {first} THEN {then}" for first, then in zip(conditions, conclusions, strict=True)], pa.string()
        )

    def decide(self, rows: pa.RecordBatch) -> Decisions:
        matches = Matcher(rows).matches(self.antecedents)
        scores = sums.scores(matches, self.weights)
        scores += self.bias.astype(np.float32)[:, None]
        costed = scores + np.log(self.decision.weights)[:, None] if self.decision.is_weighted else scores
        probabilities, detail = softmax(scores), {"matches": matches, "scores": scores}
        covered, strange = np.ones(len(rows), bool), unseen(rows, self.known)
        return Decisions(_argmax(costed), probabilities.T, probabilities, covered, strange, detail)

    def explain(self, decisions: Decisions) -> dict[str, pa.Array]:
        effects, scores, classes = decisions.detail["matches"], decisions.detail["scores"], decisions.classes
        rows = np.arange(len(classes))
        scores[classes, rows] = -np.inf
        rivals = _argmax(scores)
        rule = sums.effects(effects, self.weights.T.astype(np.float32, order="C"), classes.astype(np.int32), rivals)
        cited, sizes = reasons.largest(effects)
        unmatched = cited[:, 0] == reasons.NO_REASON
        cited[unmatched, 0], sizes[unmatched, 0] = (
            len(effects),
            self.bias[classes[unmatched]] - self.bias[rivals[unmatched]],
        )
        score = np.where(rule < 0, 0.0, effects[rule, rows]) if len(effects) else np.zeros(len(rows))
        rule = pa.array(rule, pa.int64(), mask=rule < 0)
        return {
            "rule": rule,
            "rule_text": self.texts.take(rule),
            "score": pa.array(score, pa.float64()),
            "reasons": reasons.reasons(pa.concat_arrays([self.texts, pa.array([NO_MATCH])]), cited, sizes),
        }

    def matched(self, rows: pa.RecordBatch, truth: np.ndarray) -> np.ndarray:
        concluded, own = np.unique(self.consequents, return_inverse=True)
        factors = np.vstack([truth == concluded[:, None], np.ones(len(rows))]).astype(np.float32)
        found = sums.products(Matcher(rows).matches(self.antecedents), factors) * sums.UNIT
        return np.array([found[-1], found[own, np.arange(len(own))]])

    def summary(self) -> list[Metric]:
        return [Metric("rules", len(self.antecedents)), Metric("columns", len(self.inputs))]

    def to_tables(self) -> dict[str, pa.Table]:
        labels = tables.label_ids(self.antecedents)
        rules = tables.rules_table(self.antecedents, labels, self.weights, self.classes, self.support, self.texts)
        return {
            "rules": self.rules_with_figures(rules, reasoning="additive", rule_base="compact"),
            "labels": tables.labels_table(labels),
            "categories": tables.categories_table(self.known),
            "classes": self.classes_table().append_column("bias", pa.array(self.bias)),
        }

    @classmethod
    def read(cls, shared: dict[str, Any], rules: pa.Table, read: TableReader) -> Self:
        return cls(
            **shared,
            antecedents=tables.read_antecedents(rules, read("labels")),
            weights=tables.read_weights(rules, shared["classes"]),
            bias=read("classes")["bias"].to_numpy(),
            support=rules["support"].to_numpy(),
            known=tables.read_categories(read("categories")),
        )


def _argmax(scores: np.ndarray) -> np.ndarray:
    """int32, of (classes, rows). NumPy's is slow across so short an axis."""
    return (scores[1] > scores[0] if len(scores) == 2 else scores.argmax(axis=0)).astype(np.int32)

"""What the classifiers share: how they are measured, and the form of their predictions."""

from abc import abstractmethod
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from headframe.core.dataset import Column
from headframe.core.model import Model, Tally
from headframe.schemas.metrics import Metric

_SOURCE_TYPES = {"text": pa.string(), "integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_()}

CLASSES = pa.schema([("class", pa.string()), ("target", pa.string()), ("source_type", pa.string())])


def read_classes(table: pa.Table) -> tuple[Column, list[str]]:
    """A classifier's `target` and `classes`, from its `classes_table`."""
    target = Column(table["target"][0].as_py(), "categorical", table["source_type"][0].as_py())
    return target, table["class"].to_pylist()


@dataclass(frozen=True)
class Decisions:
    """A classifier's answer for a batch, an entry per row."""

    classes: np.ndarray
    """Positions in the classifier's `classes`."""
    covered: np.ndarray
    """False where the published method gives no answer and a fallback chose."""
    unseen: np.ndarray
    """True where the row holds a category that training never met."""
    detail: dict[str, np.ndarray] = field(default_factory=dict)
    """The algorithm's own account, for its `explain` and `tally_detail`."""


@dataclass(frozen=True)
class Classifier(Model):
    target: Column
    classes: list[str]

    @abstractmethod
    def decide(self, rows: pa.RecordBatch) -> Decisions:
        """Classify rows, which hold `inputs` and never the target."""

    @abstractmethod
    def explain(self, decisions: Decisions) -> dict[str, pa.Array]:
        """The columns of a scored row that say why it got its class."""

    def tally_detail(self, decisions: Decisions, correct: np.ndarray) -> Tally:
        """More to count, for a subclass that extends `metrics`."""
        return {}

    def classes_table(self) -> pa.Table:
        rows = len(self.classes)
        return pa.table([self.classes, [self.target.name] * rows, [self.target.source_type] * rows], schema=CLASSES)

    def predict(self, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        decisions = self._decide_blind(rows)
        classes = pa.array(self.classes, pa.string()).cast(_SOURCE_TYPES[self.target.source_type])
        return {
            "prediction": classes.take(decisions.classes),
            **self.explain(decisions),
            "covered": pa.array(decisions.covered),
            "unseen_category": pa.array(decisions.unseen),
        }

    def tally(self, rows: pa.RecordBatch) -> Tally:
        decisions = self._decide_blind(rows)
        truth = rows.column(self.target.name)
        names, actual = truth.dictionary.to_pylist(), truth.indices.to_numpy().astype(np.int64)
        cells, counts = np.unique(actual * len(self.classes) + decisions.classes, return_counts=True)
        position = {name: index for index, name in enumerate(self.classes)}
        correct = np.array([position.get(name, -1) for name in names])[actual] == decisions.classes
        return {
            **{
                ("confusion", names[cell // len(self.classes)], self.classes[cell % len(self.classes)]): count
                for cell, count in zip(cells.tolist(), counts.tolist(), strict=True)
            },
            "covered": np.count_nonzero(decisions.covered),
            "covered_correct": np.count_nonzero(decisions.covered & correct),
            "unseen": np.count_nonzero(decisions.unseen),
            **self.tally_detail(decisions, correct),
        }

    def metrics(self, tally: Tally) -> list[Metric]:
        confusion = {key[1:]: n for key, n in tally.items() if isinstance(key, tuple) and key[0] == "confusion"}
        actual, predicted = Counter[str](), Counter[str]()
        for (label, guess), count in confusion.items():
            actual[label] += count
            predicted[guess] += count
        rows = actual.total()
        hits = Counter({label: confusion.get((label, label), 0) for label in actual})
        recall = {label: hits[label] / actual[label] for label in sorted(actual)}
        metrics = [
            Metric("accuracy", hits.total() / rows),
            Metric("balanced_accuracy", sum(recall.values()) / len(recall)),
            Metric("majority_share", max(actual.values()) / rows),
            Metric("coverage", tally["covered"] / rows),
            Metric("rows", rows),
            Metric("unseen_category_rows", tally["unseen"]),
            *(Metric("precision", hits[label] / predicted[label], label) for label in sorted(predicted)),
            *(Metric("recall", value, label) for label, value in recall.items()),
            *(Metric("confusion", count, *cell) for cell, count in sorted(confusion.items())),
        ]
        if tally["covered"]:
            metrics.append(Metric("covered_accuracy", tally["covered_correct"] / tally["covered"]))
        return metrics

    def _decide_blind(self, rows: pa.RecordBatch) -> Decisions:
        return self.decide(rows.select([column.name for column in self.inputs]))

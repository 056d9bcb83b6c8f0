"""What the classifiers share: their probabilities, how they are measured, and the form of their predictions."""

from abc import abstractmethod
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from headframe.core.arrays import codes
from headframe.core.calibration import Calibration
from headframe.core.dataset import Column
from headframe.core.decision import DecisionRule
from headframe.core.model import Model, Tally, add_tallies
from headframe.core.ranking import LEAST_PROBABILITY, NO_ROWS, Histograms, entropy, ranking_metrics
from headframe.schemas.metrics import Metric

BATCH_CELLS = 1 << 20
"""Rows x classes."""
USEFUL_AUC, LOW_RECALL = 0.65, 0.3
"""A class that is ranked this well and found this seldom earns a note."""

_SOURCE_TYPES = {"text": pa.string(), "integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_()}

CLASSES = pa.schema(
    {
        **dict.fromkeys(("class", "target", "source_type"), pa.string()),
        "positive": pa.bool_(),
        **dict.fromkeys(("threshold", "weight", "scale", "offset"), pa.float64()),
    }
)


def read_classes(table: pa.Table) -> dict[str, Any]:
    """The fields of `Classifier`, from its `classes_table`. Before format 3, strengths were not calibrated."""
    count = len(table)
    absent = {"positive": False, "threshold": None, "weight": 1.0, "scale": 1.0, "offset": 0.0}
    columns: dict[str, list[Any]] = {name: [value] * count for name, value in absent.items()} | table.to_pydict()
    positive = columns["positive"].index(True) if any(columns["positive"]) else None
    return {
        "target": Column(columns["target"][0], "categorical", columns["source_type"][0]),
        "classes": columns["class"],
        "calibration": Calibration(columns["scale"][0], np.array(columns["offset"])),
        "decision": DecisionRule(positive, columns["threshold"][positive or 0], np.array(columns["weight"])),
    }


@dataclass(frozen=True)
class Decisions:
    """A classifier's answer for a batch, an entry per row."""

    classes: np.ndarray
    """Positions in the classifier's `classes`."""
    strengths: np.ndarray
    """(classes, rows): the algorithm's own support for each class, from 0 to 1."""
    probabilities: np.ndarray
    """float32 (rows, classes)."""
    covered: np.ndarray
    """False where the published method gives no answer and a fallback chose."""
    unseen: np.ndarray
    """True where the row holds a category that training never met."""
    detail: dict[str, np.ndarray] = field(default_factory=dict)
    """Arrays by row, for the algorithm's `explain` and `tally_detail`."""


@dataclass(frozen=True)
class Classifier(Model):
    target: Column
    classes: list[str]
    calibration: Calibration
    decision: DecisionRule

    @abstractmethod
    def decide(self, rows: pa.RecordBatch) -> Decisions:
        """Classify rows, which hold `inputs` and never the target, by the algorithm and the class weights."""

    @abstractmethod
    def explain(self, decisions: Decisions) -> dict[str, pa.Array]:
        """The columns of a scored row that say why it got its class."""

    def overrule(self, decisions: Decisions, classes: np.ndarray) -> Decisions:
        """The decisions with other classes, and `detail` to suit them."""
        return replace(decisions, classes=classes)

    def tally_detail(self, decisions: Decisions, correct: np.ndarray) -> Tally:
        """More to count, for a subclass that extends `metrics`."""
        return {}

    @property
    def positive(self) -> str | None:
        return None if self.decision.positive is None else self.classes[self.decision.positive]

    @property
    def batch_rows(self) -> int:
        return min(super().batch_rows, BATCH_CELLS // len(self.classes) + 1)

    def truth(self, rows: pa.RecordBatch) -> np.ndarray:
        """Each staged row's position in `classes`; negative for a class that training never met."""
        return codes(rows.column(self.target.name), self._names)

    def classify(self, rows: pa.RecordBatch) -> Decisions:
        decisions = self.decide(rows.select([column.name for column in self.inputs]))
        classes = self.decision.apply(decisions.classes, decisions.probabilities)
        return decisions if classes is decisions.classes else self.overrule(decisions, classes)

    def classes_table(self) -> pa.Table:
        shared = {"target": self.target.name, "source_type": self.target.source_type, "scale": self.calibration.scale}
        rows = [
            {"class": name, "positive": name == self.positive, "weight": weight, "offset": offset, **shared}
            | ({"threshold": self.decision.threshold} if name == self.positive else {})
            for name, weight, offset in zip(self.classes, self.decision.weights, self.calibration.offsets, strict=True)
        ]
        return pa.Table.from_pylist(rows, CLASSES)

    def predict(self, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        decisions = self.classify(rows)
        return {
            "prediction": self._names.cast(_SOURCE_TYPES[self.target.source_type]).take(decisions.classes),
            "probability": pa.array(decisions.probabilities[np.arange(len(rows)), decisions.classes]),
            "probabilities": self.by_class(decisions.probabilities),
            **self.explain(decisions),
            "covered": pa.array(decisions.covered),
            "unseen_category": pa.array(decisions.unseen),
        }

    def by_class(self, values: np.ndarray) -> pa.MapArray:
        """A map from each class to its value, for each row of (rows, classes)."""
        offsets = np.arange(len(values) + 1, dtype=np.int32) * len(self.classes)
        # The keys are the same in every batch, so they are made once and shared.
        keys = self.__dict__.get("_keys")
        if keys is None or len(keys) < values.size:
            keys = self.__dict__["_keys"] = self._names.take(np.tile(np.arange(len(self.classes)), len(values)))
        return pa.MapArray.from_arrays(offsets, keys[: values.size], values.ravel())

    def tally(self, rows: pa.RecordBatch) -> Tally:
        histograms = Histograms(len(self.classes))
        tally = add_tallies(self._tally_slice(some, histograms) for some in self.slices(rows))
        return tally | {("ranking", name): each for name, each in zip(self.classes, histograms.rankings(), strict=True)}

    def _tally_slice(self, rows: pa.RecordBatch, histograms: Histograms) -> Tally:
        decisions, target = self.classify(rows), rows.column(self.target.name)
        names, actual = target.dictionary.to_pylist(), target.indices.to_numpy().astype(np.int64)
        cells, counts = np.unique(actual * len(self.classes) + decisions.classes, return_counts=True)
        positions = self.truth(rows)
        correct = positions == decisions.classes
        histograms.add(decisions.probabilities, positions)
        given = decisions.probabilities[np.arange(len(rows)), positions.clip(min=0)]
        return {
            **{
                ("confusion", names[cell // len(self.classes)], self.classes[cell % len(self.classes)]): count
                for cell, count in zip(cells.tolist(), counts.tolist(), strict=True)
            },
            "log_loss": -np.log(np.where(positions < 0, LEAST_PROBABILITY, given), dtype=float).sum(),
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
        rows, labels, majority = actual.total(), sorted(actual), max(actual.values())
        hits = Counter({label: confusion.get((label, label), 0) for label in actual})
        recall = {label: hits[label] / actual[label] for label in labels}
        f1 = {label: 2 * hits[label] / total for label, total in sorted((actual + predicted).items())}
        rankings = {label: tally.get(("ranking", label), NO_ROWS).completed(rows, actual[label]) for label in labels}
        rarer = min(labels[::-1], key=actual.__getitem__) if len(labels) == len(self.classes) == 2 else None
        metrics = [
            Metric("accuracy", hits.total() / rows),
            Metric("baseline_accuracy", majority / rows),
            *ranking_metrics(rankings, self.positive or rarer),
            Metric("log_loss", tally["log_loss"] / rows),
            Metric("baseline_log_loss", entropy(np.array([actual[label] for label in labels]))),
            Metric("balanced_accuracy", sum(recall.values()) / len(labels)),
            Metric("baseline_balanced_accuracy", 1 / len(labels)),
            Metric("macro_f1", sum(f1.values()) / len(f1)),
            Metric("baseline_macro_f1", 2 * majority / (majority + rows) / len(labels)),
            Metric("majority_share", majority / rows),
            Metric("coverage", tally["covered"] / rows),
            Metric("rows", rows),
            Metric("unseen_category_rows", tally["unseen"]),
            *(Metric("precision", hits[label] / predicted[label], label) for label in sorted(predicted)),
            *(Metric("recall", value, label) for label, value in recall.items()),
            *(Metric("f1", value, label) for label, value in f1.items()),
            *(Metric("support", actual[label], label) for label in labels),
            *(Metric("confusion", count, *cell) for cell, count in sorted(confusion.items())),
        ]
        if tally["covered"]:
            metrics.append(Metric("covered_accuracy", tally["covered_correct"] / tally["covered"]))
        return metrics

    def advice(self, metrics: list[Metric]) -> list[str]:
        figures = {(metric.metric, metric.label): metric.value for metric in metrics}
        if self.positive is None or self.decision.threshold or figures.get(("auc", self.positive), 0) < USEFUL_AUC:
            return []
        if (recall := figures["recall", self.positive]) >= LOW_RECALL:
            return []
        threshold, precision = (figures[f"{name}_at_recall", "0.5"] for name in ("threshold", "precision"))
        return [
            f"Only {recall:.0%} of the rows of {self.positive!r} are predicted so, since it is seldom the likeliest "
            f"class. `params.threshold: {threshold:.2g}` would find about half, at a precision of {precision:.0%}."
        ]

    @cached_property
    def _names(self) -> pa.Array:
        return pa.array(self.classes, pa.string())

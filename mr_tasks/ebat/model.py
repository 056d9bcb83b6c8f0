"""A network on selected features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from headframe.core.classifier import Decisions
from headframe.core.dataset import Column
from headframe.core.model import TableReader, Tally
from headframe.mr_tasks.ebat.swarm import SearchResult
from headframe.mr_tasks.network.classifier import NeuralClassifier, read_fields
from headframe.mr_tasks.network.reasons import Output
from headframe.schemas.metrics import Metric

FEATURES = pa.schema(
    [("feature", pa.string()), ("selected", pa.bool_()), ("votes", pa.int32()), ("splits", pa.int32())]
)
CONVERGENCE = pa.schema(
    [
        ("search", pa.string()),
        ("split", pa.int32()),
        ("iteration", pa.int32()),
        ("best_fitness", pa.float64()),
        ("mean_fitness", pa.float64()),
        ("features", pa.int32()),
    ]
)


@dataclass(frozen=True)
class BatNetwork(NeuralClassifier):
    """Its encoding holds the selected features only, so scoring needs no other column."""

    features: pa.Table
    convergence: pa.Table

    def decide(self, rows: pa.RecordBatch) -> Decisions:
        x = self.encoding.encode(rows)
        scores = self.networks[0].scores(x)
        probabilities = self.calibration.probabilities(scores)
        classes, unseen = self.most_probable(probabilities), self.encoding.unseen(rows)
        return Decisions(classes, scores, probabilities, np.ones(len(rows), bool), unseen, {"encoded": x})

    def outputs(self, decisions: Decisions) -> Iterator[Output]:
        yield Output(self.networks[0], np.ones(len(decisions.classes), np.float32))

    def metrics(self, tally: Tally) -> list[Metric]:
        """Also the paper's true positive rate: the positive class's recall, or else the mean of all."""
        metrics = super().metrics(tally)
        wanted = ("balanced_accuracy", None) if self.positive is None else ("recall", self.positive)
        return metrics + [Metric("tpr", metric.value) for metric in metrics if (metric.metric, metric.label) == wanted]

    def summary(self) -> list[Metric]:
        return [Metric("features", len(self.features)), Metric("selected_features", len(self.inputs))]

    def to_tables(self) -> dict[str, pa.Table]:
        return {**super().to_tables(), "features": self.features, "convergence": self.convergence}

    @classmethod
    def from_tables(cls, read: TableReader) -> Self:
        return cls(
            **read_fields(read),
            features=read("features").select(FEATURES.names),
            convergence=read("convergence").select(CONVERGENCE.names),
        )


def features_table(columns: list[Column], selected: np.ndarray, votes: np.ndarray, splits: int) -> pa.Table:
    return pa.table([[column.name for column in columns], selected, votes, [splits] * len(columns)], schema=FEATURES)


def convergence_table(selections: dict[int, SearchResult], weights: SearchResult) -> pa.Table:
    def table(search: str, split: int | None, result: SearchResult) -> pa.Table:
        best, mean, above_half = result.history.T
        rows = len(best)
        features = pa.nulls(rows) if split is None else above_half.clip(min=1).astype(int)
        return pa.table([[search] * rows, [split] * rows, range(rows), best, mean, features], schema=CONVERGENCE)

    searches = [table("features", split, result) for split, result in selections.items()]
    return pa.concat_tables([*searches, table("weights", None, weights)])

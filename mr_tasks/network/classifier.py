"""What a classifier made of networks holds, and its tables."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.classifier import Classifier, Decisions, read_classes
from headframe.core.dataset import Column
from headframe.core.model import TableReader
from headframe.mr_tasks.network.encoding import Encoding, Feature
from headframe.mr_tasks.network.kernels import Layout
from headframe.mr_tasks.network.network import Network
from headframe.mr_tasks.network.reasons import Output, column_reasons

BATCH_CELLS = 1 << 23
"""Rows x (encoded values + the networks' scores)."""

ENCODING = pa.schema(
    {
        **dict.fromkeys(("feature", "kind", "source_type"), pa.string()),
        **dict.fromkeys(("centre", "scale", "fill"), pa.float64()),
        "categories": pa.list_(pa.string()),
        "value_inputs": pa.int32(),
        "marks_missing": pa.bool_(),
        **dict.fromkeys(("knots", "means"), pa.list_(pa.float64())),
    }
)
WEIGHTS = pa.schema(
    [
        ("network", pa.int32()),
        ("layer", pa.string()),
        ("unit", pa.int32()),
        ("activation", pa.string()),
        ("bias", pa.float32()),
        ("weights", pa.list_(pa.float32())),
    ]
)
LEARNING_CURVE = pa.schema([("network", pa.int32()), ("epoch", pa.float64()), ("validation_loss", pa.float64())])


@dataclass(frozen=True)
class NeuralClassifier(Classifier):
    """Its strengths are the networks' scores. Class weights act on its probabilities, and leave training alone."""

    encoding: Encoding
    networks: list[Network]
    learning_curve: pa.Table

    @property
    def inputs(self) -> list[Column]:
        return self.encoding.columns

    @property
    def batch_rows(self) -> int:
        scores = len(self.networks) * len(self.networks[0].layers[2])
        return min(super().batch_rows, BATCH_CELLS // (self.encoding.width + scores) + 1)

    @abstractmethod
    def outputs(self, decisions: Decisions) -> Iterator[Output]:
        """The networks that scored the rows."""

    def most_probable(self, probabilities: np.ndarray) -> np.ndarray:
        return (probabilities * self.decision.weights if self.decision.is_weighted else probabilities).argmax(axis=1)

    def explain(self, decisions: Decisions) -> dict[str, pa.Array]:
        scores, classes = decisions.strengths.T, decisions.classes
        return {
            "score": pa.array(scores[np.arange(len(classes)), classes]),
            "scores": self.by_class(scores),
            "reasons": column_reasons(
                self.encoding,
                decisions.detail["encoded"],
                self.outputs(decisions),
                (classes, self._runners_up(decisions)),
                self.calibration.scale,
            ),
        }

    def _runners_up(self, decisions: Decisions) -> np.ndarray:
        """The class that each row would get if it could not have its own."""
        rivals = decisions.probabilities * self.decision.weights.astype(np.float32)
        rivals[np.arange(len(rivals)), decisions.classes] = -1
        return rivals.argmax(axis=1)

    def to_tables(self) -> dict[str, pa.Table]:
        features = [
            {"feature": feature.column.name, **vars(feature.column), **vars(feature)}
            for feature in self.encoding.features
        ]
        return {
            "classes": self.classes_table(),
            "encoding": pa.Table.from_pylist(features, ENCODING),
            "weights": pa.concat_tables(map(_weights_table, range(len(self.networks)), self.networks)),
            "learning_curve": self.learning_curve,
        }


def read_fields(read: TableReader) -> dict[str, Any]:
    """The fields of `NeuralClassifier`, from its tables."""
    encoding, weights = Encoding([*map(_feature, read("encoding").to_pylist())]), read("weights")
    units = (weights.filter(pc.equal(weights["network"], number)) for number in weights["network"].unique())
    return {
        **read_classes(read("classes")),
        "encoding": encoding,
        "networks": [_network(each, encoding.layout) for each in units],
        "learning_curve": read("learning_curve").select(LEARNING_CURVE.names),
    }


def _feature(row: dict[str, Any]) -> Feature:
    if "means" not in row:
        # Formats 1 and 2 kept no shares, so categories count alike and missing values as rare.
        mean = (row["fill"] - row["centre"]) / row["scale"] if row["kind"] == "numeric" else None
        means = [1 / row["value_inputs"] if mean is None else mean for _ in range(row["value_inputs"])]
        row = row | {"knots": [], "means": means + [0.0] * row["marks_missing"]}
    return Feature(
        Column(row["feature"], row["kind"], row["source_type"]),
        row["centre"],
        row["scale"],
        row["fill"],
        pa.array(row["categories"], pa.string()),
        row["value_inputs"],
        row["marks_missing"],
        np.array(row["knots"], float),
        np.array(row["means"], float),
    )


def learning_curve_table(curves: list[np.ndarray]) -> pa.Table:
    networks = np.repeat(np.arange(len(curves)), [len(curve) for curve in curves])
    return pa.table([networks, *np.concatenate(curves).T], schema=LEARNING_CURVE)


def _weights_table(number: int, network: Network) -> pa.Table:
    """A row a unit, with the weights that lead into it."""
    into, out_of, biases = network.layers
    layers = [("hidden", "relu", into[-1], into[:-1].T), ("output", "softmax", biases, out_of)]
    units = [
        (number, layer, unit, "sigmoid" if network.sigmoid else activation, bias, weights[unit].copy())
        for layer, activation, layer_biases, weights in layers
        for unit, bias in enumerate(layer_biases)
    ]
    return pa.table(list(zip(*units, strict=True)), schema=WEIGHTS)


def _network(units: pa.Table, layout: Layout) -> Network:
    hidden = pc.sum(pc.equal(units["layer"], "hidden")).as_py()
    biases, weights = units["bias"].to_numpy(), units["weights"].to_numpy()
    into, out_of = np.stack(weights[:hidden]).T, np.stack(weights[hidden:])
    flat = np.concatenate([into.ravel(), biases[:hidden], out_of.ravel(), biases[hidden:]])
    return Network(layout, hidden, units["activation"][0].as_py() == "sigmoid", flat)

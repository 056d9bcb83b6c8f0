"""A neural classifier computed from its published tables alone, in plain NumPy, as docs/outputs.md describes them."""

from itertools import pairwise

import numpy as np
from scipy.special import expit, softmax

from tests.support import published


class Oracle:
    def __init__(self, result, table):
        self.classes = published(result, "model/classes").to_pandas()
        self.units = [units for _, units in published(result, "model/weights").to_pandas().groupby("network")]
        found = [
            (feature["feature"], *each)
            for feature in published(result, "model/encoding").to_pylist()
            for each in inputs_of(feature, table[feature["feature"]])
        ]
        self.owners, inputs, self.average = map(np.array, zip(*found, strict=True))
        self.inputs = inputs.T
        is_cascade = "networks" in result.metrics
        first = published(result, "model/voters").to_pylist()[0] if is_cascade else {"class": None, "exit_score": None}
        self.per_class = first["class"] is not None
        scores = self.scores(self.inputs)
        exited = scores[0].max(axis=1) >= (first["exit_score"] or 2)
        # (voters, rows)
        self.shares = np.where(exited, np.arange(len(scores))[:, None] == 0, 1 / len(scores))

    def scores(self, inputs):
        """(voters, rows, classes)."""
        scores = []
        for units in self.units:
            hidden, output = (units[units.layer == layer] for layer in ("hidden", "output"))
            is_sigmoid = hidden.activation.iloc[0] == "sigmoid"
            sums = inputs @ np.stack(hidden.weights).T + hidden.bias.to_numpy()
            sums = (expit(sums) if is_sigmoid else sums.clip(0)) @ np.stack(output.weights).T + output.bias.to_numpy()
            scores.append(expit(sums) if is_sigmoid else softmax(sums, axis=1))
        if self.per_class:
            return np.array(scores)[:, :, 1].reshape(-1, len(self.classes), len(inputs)).transpose(0, 2, 1)
        return np.array(scores)


def inputs_of(feature, column):
    """Each input's values, and its value in the average row."""
    means = iter(feature["means"])
    if feature["kind"] == "numeric" and feature["value_inputs"]:
        values = column.fill_null(feature["fill"]).to_numpy()
        yield ((values - feature["centre"]) / feature["scale"]).clip(-8, 8), next(means)
        for low, high in pairwise(feature["knots"]):
            yield ((values - low) / (high - low)).clip(0, 1) - next(means), 0
    for name in feature["categories"][: feature["value_inputs"]]:
        yield column.to_numpy() == name, next(means)
    if feature["marks_missing"]:
        yield column.is_null().to_numpy(), next(means)

"""A compact base applied from its tables alone, a row at a time, as docs/chi.md tells it."""

import math

import numpy as np

from tests.support import published


def membership(label, value):
    if label["core_low"] is None:
        named = label["missing"] if value is None else str(value) in label["categories"]
        return float(named != label["negated"])
    if value is None:
        return 0.0
    rise = 1 if value >= label["core_low"] else (value - label["fade_low"]) / (label["core_low"] - label["fade_low"])
    fall = (
        1 if value <= label["core_high"] else (label["fade_high"] - value) / (label["fade_high"] - label["core_high"])
    )
    return max(min(rise, fall), 0.0)


class Applied:
    def __init__(self, result, table):
        self.rules, classes = (published(result, f"model/{name}").to_pylist() for name in ("rules", "classes"))
        labels = {(row["column"], row["label_id"]): row for row in published(result, "model/labels").to_pylist()}

        def match(rule, row):
            conditions = zip((part["column"] for part in rule["antecedents"]), rule["label_ids"], strict=True)
            return math.prod(membership(labels[column, number], row[column]) for column, number in conditions)

        self.classes, self.bias = [row["class"] for row in classes], np.array([row["bias"] for row in classes])
        self.matches = np.array([[match(rule, row) for rule in self.rules] for row in table.to_pylist()])
        self.weights = np.array([[dict(rule["weights"])[name] for name in self.classes] for rule in self.rules])
        odds = np.exp(self.bias + self.matches @ self.weights)
        self.probabilities = odds / odds.sum(axis=1, keepdims=True)

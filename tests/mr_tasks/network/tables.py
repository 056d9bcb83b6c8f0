"""Small tables for the neural classifiers, and a way to use what they publish."""

import numpy as np
import pyarrow as pa

import headframe
from tests.support import train


def blobs(rows=600, classes=3, noise=2, seed=0):
    """Classes around a circle in `x` and `y`, well apart; `colour` and the `noise` columns say nothing."""
    rng = np.random.default_rng(seed)
    label = rng.integers(classes, size=rows)
    x, y = classes * np.array([np.cos(2 * np.pi * label / classes), np.sin(2 * np.pi * label / classes)])
    return pa.table(
        {
            "x": x + rng.normal(size=rows),
            "y": 1000 * (y + rng.normal(size=rows)),
            "colour": rng.choice(["red", "green", "blue"], rows),
            **{f"noise_{index}": rng.normal(size=rows) for index in range(noise)},
            "label": [f"class {number}" for number in label],
        }
    )


def fit(folder, algorithm, table, **settings):
    return train(folder, algorithm, table, source={"target": "label"}, **settings)


def predict(folder, table):
    return headframe.load("job", store=folder / "store").predict(table)


def with_column(table, name, values):
    return table.set_column(table.column_names.index(name), name, pa.array(values))

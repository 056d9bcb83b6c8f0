"""Synthetic classification problems. Each takes a number of rows, and gives features and classes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench

USUAL_ROWS = 20_000
SEED = 7


def _made(maker: str, **options: Any) -> Callable[[int], tuple[Any, Any]]:
    """By one of scikit-learn's generators. A quantity becomes two classes at its median."""

    def make(rows: int) -> tuple[Any, Any]:
        import numpy as np
        from sklearn import datasets

        features, target = getattr(datasets, f"make_{maker}")(n_samples=rows, random_state=SEED, **options)
        return features, target > np.median(target) if target.dtype == float and len(set(target)) > 2 else target

    return make


def _normals(means: tuple[float, float], spreads: tuple[float, float]) -> Callable[[int], tuple[Any, Any]]:
    """Two classes, each of 20 independent normal columns."""

    def make(rows: int) -> tuple[Any, Any]:
        import numpy as np

        random = np.random.default_rng(SEED)
        classes = random.integers(2, size=rows)
        return random.normal(np.take(means, classes), np.take(spreads, classes), (20, rows)).T, classes

    return make


PROBLEMS = {
    "twonorm": _normals((-0.447, 0.447), (1, 1)),
    "ringnorm": _normals((0.224, 0), (1, 2)),
    "Hastie 10.2": _made("hastie_10_2"),
    "Friedman 1": _made("friedman1", noise=1),
    "clusters, 10 of 30 columns": _made("classification", n_features=30, n_informative=10),
    "clusters, 4 classes": _made("classification", n_informative=8, n_classes=4),
    "Friedman 2": _made("friedman2", noise=100),
    "Friedman 3": _made("friedman3", noise=0.1),
    "moons": _made("moons", noise=0.3),
    "blobs, 6 classes": _made("blobs", n_features=12, centers=6, cluster_std=8),
    "shells, 3 classes": _made("gaussian_quantiles", n_features=5),
    "linear, 15 of 50 columns": _made("regression", n_features=50, n_informative=15, noise=50),
}


def generated_source(bench: Bench, problem: str, usual_rows: int = USUAL_ROWS) -> dict[str, Any]:
    def write(path: Path) -> None:
        import pyarrow as pa
        import pyarrow.csv

        features, classes = PROBLEMS[problem](rows)
        names = [f"x{column}" for column in range(features.shape[1])]
        pyarrow.csv.write_csv(pa.table([*features.T, classes.astype(int)], [*names, "class"]), path)

    rows = bench.scaled(usual_rows)
    return {"path": bench.file(f"{problem}-{rows}.csv", write), "target": "class"}

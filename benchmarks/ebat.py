"""E-Bat against plain Bat, random search, all features, and scikit-learn."""

from pathlib import Path
from typing import Any

from benchmarks.classifiers import compare_scoring, peer_accuracy, percent, run_here
from benchmarks.harness import Bench
from benchmarks.inputs import public_source

PAPER_TABLES = ["breast cancer", "Cleveland", "hepatitis", "Pima"]
REPEATS = 5
ACCURACY_REPEATS = 20
"""Hepatitis has 155 rows, and its mean of five repeats still moves by three points from one set of seeds to another."""
INFORMATIVE, COLUMNS = 10, 100
BATS = 30
SEARCHES = {"E-Bat": "ebat", "Bat": "bat", "random": "random"}


def score(bench: Bench) -> None:
    """Scoring in memory, against an MLPClassifier of the same width."""
    compare_scoring(bench, "ebat")


def accuracy(bench: Bench) -> None:
    """The paper's four tables by repeated 10-fold validation, against scikit-learn on the same folds."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier

    rows = []
    for table in PAPER_TABLES:
        jobs = _repeated_folds(bench, table, {}, ACCURACY_REPEATS)
        found = [run_here(bench, job).metrics for job in jobs]
        ours = [percent([metrics[name] for metrics in found]) for name in ("accuracy", "tpr")]
        kept = percent([metrics["selected_features"] / metrics["features"] for metrics in found])
        peers = (LogisticRegression(max_iter=1000), MLPClassifier(random_state=0))
        rows.append(
            [table, *ours, kept, *(percent([peer_accuracy(bench, job, peer) for job in jobs]) for peer in peers)]
        )
    bench.table("The paper's tables, %", ["", "E-Bat", "TPR", "features kept", "logistic", "MLPClassifier"], rows)


def variants(bench: Bench) -> None:
    """The same folds under other searches and settings."""
    paper = {"network": "paper", "fitness": "paper", "warm_start": False, "backpropagation": False}
    settings = {
        **{name: {"search": search} for name, search in SEARCHES.items()},
        "all features": {"select": False},
        "the paper's E-Bat": paper,
        "the paper's Bat": {**paper, "search": "bat"},
    }
    rows = [
        [name, *(_accuracy_and_share(bench, _repeated_folds(bench, table, params)) for table in PAPER_TABLES)]
        for name, params in settings.items()
    ]
    bench.table("Accuracy (features kept), %", ["", *PAPER_TABLES], rows)


def noise(bench: Bench) -> None:
    """Ten informative columns among ninety of noise: the mean of five tables of 2,000 rows."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    paths = [bench.scratch / f"noise-{seed}.parquet" for seed in range(REPEATS)]
    for seed, path in enumerate(paths):
        x, y = _noisy_rows(2000, seed)
        pq.write_table(pa.table([*x.T, y], [*(f"x{column}" for column in range(COLUMNS)), "label"]), path)
    _compare_searches(bench, "Columns kept", paths, INFORMATIVE)


def together(bench: Bench) -> None:
    """Hundreds of columns, none of which says much alone: two tables of 8,000 rows."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    def differences(x: Any) -> Any:
        """Both columns of a pair share a large part, which only their difference is free of."""
        signal = (x[:, :100] - x[:, 100:200]).sum(axis=1)
        x[:, :200] += 2 * np.tile(np.random.default_rng(9).normal(size=(len(x), 100)), 2)
        return signal

    kinds = {
        "100 differences in 300 columns": (200, differences),
        "5 products in 300 columns": (10, lambda x: (x[:, :5] * x[:, 5:10]).sum(axis=1)),
    }
    for title, (informative, signal_of) in kinds.items():
        path, x = bench.scratch / "together.parquet", np.random.default_rng(0).normal(size=(8000, 300))
        label = signal_of(x) > 0
        pq.write_table(pa.table([*x.T, label], [*(f"x{column}" for column in range(300)), "label"]), path)
        _compare_searches(bench, title, [path], informative)


def functions(bench: Bench) -> None:
    """The searches alone, on standard test functions of 30 dimensions with their minima moved off centre."""
    import numpy as np
    from scipy.optimize import rosen
    from scipy.stats import wilcoxon

    from headframe.mr_tasks.ebat.swarm import maximise

    def waves(x: Any) -> Any:
        return np.cos(2 * np.pi * x).mean(axis=1)

    # Each is 0 at the origin; beside it, the width of its usual domain.
    tests = {
        "sphere": (lambda x: (x * x).sum(axis=1), 10.24),
        "Rosenbrock": (lambda x: rosen(x.T + 1), 4.096),
        "Rastrigin": (lambda x: (x * x).sum(axis=1) + 300 * (1 - waves(x)), 10.24),
        "Ackley": (lambda x: 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x * x).mean(axis=1))) - np.exp(waves(x)), 65.536),
        "Griewank": (
            lambda x: 1 + (x * x).sum(axis=1) / 4000 - np.cos(x / np.sqrt(np.arange(1, 31))).prod(axis=1),
            1200,
        ),
    }

    def lowest(name: str, search: Any, seed: int) -> float:
        (function, width), rng = tests[name], np.random.default_rng(seed)
        minimum = rng.uniform(0.2, 0.8, 30)
        result = maximise(lambda bats: -function((bats - minimum) * width), rng.random((BATS, 30)), 300, search, rng)
        return -result.history[-1, 0]

    rows = []
    for name in tests:
        ebat, bat, guess = (
            np.array([lowest(name, search, seed) for seed in range(30)]) for search in SEARCHES.values()
        )
        medians = [float(np.median(values)) for values in (ebat, bat, guess)]
        rows.append([name, *medians, int((ebat < bat).sum()), f"{wilcoxon(ebat, bat).pvalue:.2g}"])
    bench.table("Lowest value found, median of 30 runs", ["", *SEARCHES, "runs that E-Bat won", "Wilcoxon p"], rows)


CASES = [score, accuracy, variants, noise, together, functions]


def _repeated_folds(bench: Bench, table: str, params: dict[str, Any], repeats: int = REPEATS) -> list[dict[str, Any]]:
    job = {"algorithm": "ebat", "source": public_source(bench, table), "params": params, "evaluate": {"folds": 10}}
    return [{**job, "seed": seed} for seed in range(repeats)]


def _compare_searches(bench: Bench, title: str, paths: list[Path], informative: int) -> None:
    """On tables whose first columns are the informative ones."""
    import numpy as np
    import pyarrow.parquet as pq

    settings = {
        **{name: {"search": search} for name, search in SEARCHES.items()},
        **{f"{name}, cold start": {"search": search, "warm_start": False} for name, search in SEARCHES.items()},
        "all features": {"select": False},
    }
    rows = []
    for name, params in settings.items():
        jobs = [{"algorithm": "ebat", "source": {"path": path, "target": "label"}, "params": params} for path in paths]
        results = [run_here(bench, job) for job in jobs]
        kept = np.array([pq.read_table(f"{result.path}/model/features")["selected"] for result in results])
        counts = [f"{part.sum(axis=1).mean():.1f}" for part in np.hsplit(kept, [informative])]
        rows.append([name, *counts, percent([result.metrics["accuracy"] for result in results])])
    bench.table(title, ["", "informative", "noise", "accuracy, %"], rows)


def _accuracy_and_share(bench: Bench, jobs: list[dict[str, Any]]) -> str:
    found = [run_here(bench, job).metrics for job in jobs]
    kept = sum(metrics["selected_features"] / metrics["features"] for metrics in found) / len(found)
    return f"{percent([metrics['accuracy'] for metrics in found])} ({100 * kept:.0f})"


def _noisy_rows(rows: int, seed: int = 0) -> tuple[Any, Any]:
    """Standardised, with the informative columns first. Each class is two clusters, so no line parts them."""
    from sklearn.datasets import make_classification
    from sklearn.preprocessing import scale
    from sklearn.utils import shuffle

    x, y = make_classification(
        rows, COLUMNS, n_informative=INFORMATIVE, n_redundant=0, shuffle=False, random_state=seed
    )
    return shuffle(scale(x), y, random_state=seed)

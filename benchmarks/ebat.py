"""E-Bat against plain Bat, random search, all features, and niapy with scikit-learn."""

import time
from pathlib import Path
from typing import Any

from benchmarks.classifiers import compare_scoring, peer_accuracy, percent, run_here
from benchmarks.harness import Bench, agree, finished
from benchmarks.inputs import public_source

PAPER_TABLES = ["breast cancer", "Cleveland", "hepatitis", "Pima"]
REPEATS = 5
ACCURACY_REPEATS = 20
"""Hepatitis has 155 rows, and its mean of five repeats still moves by three points from one set of seeds to another."""
INFORMATIVE, COLUMNS = 10, 100
BATS, ITERATIONS = 30, 100
SEARCHES = {"E-Bat": "ebat", "Bat": "bat", "random": "random"}


def selection(bench: Bench) -> None:
    """Selecting among 100 columns on one core, with the same number of subsets tried by each."""
    rows = max(bench.scaled(4000), 400)
    ours = bench.call("E-Bat", select_with_ebat, rows)
    peers = [
        bench.call(f"niapy Bat, {judge}", select_with_niapy, rows, judge, limit=bench.patience(ours))
        for judge in ("logistic", "neighbours")
    ]
    agree("the budget", *(result.answer["subsets"] for result in finished(ours, *peers)))
    bench.compare(f"Selection on {rows:,} rows", ours, *peers, show=["subsets", "informative", "noise", "accuracy"])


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


def other_tables(bench: Bench) -> None:
    """Larger tables, on the same 20% of rows with and without selection."""
    rows = []
    for table in ["letter", "magic", "pendigits", "adult", "covertype", "shuttle", "poker, 25,010"]:
        job = {"algorithm": "ebat", "source": public_source(bench, table)}
        rows.append([table, *(_accuracy_and_share(bench, [{**job, "params": {"select": s}}]) for s in (True, False))])
    bench.table("Accuracy (features kept), %", ["", "E-Bat", "all features"], rows)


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


CASES = [selection, score, accuracy, variants, other_tables, noise, together, functions]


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


def _judged(started: float, kept: Any, subsets: int, rows: int) -> dict[str, Any]:
    """Every contender's columns go to the same classifier, tested on as many rows again that none of them saw."""
    from sklearn.neural_network import MLPClassifier

    seconds, (x, y) = time.perf_counter() - started, _noisy_rows(2 * rows)
    model = MLPClassifier(random_state=0).fit(x[:rows, kept], y[:rows])
    return {
        "seconds": seconds,
        "subsets": subsets,
        "informative": int(kept[:INFORMATIVE].sum()),
        "noise": int(kept[INFORMATIVE:].sum()),
        "accuracy": model.score(x[rows:, kept], y[rows:]),
    }


def select_with_ebat(rows: int) -> dict[str, Any]:
    import numpy as np

    from headframe.mr_tasks.ebat.params import EbatParams
    from headframe.mr_tasks.ebat.selection import select_features, subsets_of, train_surrogates
    from headframe.mr_tasks.network.sample import Rows

    x, y = _noisy_rows(2 * rows)
    data, params = Rows(x[:rows].astype(np.float32), y[:rows].astype(np.int32)), EbatParams()
    for _ in range(2):
        started = time.perf_counter()
        rng = np.random.default_rng(0)
        surrogates = train_surrogates(data, np.arange(rows), 2, rng)
        result = select_features(surrogates, np.arange(COLUMNS), COLUMNS, params, rng)
    return _judged(started, subsets_of(result.best[None])[0], params.bats * len(result.history), rows)


def select_with_niapy(rows: int, judge: str) -> dict[str, Any]:
    """The usual wrapper: fit the judge afresh for each subset, and score it on a fifth of the rows."""
    from niapy.algorithms.basic import BatAlgorithm
    from niapy.problems import Problem
    from niapy.task import Task
    from sklearn.linear_model import LogisticRegression
    from sklearn.neighbors import KNeighborsClassifier
    from threadpoolctl import threadpool_limits

    (x, y), cut = _noisy_rows(2 * rows), rows * 4 // 5
    model = LogisticRegression() if judge == "logistic" else KNeighborsClassifier()

    class Subsets(Problem):
        def _evaluate(self, position: Any) -> float:
            if not (kept := position > 0.5).any():
                return 1.0
            right = model.fit(x[:cut, kept], y[:cut]).score(x[cut:rows, kept], y[cut:rows])
            return 0.99 * (1 - right) + 0.01 * kept.mean()

    task = Task(Subsets(COLUMNS, lower=0, upper=1), max_evals=BATS * (ITERATIONS + 1))
    with threadpool_limits(1):
        started = time.perf_counter()
        best, _ = BatAlgorithm(population_size=BATS, seed=0).run(task)
    return _judged(started, best > 0.5, task.evals, rows)

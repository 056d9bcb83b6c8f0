"""Chi against gradient boosting, and against the rule-by-row NumPy that the paper's formulas suggest."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.classifiers import peer_accuracy, percent, run_here
from benchmarks.harness import Bench, agree, best_of_three
from benchmarks.inputs import POKER_ROWS, poker_file, public_source
from benchmarks.problems import PROBLEMS, generated_source

WIDE_ROWS = 200_000
PAPER = {"labels": 3, "select": False}
TRAINING = ("domains", "select", "build", "weigh")
NAIVE_SAMPLE = 2_000

TABLES = ["Poker 0 v 1", "Covtype 2 v 1", "Census", "Fars", "magic", "shuttle", "pendigits", "adult", "KDD Cup"]
OTHER_TABLES = ["letter", "covertype", "poker, 25,010", "delta elevators"]
SMALL_TABLES = ["iris", "wine", "breast cancer", "Cleveland", "hepatitis", "Pima"]


def poker_pairs(bench: Bench) -> Path:
    return poker_file(bench, POKER_ROWS, pairs=True)


def poker_job(path: Path | str, **params: Any) -> dict[str, Any]:
    source = {"path": path, "target": "hand"}
    return {"algorithm": "chi", "source": source, "params": params, "splits": 8, "evaluate": {"holdout": 0}}


def train(bench: Bench) -> None:
    """Training alone, on every poker row: Chi's phases against a peer's `fit`, each in a warm process."""
    path = poker_pairs(bench)
    boosting = bench.call("HistGradientBoostingClassifier.fit", fit_boosting, path)
    naive = bench.call(f"NumPy, every rule by every row (from {NAIVE_SAMPLE:,} rows)", fit_naively, path)
    for fusion in ("max", "ave", "exact"):
        ours = bench.call(f"Chi, {fusion}", fit_chi, poker_job(path, fusion=fusion, **PAPER), bench.scratch / fusion)
        bench.compare(f"Training on poker, {fusion}", ours, boosting, naive, show=["rules"])
    ours = bench.call("Chi, defaults", fit_chi, poker_job(path), bench.scratch / "defaults")
    bench.compare("Training on poker, choosing columns and labels", ours, boosting, show=["rules"])


def whole(bench: Bench) -> None:
    """Whole processes, from CSV to a model."""
    path = poker_pairs(bench)
    bench.headframe("warm-up", poker_job(poker_file(bench, 1000, pairs=True)))
    bench.compare(
        "From poker CSV to a model",
        bench.headframe("headframe run, exact", poker_job(path, **PAPER)),
        bench.headframe("headframe run, defaults", poker_job(path)),
        bench.headframe("headframe run, exact, first ever (compiling)", poker_job(path, **PAPER), cold=True),
        bench.call("read, and fit HistGradientBoostingClassifier", fit_boosting, path, False),
    )


def score(bench: Bench) -> None:
    """Scoring poker hands in memory."""
    path = poker_pairs(bench)
    peer = bench.call("HistGradientBoostingClassifier.predict", predict_boosting, path)
    for name, params in {"defaults": {}, "the paper's labels": PAPER}.items():
        store = bench.headframe("train", poker_job(path, **params)).answer["store"]
        ours = bench.call(f"Chi, {name}, with the text of each row's rule", predict_chi, path, store)
        agree("the rows scored", ours.answer["rows"], peer.answer["rows"])
        bench.compare(f"Scoring poker, {name}", ours, peer, show=["training accuracy"])


def wide(bench: Bench) -> None:
    """Chi's slow case, 20 numeric columns that all matter: training and scoring, each in a warm process."""
    source, store = generated_source(bench, "twonorm", WIDE_ROWS), bench.scratch / "store"
    job, path = {"algorithm": "chi", "source": source, "evaluate": {"holdout": 0}}, source["path"]
    ours, peer = bench.call("Chi, defaults", fit_chi, job, store), bench.call("boosting", fit_boosting, path)
    bench.compare("Training on twonorm", ours, peer, show=["rules"])
    ours, peer = bench.call("Chi, defaults", predict_chi, path, store), bench.call("boosting", predict_boosting, path)
    bench.compare("Scoring twonorm", ours, peer, show=["training accuracy"])


def accuracy(bench: Bench) -> None:
    """Accuracy on public tables, on the same 20% of rows for every contender."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    settings = {
        "Max": {"fusion": "max", **PAPER},
        "Ave": {"fusion": "ave", **PAPER},
        "200 rules": {"max_rules": 200},
        "defaults": {},
    }
    rows = []
    for name in TABLES:
        job = {"algorithm": "chi", "source": public_source(bench, name), "splits": 8}
        found = [run_here(bench, {**job, "params": params}).metrics for params in settings.values()]
        peer = peer_accuracy(bench, job, HistGradientBoostingClassifier(random_state=0), prepare=lambda model: model)
        percents = [found[0]["majority_share"], *(metrics["accuracy"] for metrics in found), peer]
        rows.append(
            [name, *(f"{100 * share:.2f}" for share in percents), found[-1]["rules"], int(found[-1]["columns"])]
        )
    bench.table("Accuracy on all test rows, %", ["", "majority", *settings, "boosting", "rules", "columns"], rows)


def other_tables(bench: Bench) -> None:
    """Further tables: a fifth of the rows of the larger, and 10 folds of the small."""
    _beside_boosting(bench, {name: public_source(bench, name) for name in OTHER_TABLES + SMALL_TABLES})


def generated_tables(bench: Bench) -> None:
    """Standard synthetic problems, most of which are hard for rules."""
    _beside_boosting(bench, {name: generated_source(bench, name) for name in PROBLEMS})


CASES = [train, whole, score, wide, accuracy, other_tables, generated_tables]


def _beside_boosting(bench: Bench, sources: dict[str, dict[str, Any]]) -> None:
    from sklearn.ensemble import HistGradientBoostingClassifier

    rows = []
    for name, source in sources.items():
        evaluate = {"folds": 10} if name in SMALL_TABLES else {"holdout": 0.2}
        job = {"algorithm": "chi", "source": source, "evaluate": evaluate}
        ours = run_here(bench, job).metrics
        peer = peer_accuracy(bench, job, HistGradientBoostingClassifier(random_state=0))
        rows.append([name, percent([ours["accuracy"]]), percent([peer]), ours["rules"], int(ours["columns"])])
    bench.table("Accuracy, %", ["", "defaults", "boosting", "rules", "columns"], rows)


def _read(path: str) -> tuple[Any, Any]:
    import numpy as np
    import pyarrow.csv

    table = pyarrow.csv.read_csv(path)
    return np.column_stack(table.columns[:-1]).astype(float), table.columns[-1].to_numpy()


def fit_chi(job: dict[str, Any], store: str) -> dict[str, Any]:
    import json

    import headframe

    for _ in range(2):
        result = headframe.run({"name": "bench", **job}, store=store)
    steps = json.loads((Path(result.path) / "manifest.json").read_text())["steps"]
    return {"seconds": sum(step["seconds"] for step in steps if step["name"] in TRAINING), **result.metrics}


def fit_boosting(path: str, fit_alone: bool = True) -> dict[str, Any]:
    from sklearn.ensemble import HistGradientBoostingClassifier

    features, classes = _read(path)
    started = time.perf_counter()
    HistGradientBoostingClassifier(random_state=0).fit(features, classes)
    return {"seconds": time.perf_counter() - started} if fit_alone else {}


def fit_naively(path: str) -> dict[str, Any]:
    """Generate every rule, weigh them all on a sample of the rows, and scale that time up to all rows."""
    import numpy as np

    features, classes = _read(path)
    positions = 2 * (features - features.min(axis=0)) / np.ptp(features, axis=0)
    antecedents = np.unique(np.ceil(positions - 0.5).astype(np.int8), axis=0).astype(np.intp)
    sums, sample = np.zeros((2, len(antecedents))), min(NAIVE_SAMPLE, len(classes))
    started = time.perf_counter()
    for rows in np.array_split(np.arange(sample), sample // 16):
        memberships = np.maximum(0, 1 - np.abs(positions[rows, :, None] - np.arange(3)))
        degrees = np.ones((len(rows), len(antecedents)))
        for column, labels in enumerate(antecedents.T):
            degrees *= memberships[:, column, labels]
        sums += np.eye(2)[:, classes[rows]] @ degrees
    return {"seconds": (time.perf_counter() - started) * len(classes) / sample}


def predict_chi(path: str, store: str) -> dict[str, Any]:
    import pyarrow.csv

    import headframe

    table, model = pyarrow.csv.read_csv(path), headframe.load("bench", store=store)
    model.predict(table.slice(0, 100))
    return _scored(lambda: model.predict(table)["prediction"].to_numpy(), table.columns[-1].to_numpy())


def predict_boosting(path: str) -> dict[str, Any]:
    from sklearn.ensemble import HistGradientBoostingClassifier

    features, classes = _read(path)
    model = HistGradientBoostingClassifier(random_state=0).fit(features, classes)
    return _scored(lambda: model.predict(features), classes)


def _scored(predict: Callable[[], Any], classes: Any) -> dict[str, Any]:
    seconds, predictions = best_of_three(predict)
    return {"seconds": seconds, "rows": len(predictions), "training accuracy": (predictions == classes).mean()}

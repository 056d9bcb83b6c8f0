"""Chi against gradient boosting, and against the rule-by-row NumPy that the paper's formulas suggest."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.classifiers import percent, run_here
from benchmarks.harness import Bench, agree, best_of_three
from benchmarks.inputs import POKER_ROWS, poker_file, public_source
from benchmarks.problems import generated_source

PAPER = {"labels": 3, "select": False}
TRAINING = ("domains", "search", "select", "build", "weigh", "fit")
NAIVE_SAMPLE = 2_000

PAPER_TASKS = ["Poker 0 v 1", "Covtype 2 v 1", "Census", "Fars"]
COMPACT_PROBLEMS = ["twonorm", "clusters, 10 of 30 columns", "linear, 15 of 50 columns"]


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
    ours = bench.call("Chi, grid", fit_chi, poker_job(path, rule_base="grid"), bench.scratch / "grid")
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


def compact(bench: Bench) -> None:
    """The compact base against LightGBM's defaults on a million rows: training and scoring, in warm processes."""
    for problem in COMPACT_PROBLEMS:
        source, store = generated_source(bench, problem, 1_000_000), bench.scratch / problem
        job, path = {"algorithm": "chi", "source": source, "evaluate": {"holdout": 0}}, source["path"]
        default = bench.call("Chi, auto", fit_chi, job, store / "auto")
        ours = bench.call("Chi, compact", fit_chi, {**job, "params": {"rule_base": "compact"}}, store)
        peer = bench.call("LightGBM", run_lightgbm, path)
        bench.compare(f"Training on {problem}", ours, default, peer, show=["rules", "auc"])
        ours = bench.call("Chi, with probabilities and reasons", predict_chi, path, store)
        peer = replace(peer, seconds=peer.answer["scoring seconds"])
        bench.compare(f"Scoring {problem}", ours, peer, show=["training accuracy"])


def accuracy(bench: Bench) -> None:
    """The paper's tasks, in its set-ups and on default settings."""
    settings = {"Max": {"fusion": "max", **PAPER}, "Ave": {"fusion": "ave", **PAPER}, "defaults": {}}
    rows = []
    for name in PAPER_TASKS:
        job = {"algorithm": "chi", "source": public_source(bench, name), "splits": 8}
        found = [run_here(bench, {**job, "params": params}).metrics for params in settings.values()]
        rows.append([name, *(percent([metrics["accuracy"]]) for metrics in found), found[-1]["rules"]])
    bench.table("Accuracy on a fifth of the rows, %", ["", *settings, "rules"], rows)


CASES = [train, whole, score, compact, accuracy]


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
    return {
        "seconds": sum(step["seconds"] for step in steps if step["name"].partition("-")[0] in TRAINING),
        **result.metrics,
    }


def fit_boosting(path: str, fit_alone: bool = True) -> dict[str, Any]:
    from sklearn.ensemble import HistGradientBoostingClassifier

    features, classes = _read(path)
    started = time.perf_counter()
    HistGradientBoostingClassifier(random_state=0).fit(features, classes)
    return {"seconds": time.perf_counter() - started} if fit_alone else {}


def run_lightgbm(path: str) -> dict[str, Any]:
    from lightgbm import LGBMClassifier
    from sklearn.metrics import roc_auc_score

    features, classes = _read(path)
    started = time.perf_counter()
    model = LGBMClassifier(n_jobs=-1, verbose=-1).fit(features, classes)
    seconds = time.perf_counter() - started
    scoring, given = best_of_three(lambda: model.predict_proba(features)[:, 1])
    figures = {"auc": roc_auc_score(classes, given), "training accuracy": ((given > 0.5) == classes).mean()}
    return {"seconds": seconds, "scoring seconds": scoring, **figures}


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

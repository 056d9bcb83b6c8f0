"""Chi against LightGBM, and beside its paper."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.classifiers import percent, run_here
from benchmarks.harness import Bench, best_of_three
from benchmarks.inputs import public_source
from benchmarks.problems import generated_source

PAPER = {"labels": 3, "select": False}
TRAINING = ("domains", "search", "select", "build", "weigh", "fit")

PAPER_TASKS = ["Poker 0 v 1", "Covtype 2 v 1", "Census", "Fars"]
COMPACT_PROBLEMS = ["twonorm", "clusters, 10 of 30 columns", "linear, 15 of 50 columns"]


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


CASES = [compact, accuracy]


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


def predict_chi(path: str, store: str) -> dict[str, Any]:
    import pyarrow.csv

    import headframe

    table, model = pyarrow.csv.read_csv(path), headframe.load("bench", store=store)
    model.predict(table.slice(0, 100))
    return _scored(lambda: model.predict(table)["prediction"].to_numpy(), table.columns[-1].to_numpy())


def _scored(predict: Callable[[], Any], classes: Any) -> dict[str, Any]:
    seconds, predictions = best_of_three(predict)
    return {"seconds": seconds, "rows": len(predictions), "training accuracy": (predictions == classes).mean()}

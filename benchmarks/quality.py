"""The classifiers beside LightGBM and other peers on public tables: AUC for two classes, and accuracy for more.

Every contender has the same test rows. `TUNING` is for work on the algorithms, and `ASIDE` only for reporting.
"""

import json
import math
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.classifiers import run_here, scaled
from benchmarks.harness import Bench
from benchmarks.inputs import KEEL_TABLES, public_source, staged_rows, unpacked

TUNING = [
    *("adult", "Census", "magic", "Covtype 2 v 1", "Poker 0 v 1", "Universal Bank"),
    *("Pima", "Cleveland", "breast cancer", "hepatitis"),
    *("pendigits", "letter", "covertype", "shuttle", "wine", "iris"),
]
ASIDE = KEEL_TABLES
SMALL = ["Pima", "Cleveland", "breast cancer", "hepatitis", "wine", "iris", "german", "wdbc", "contraceptive"]
"""Under 2,000 rows, so measured in five folds. The others hold out a fifth."""
DIVERGES = "shuttle"
"""LightGBM's defaults fail on its tiny classes. It would flatter us, so it is left out of the means."""
SIZE = 50
"""Rules, or leaves."""
PEER_SECONDS = 400
SLOW_PEER_ROWS = 20_000
"""The most training rows of RuleFit, FIGS and the Explainable Boosting Machine, which would take hours on more."""


def rules(bench: Bench) -> None:
    """Chi with 50 rules, beside other models that a person can read."""
    ours = {"Chi, 50 rules": ("chi", {"max_rules": SIZE})}
    _compare(bench, ours, ["LightGBM", "tree", "RuleFit", "FIGS", "EBM"])


def defaults(bench: Bench) -> None:
    """Each classifier on default settings."""
    _compare(bench, {name: (name, {}) for name in ("chi", "cpbpnn", "ebat")}, ["LightGBM", "MLPClassifier"])


CASES = [rules, defaults]


def job_for(bench: Bench, table: str, algorithm: str = "chi", params: dict[str, Any] | None = None) -> dict[str, Any]:
    evaluate = {"folds": 5} if table in SMALL else {"holdout": 0.2}
    return {"algorithm": algorithm, "source": public_source(bench, table), "evaluate": evaluate, "params": params or {}}


def our_figure(metrics: dict[str, float]) -> float:
    """Only a model of two classes has a baseline of a half for its balanced accuracy."""
    return 100 * metrics["auc" if metrics["baseline_balanced_accuracy"] == 0.5 else "accuracy"]


def peer_figure(bench: Bench, table: str, peer: str) -> float:
    """Kept beside the generated inputs, since it does not change with our code."""

    def write(path: Path) -> None:
        # imodels cannot be imported beside scikit-learn 1.10.
        older = {"PYTHONPATH": str(unpacked(bench, "scikit-learn==1.7.2"))} if peer in ("RuleFit", "FIGS") else {}
        arguments = json.dumps([job_for(bench, table), bench.scratch / "peer", peer], default=str)
        command = [sys.executable, "-m", "benchmarks.contender", __name__, measure_peer.__name__, arguments]
        path.write_text(json.dumps(bench.process(peer, command, PEER_SECONDS, older).answer.get("figure", math.nan)))

    return json.loads(bench.file(f"{peer} on {table}.json", write).read_text())


def _compare(bench: Bench, ours: dict[str, tuple[str, dict[str, Any]]], peers: list[str]) -> None:
    for title, tables in {"Tuned on": TUNING, "Set aside": ASIDE}.items():
        rows, figures = [], []
        for table in tables:
            found = [run_here(bench, job_for(bench, table, *each)).metrics for each in ours.values()]
            figures.append([*map(our_figure, found), *(peer_figure(bench, table, peer) for peer in peers)])
            rows.append(
                [table, *(f"{figure:.2f}" for figure in figures[-1]), "; ".join(filter(None, map(_size, found)))]
            )
        fair = [each for table, each in zip(tables, figures, strict=True) if table != DIVERGES]
        rows.append(["Mean", *(f"{sum(column) / len(column):.2f}" for column in zip(*fair, strict=True)), ""])
        bench.table(f"{title}: AUC or accuracy, %", ["", *ours, *peers, "size"], rows)


def _size(metrics: dict[str, float]) -> str:
    if "selected_features" in metrics:
        return f"{metrics['selected_features'] / metrics['features']:.0%} of columns"
    return f"{metrics['rules']:,.0f} rules" if "rules" in metrics else ""


def measure_peer(job: dict[str, Any], store: str, peer: str) -> dict[str, float]:
    import numpy as np
    from sklearn.metrics import roc_auc_score
    from threadpoolctl import threadpool_limits

    from headframe.core.splits import WITHHELD

    features, names, folds = staged_rows(job, store)
    features, classes = features.set_axis(range(features.shape[1]), axis=1), np.unique(names, return_inverse=True)[1]
    given, truth = [], []
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        for fold in np.unique(folds[folds >= 0]):
            trained = np.random.default_rng(0).permutation(np.flatnonzero((folds != fold) & (folds != WITHHELD)))
            trained = trained[: SLOW_PEER_ROWS if peer in ("RuleFit", "FIGS", "EBM") else None]
            model = _PEERS[peer](classes.max() + 1).fit(features.iloc[trained], classes[trained])
            given.append(model.predict_proba(features[folds == fold]))
            truth.append(classes[folds == fold])
    given, truth = np.concatenate(given), np.concatenate(truth)
    figure = roc_auc_score(truth, given[:, 1]) if given.shape[1] == 2 else np.mean(given.argmax(axis=1) == truth)
    return {"figure": 100 * float(figure)}


def _lightgbm(classes: int) -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, verbose=-1)


def _mlp(classes: int) -> Any:
    from sklearn.neural_network import MLPClassifier

    return scaled(MLPClassifier(early_stopping=True, random_state=0))


def _tree(classes: int) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return scaled(DecisionTreeClassifier(max_leaf_nodes=SIZE, random_state=0))


def _rulefit(classes: int) -> Any:
    """It knows two classes only, so with more each gets its share of the rules."""
    from imodels import RuleFitClassifier
    from sklearn.multiclass import OneVsRestClassifier

    if classes == 2:
        return scaled(RuleFitClassifier(max_rules=SIZE, random_state=0))
    return scaled(OneVsRestClassifier(RuleFitClassifier(max_rules=-(-SIZE // classes), random_state=0)))


def _figs(classes: int) -> Any:
    from imodels import FIGSClassifier

    return scaled(FIGSClassifier(max_rules=SIZE, random_state=0))


def _ebm(classes: int) -> Any:
    """With two of its 14 bags, for time."""
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(outer_bags=2, n_jobs=1, random_state=0)


_PEERS: dict[str, Callable[[int], Any]] = {
    "LightGBM": _lightgbm,
    "MLPClassifier": _mlp,
    "tree": _tree,
    "RuleFit": _rulefit,
    "FIGS": _figs,
    "EBM": _ebm,
}

"""The classifiers on rare classes, and what their own benchmarks share: scoring, and scikit-learn on our folds."""

import warnings
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, Result, agree, best_of_three, finished
from benchmarks.inputs import poker_file, staged_rows
from benchmarks.problems import PROBLEMS

RARE_PROBLEMS = ["Friedman 1", "clusters, 10 of 30 columns", "moons"]
RARE_TRAINING_ROWS = 10_000


def rare(bench: Bench) -> None:
    """Default settings with a class of 6% or 1%: ranking and calibration on 40,000 fresh rows."""
    import numpy as np
    import pandas as pd
    from scipy.special import logit
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score

    import headframe

    rows, algorithms, path = [], ["chi", "cpbpnn", "ebat"], bench.scratch / "rare.parquet"
    for name in RARE_PROBLEMS:
        x, y = PROBLEMS[name](10 * RARE_TRAINING_ROWS)
        for share in (0.06, 0.01):
            kept = (y == 0) | (np.random.default_rng(0).random(len(y)) < share / (1 - share))
            features, classes = pd.DataFrame(x[kept]).add_prefix("x"), y[kept].astype(int)
            old, fresh = slice(RARE_TRAINING_ROWS), slice(RARE_TRAINING_ROWS, None)
            features[old].assign(y=classes[old]).to_parquet(path)
            given = []
            for algorithm in algorithms:
                job = {"algorithm": algorithm, "source": {"path": path, "target": "y"}, "evaluate": {"holdout": 0}}
                result = run_here(bench, job)
                model = headframe.load("bench", store=Path(result.path).parents[2], version=result.version)
                given.append([dict(row)["1"] for row in model.predict(features[fresh])["probabilities"].to_pylist()])
            boosting = HistGradientBoostingClassifier(random_state=0).fit(features[old], classes[old])
            given.append(boosting.predict_proba(features[fresh])[:, 1])
            slopes = (LogisticRegression(alpha=1e-6).fit(logit(p)[:, None], classes[fresh]).coef_[0, 0] for p in given)
            figures = [f"{roc_auc_score(classes[fresh], p):.3f}, {s:.2f}" for p, s in zip(given, slopes, strict=True)]
            rows.append([name, f"{share:.0%}", *figures])
    bench.table("AUC, and calibration slope", ["", "share", *algorithms, "boosting"], rows)


CASES = [rare]


def run_here(bench: Bench, job: dict[str, Any]) -> Any:
    """A run in this process, for cases that time nothing."""
    import tempfile

    import headframe

    return headframe.run({"name": "bench", **job}, store=tempfile.mkdtemp(dir=bench.scratch))


def scaled(estimator: Any) -> Any:
    """The estimator behind the usual preparation: means for missing numbers, standard scaling, one-hot categories."""
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(columns, estimator)


def peer_accuracy(bench: Bench, job: dict[str, Any], estimator: Any, prepare: Any = scaled) -> float:
    """A scikit-learn estimator's accuracy, trained and tested on the very rows that the job is."""
    import numpy as np
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    from headframe.core.splits import WITHHELD

    features, classes, folds = staged_rows(job, bench.scratch / "peer")
    hits = []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), threadpool_limits(1):
        for fold in np.unique(folds[folds >= 0]):
            trained, tested = (folds != fold) & (folds != WITHHELD), folds == fold
            model = prepare(estimator).fit(features[trained], classes[trained])
            hits.append(model.predict(features[tested]) == classes[tested])
    return float(np.concatenate(hits).mean())


def percent(shares: Any) -> str:
    """The mean of some shares."""
    return f"{100 * sum(shares) / len(shares):.2f}"


def compare_scoring(bench: Bench, algorithm: str) -> None:
    """Class scores for poker hands in memory, against an MLPClassifier as wide as one of our networks."""
    path = poker_file(bench, 1_000_000)
    job = {
        "algorithm": algorithm,
        "source": {"path": path, "target": "hand"},
        "params": {"epochs": 1, "max_rows": 1_000_000},
    }
    ours: Result = bench.call(algorithm, predict_published, path, bench.headframe("train", job).answer["store"])
    peer = bench.call("MLPClassifier.predict_proba", predict_mlp, path)
    agree("the rows scored", *(each.answer["rows"] for each in finished(ours, peer)))
    bench.compare("Scoring poker hands", ours, peer, show=["rows"])


def predict_published(path: str, store: str) -> dict[str, Any]:
    import pyarrow.csv

    import headframe

    table, model = pyarrow.csv.read_csv(path), headframe.load("bench", store=store)
    model.predict(table.slice(0, 100))
    seconds, rows = best_of_three(lambda: len(model.predict(table)))
    return {"seconds": seconds, "rows": rows}


def predict_mlp(path: str) -> dict[str, Any]:
    import pandas as pd
    from sklearn.neural_network import MLPClassifier

    features = pd.read_csv(path)
    classes = features.pop("hand")
    model = scaled(MLPClassifier((128,), max_iter=1, random_state=0)).fit(features[:1_000_000], classes[:1_000_000])
    seconds, rows = best_of_three(lambda: len(model.predict_proba(features)))
    return {"seconds": seconds, "rows": rows}

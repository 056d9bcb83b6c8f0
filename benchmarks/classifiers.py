"""What the benchmarks of the classifiers share: scoring, and scikit-learn on Headframe's own folds."""

import warnings
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, Result, agree, best_of_three, finished
from benchmarks.inputs import poker_file


def run_here(bench: Bench, job: dict[str, Any]) -> Any:
    """A run in this process, for cases that time nothing."""
    import tempfile

    import headframe

    return headframe.run({"name": "bench", **job}, store=tempfile.mkdtemp(dir=bench.scratch))


def staged_rows(job: dict[str, Any], store: Path | str) -> tuple[Any, Any, Any]:
    """The job's features as a data frame, its classes, and the fold that tests each row (-1 for none)."""
    from datetime import UTC, datetime

    import pyarrow as pa

    from headframe.core.splits import FOLD
    from headframe.jobs import load_job
    from headframe.pipeline import open_run
    from headframe.steps import new_version
    from headframe.steps.stage import stage

    run = open_run(load_job({"name": "peer", **job}), new_version(), store, "local", datetime.now(UTC))
    stage(run)
    names = [column.name for column in (*run.dataset.features, run.dataset.target)]
    frame = pa.Table.from_batches(batch for split in run.dataset.splits for batch in split.batches(names)).to_pandas()
    return frame[names[:-1]], frame[names[-1]].astype(str).to_numpy(), frame[FOLD].to_numpy()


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


def peer_accuracy(bench: Bench, job: dict[str, Any], estimator: Any) -> float:
    """A scikit-learn estimator's accuracy, trained and tested on the very rows that the job is."""
    import numpy as np
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.model_selection import PredefinedSplit
    from threadpoolctl import threadpool_limits

    features, classes, folds = staged_rows(job, bench.scratch / "peer")
    hits = []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), threadpool_limits(1):
        for trained, tested in PredefinedSplit(folds).split():
            model = scaled(estimator).fit(features.iloc[trained], classes[trained])
            hits.append(model.predict(features.iloc[tested]) == classes[tested])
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

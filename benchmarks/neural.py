"""What the benchmarks of the two neural classifiers share: public tables, and scikit-learn on Headframe's own folds."""

import time
import warnings
from pathlib import Path
from typing import Any

from benchmarks.harness import PUBLIC_DATA, Bench, Result, agree

# File, and the keys of `source` beside its path.
TABLES: dict[str, tuple[str, dict[str, Any]]] = {
    "iris": ("iris.data", {"target": -1}),
    "wine": ("wine.data", {"target": 0}),
    "breast cancer": ("breast-cancer.arff", {"target": -1}),
    "hepatitis": ("hepatitis.data", {"target": 0}),
    "Pima": ("diabetes.arff", {"target": -1}),
    "letter": ("letter-recognition.data", {"target": 0}),
    "magic": ("magic.dat.gz", {"target": -1}),
    "pendigits": ("pendigits.arff", {"target": -1}),
    "adult": ("adult-train.csv.gz", {"target": -1}),
    "covertype": ("covertype-kaggle-train.csv.gz", {"target": -1, "ignore": ["Id"]}),
    "shuttle": ("shuttle.tsv.gz", {"target": -1}),
    "poker, 25,010": ("poker-hand-training-true.data", {"target": -1}),
}


def public_source(bench: Bench, table: str) -> dict[str, Any]:
    if table != "Cleveland":
        file, keys = TABLES[table]
        return {"path": PUBLIC_DATA / "classification" / file, **keys}

    def write(path: Path) -> None:
        """Disease or not, where the file has four grades of it."""
        lines = (PUBLIC_DATA / "classification" / "processed.cleveland.data").read_text().split()
        path.write_text("".join(f"{line[:-1]}{int(line[-1] != '0')}\n" for line in lines))

    return {"path": bench.file("cleveland-two-classes.csv", write), "target": -1}


def run_here(bench: Bench, job: dict[str, Any]) -> Any:
    """A run in this process, for cases that time nothing."""
    import tempfile

    import headframe

    return headframe.run({"name": "bench", **job}, store=tempfile.mkdtemp(dir=bench.scratch))


def staged_rows(job: dict[str, Any], store: Path | str) -> tuple[Any, Any, Any]:
    """The job's features as a data frame, its classes, and the fold that tests each row (-1 for none)."""
    from datetime import UTC, datetime

    import pyarrow as pa

    from headframe.jobs import load_job
    from headframe.mr_tasks.dataset import FOLD
    from headframe.pipeline import open_run
    from headframe.staging import stage
    from headframe.steps import new_version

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


def poker_file(bench: Bench, rows: int = 1_000_000) -> Path:
    import pyarrow.csv

    from examples import poker

    rows = bench.scaled(rows)
    return bench.file(f"poker-{rows}.csv", lambda path: pyarrow.csv.write_csv(poker.deal(rows), path))


def compare_scoring(bench: Bench, algorithm: str) -> None:
    """Class scores for poker hands in memory, against an MLPClassifier as wide as one of our networks."""
    path = poker_file(bench)
    job = {"algorithm": algorithm, "source": {"path": path, "target": "hand"}, "params": {"epochs": 1}}
    ours: Result = bench.call(algorithm, predict_published, path, bench.headframe("train", job).answer["store"])
    peer = bench.call("MLPClassifier.predict_proba", predict_mlp, path)
    agree("the rows scored", ours.answer["rows"], peer.answer["rows"])
    bench.compare("Scoring poker hands", ours, peer, show=["rows"])


def predict_published(path: str, store: str) -> dict[str, Any]:
    import pyarrow.csv

    import headframe

    table, model = pyarrow.csv.read_csv(path), headframe.load("bench", store=store)
    model.predict(table.slice(0, 100))
    started = time.perf_counter()
    rows = len(model.predict(table))
    return {"seconds": time.perf_counter() - started, "rows": rows}


def predict_mlp(path: str) -> dict[str, Any]:
    import pandas as pd
    from sklearn.neural_network import MLPClassifier

    features = pd.read_csv(path)
    classes = features.pop("hand")
    model = scaled(MLPClassifier((128,), max_iter=1, random_state=0)).fit(features, classes)
    started = time.perf_counter()
    rows = len(model.predict_proba(features))
    return {"seconds": time.perf_counter() - started, "rows": rows}

"""CPBPNN against scikit-learn's MLPClassifier and Spark's MultilayerPerceptronClassifier."""

from pathlib import Path
from typing import Any

from benchmarks.classifiers import compare_scoring, peer_accuracy, percent, run_here, scaled
from benchmarks.harness import Bench, spark_session
from benchmarks.inputs import poker_file, public_source, staged_rows

REPEATS = 5


def whole(bench: Bench) -> None:
    """Whole processes on a million poker hands, from CSV to accuracy on the same fifth of them."""
    files = poker_file(bench, 800_000), poker_file(bench, 200_000, seed=1)
    job = {"algorithm": "cpbpnn", "source": {"path": files[0], "target": "hand"}, "evaluate": {"test": files[1]}}
    bench.headframe("warm-up", {**job, "params": {"epochs": 1, "max_rows": 1000}})
    ours = bench.headframe("headframe run", job)
    limit = bench.patience(ours)
    peers = [
        bench.call("MLPClassifier, stopping early", fit_mlp, *files, limit=limit),
        bench.call("Spark's perceptron", fit_spark, *files, limit=limit or max(60, 10 * ours.seconds)),
    ]
    bench.compare("From CSV to a tested model", ours, *peers, show=["accuracy"])


def memory(bench: Bench) -> None:
    """One split that encodes to more than a task may hold: 3 GB at the usual size."""
    rows = bench.scaled(750_000)
    path = bench.file(f"wide-{rows}.parquet", lambda path: _write_wide(path, rows))
    job = {"source": {"path": path, "target": "label"}, "splits": 1, "params": {"voters": 2, "epochs": 1}}
    result = bench.headframe("headframe run, two tasks at once", {"algorithm": "cpbpnn", **job})
    bench.compare(f"Streaming {rows:,} rows of 1,000 inputs", result, show=["accuracy"])


def score(bench: Bench) -> None:
    """Scoring in memory: five networks and the cascade against one MLPClassifier."""
    compare_scoring(bench, "cpbpnn")


def small_tables(bench: Bench) -> None:
    """The paper's iris and wine, by repeated 10-fold validation."""
    _compare_accuracy(bench, ["iris", "wine"], [{"evaluate": {"folds": 10}, "seed": seed} for seed in range(REPEATS)])


def variants(bench: Bench) -> None:
    """What the encoding, the cascade, the shared hidden layer and the modern network each bring."""
    settings = {
        "defaults": {},
        "encoding: standard": {"encoding": "standard"},
        "early_exit: false": {"early_exit": False},
        "cascade: false": {"cascade": False},
        "share_hidden: false": {"share_hidden": False},
        "network: paper": {"network": "paper"},
    }
    rows = []
    for table in ["letter", "magic", "pendigits"]:
        job = {"algorithm": "cpbpnn", "source": public_source(bench, table)}
        found = [run_here(bench, {**job, "params": params}).metrics["accuracy"] for params in settings.values()]
        rows.append([table, *(percent([share]) for share in found)])
    bench.table("Accuracy, %", ["", *settings], rows)


def hard_rows(bench: Bench) -> None:
    """A cascade that we do not offer: three voters, then two that train on, and vote on, the rows those find hard."""
    import numpy as np

    from headframe.mr_tasks.network.network import cross_entropy

    rows = []
    for table in ["letter", "magic", "pendigits"]:
        job = {"algorithm": "cpbpnn", "source": public_source(bench, table)}
        truth, ensembles = _plain_and_cascaded(*staged_rows(job, bench.scratch / "peer"))
        figures = [(np.mean(scores.argmax(axis=0) == truth), cross_entropy(scores, truth)) for scores in ensembles]
        rows.append([table, *(f"{100 * accuracy:.2f}, {loss:.4f}" for accuracy, loss in figures)])
    bench.table("Accuracy in %, and log loss", ["", "five plain voters", "two on the harder half"], rows)


def elevators(bench: Bench) -> None:
    """The paper's delta elevators task: about 4,000 training rows, and a class for each of 26 values."""
    from sklearn.neural_network import MLPClassifier

    source = public_source(bench, "delta elevators")
    job = {"algorithm": "cpbpnn", "source": source, "evaluate": {"holdout": 5517 / 9517}}
    paper = {"network": "paper", "share_hidden": False, "voters": 8}
    found = [run_here(bench, {**job, "params": params}).metrics for params in ({}, paper)]
    peer = peer_accuracy(bench, job, MLPClassifier(random_state=0))
    shares = [found[0]["majority_share"], *(metrics["accuracy"] for metrics in found), peer]
    header = ["majority", "defaults", "the paper's set-up", "MLPClassifier"]
    bench.table("Delta elevators, accuracy, %", header, [[percent([share]) for share in shares]])


CASES = [whole, memory, score, small_tables, variants, hard_rows, elevators]


def _compare_accuracy(bench: Bench, tables: list[str], settings: list[dict[str, Any]]) -> None:
    from sklearn.neural_network import MLPClassifier

    rows = []
    for table in tables:
        jobs = [{"algorithm": "cpbpnn", "source": public_source(bench, table), **keys} for keys in settings]
        ours = [run_here(bench, job).metrics["accuracy"] for job in jobs]
        peer = [peer_accuracy(bench, job, MLPClassifier(random_state=0)) for job in jobs]
        rows.append([table, percent(ours), percent(peer)])
    bench.table("Accuracy, %", ["", "CPBPNN", "MLPClassifier"], rows)


def _plain_and_cascaded(features: Any, names: Any, folds: Any) -> tuple[Any, list[Any]]:
    """The test rows' classes, and their scores from each ensemble, for a table of numbers."""
    import numpy as np
    import pyarrow as pa

    from headframe.core.dataset import Column
    from headframe.core.profiles import profile_of
    from headframe.mr_tasks.network.encoding import Encoding, Feature
    from headframe.mr_tasks.network.params import NetworkParams
    from headframe.mr_tasks.network.sample import Rows, Sample
    from headframe.mr_tasks.network.training import Settings, train

    batch, (classes, y) = pa.RecordBatch.from_pandas(features), np.unique(names, return_inverse=True)
    columns = {Column(name, "numeric"): batch[name].filter(folds < 0) for name in batch.schema.names}
    encoding = Encoding([Feature.of(key, profile_of(values), values, "quantiles") for key, values in columns.items()])
    data, rng = Rows(encoding.encode(batch), y.astype(np.int32)), np.random.default_rng(0)

    def voter(rows: Any) -> Any:
        """Its scores of all rows; NaN for those that it trained on."""
        bag, settings = rng.choice(rows, len(rows)), Settings.of(NetworkParams(), len(rows), len(classes))
        start, validation = settings.start(encoding.layout, len(classes), rng), data.take(np.setdiff1d(rows, bag))
        scores = train(start, Sample.of(data.take(bag)), validation, settings, rng).network.scores(data.x)
        scores[:, bag] = np.nan
        return scores

    plain = np.array([voter(np.flatnonzero(folds < 0)) for _ in range(5)])
    # A row that all three trained on has no fair score, and is hard or not by lot.
    sureness = np.ma.masked_invalid(plain[:3]).mean(axis=0).max(axis=0)
    hard = np.where(sureness.mask, rng.random(len(y)) < 0.5, sureness < np.ma.median(sureness[folds < 0]))
    later = sum(voter(np.flatnonzero(hard & (folds < 0))) for _ in range(2))
    cascaded = np.where(hard, (plain[:3].sum(axis=0) + later) / 5, plain[:3].mean(axis=0))
    return y[folds == 0], [scores[:, folds == 0] for scores in (plain.mean(axis=0), cascaded)]


def _write_wide(path: Path, rows: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    codes, names = np.random.default_rng(0).integers(100, size=(10, rows)), pa.array([f"c{n}" for n in range(100)])
    columns = {f"category_{index}": names.take(column) for index, column in enumerate(codes)}
    pq.write_table(pa.table({**columns, "label": codes[0] > codes[1]}), path)


def fit_mlp(train: str, test: str) -> dict[str, Any]:
    import pandas as pd
    from sklearn.neural_network import MLPClassifier

    trained, tested = pd.read_csv(train), pd.read_csv(test)
    model = scaled(MLPClassifier(early_stopping=True, n_iter_no_change=3, random_state=0))
    model.fit(trained.drop(columns="hand").astype("float32"), trained["hand"])
    return {"accuracy": model.score(tested.drop(columns="hand"), tested["hand"])}


def fit_spark(train: str, test: str) -> dict[str, Any]:
    from pyspark.ml import Pipeline
    from pyspark.ml.classification import MultilayerPerceptronClassifier
    from pyspark.ml.feature import StandardScaler, VectorAssembler

    session = spark_session()
    trained, tested = (session.read.csv(path, header=True, inferSchema=True) for path in (train, test))
    stages = [
        VectorAssembler(inputCols=trained.columns[:-1], outputCol="cards"),
        StandardScaler(inputCol="cards", outputCol="features", withMean=True),
        MultilayerPerceptronClassifier(labelCol="hand", layers=[10, 100, 10], seed=0),
    ]
    scored = Pipeline(stages=stages).fit(trained.cache()).transform(tested)
    return {"accuracy": scored.where("prediction = hand").count() / tested.count()}

"""Curve regression against NumPy and scikit-learn: an ordinary linear fit of ten columns."""

import math
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, Result, finished
from benchmarks.inputs import repeated

FEATURES = [f"x{index}" for index in range(10)]
ROWS = 50_000_000
ROW_GROUP = 1_000_000


def train(bench: Bench) -> None:
    """A whole run on 50M rows of Parquet. Every contender fits all the rows; ours also validates and measures."""
    rows = bench.scaled(ROWS)
    path = _data(bench, rows)
    bench.headframe("warm-up", _job(_data(bench, 10_000)))
    ours = bench.headframe("Headframe", _job(path))
    ours.answer["coefficients"] = _published_coefficients(ours)
    peer = bench.call("Streaming normal equations", streaming_fit, path)
    _agree("coefficients", ours, peer)
    bench.compare(f"curve: linear fit of {rows:,} rows by 10 columns", ours, peer)


def score(bench: Bench) -> None:
    """Parquet to Parquet. Ours adds an interval to each prediction."""
    rows = bench.scaled(10_000_000)
    path, training = _data(bench, rows), _data(bench, 10_000)
    trained = bench.headframe("training", _job(training))
    output = bench.scratch / "scores"
    ours = bench.command(
        "Headframe", "score", "bench", str(path), "--output", str(output), "--store", trained.answer["store"]
    )
    peer = bench.call("scikit-learn", sklearn_score, training, path, bench.scratch / "scores.parquet")
    for result, scores in zip(finished(ours, peer), (output, bench.scratch / "scores.parquet"), strict=False):
        result.answer["first"] = _first_predictions(scores)
    _agree("first", ours, peer)
    bench.compare(f"curve: scoring {rows:,} rows", ours, peer)


CASES = [train, score]


def streaming_fit(path: str) -> dict[str, Any]:
    import numpy as np
    import pyarrow.dataset as ds

    products = np.zeros((len(FEATURES) + 2,) * 2)
    for batch in ds.dataset(path).to_batches([*FEATURES, "y"], batch_size=1 << 16):
        columns = np.array([np.ones(len(batch)), *(column.to_numpy() for column in batch.columns)])
        products += columns @ columns.T
    return {"coefficients": np.linalg.solve(products[:-1, :-1], products[:-1, -1]).tolist()}


def sklearn_score(training: str, path: str, output: str) -> dict[str, Any]:
    import pandas as pd

    frame = pd.read_parquet(path)
    frame["prediction"] = _sklearn_model(training).predict(frame[FEATURES])
    frame.to_parquet(output)
    return {}


def _sklearn_model(path: str) -> Any:
    import pandas as pd
    from sklearn.linear_model import LinearRegression

    frame = pd.read_parquet(path)
    y = frame.pop("y")
    return LinearRegression().fit(frame, y)


def _job(path: Path) -> dict[str, Any]:
    return {"algorithm": "curve", "source": {"path": path, "target": "y"}, "evaluate": {"holdout": 0}}


def _columns(rows: int, seed: int) -> Any:
    import numpy as np

    columns = np.random.default_rng(seed).standard_normal((len(FEATURES) + 1, rows))
    columns[-1] += 3 + np.arange(1, len(FEATURES) + 1) @ columns[:-1]
    return columns


def _data(bench: Bench, rows: int) -> Path:
    import pyarrow as pa
    import pyarrow.parquet as pq

    times, rows = math.ceil(rows / ROWS), min(rows, ROWS)

    def write(path: Path) -> None:
        schema = pa.schema(dict.fromkeys([*FEATURES, "y"], pa.float64()))
        with pq.ParquetWriter(path, schema) as writer:
            for start in range(0, rows, ROW_GROUP):
                writer.write_table(pa.table(list(_columns(min(ROW_GROUP, rows - start), seed=start)), schema=schema))

    return repeated(bench, bench.file(f"linear-{rows}.parquet", write), times)


def _published_coefficients(result: Result) -> list[float]:
    import pyarrow.parquet as pq

    return pq.read_table(Path(result.answer["path"]) / "model" / "coefficients")["estimate"].to_pylist()


def _first_predictions(path: Path) -> list[float]:
    import pyarrow.dataset as ds

    return ds.dataset(path).head(1000, columns=["prediction"])["prediction"].to_pylist()


def _agree(key: str, ours: Result, *peers: Result) -> None:
    import numpy as np

    for peer in finished(*peers):
        np.testing.assert_allclose(peer.answer[key], ours.answer[key], rtol=1e-8, atol=1e-9, err_msg=peer.name)

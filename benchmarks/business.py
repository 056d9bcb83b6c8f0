"""Whole runs on a business-like table, beside the script that a good engineer would write."""

from pathlib import Path
from typing import Any

from benchmarks.harness import Bench

CLASSIFIERS = ("chi", "cpbpnn", "ebat")
BLOCK = 1_000_000
NOT_FEATURES = ("customer_id", "churned")


def million(bench: Bench) -> None:
    """From CSV to a tested model: 16 numeric and 6 categorical columns, and a class of 6%."""
    _compare(bench, bench.scaled(1_000_000))


def five_million(bench: Bench) -> None:
    """The same on 5M rows; on 50M with `--size large`."""
    _compare(bench, bench.scaled(5_000_000))


CASES = [million, five_million]


def lightgbm_script(path: str, model: str) -> dict[str, Any]:
    """It holds out a fifth, stops early on a tenth of the rest, and saves its model. It checks no data."""
    import lightgbm
    import numpy as np
    import polars as pl

    frame = pl.read_csv(path)
    words = [name for name, kind in frame.schema.items() if kind == pl.String and name not in NOT_FEATURES]
    y = (frame["churned"] == "yes").to_numpy()
    codes = (pl.col(name).cast(pl.Enum(frame[name].unique().drop_nulls())).to_physical() for name in words)
    features = frame.drop(NOT_FEATURES).with_columns(codes).cast(pl.Float32)
    x, categorical = features.to_numpy(order="c"), [features.columns.index(name) for name in words]
    # The generated rows are in no order, so slices are fair samples.
    tested, validated = len(y) * 8 // 10, len(y) * 72 // 100
    training = lightgbm.Dataset(x[:validated], y[:validated], categorical_feature=categorical)
    validation = training.create_valid(x[validated:tested], y[validated:tested])
    settings = {"objective": "binary", "metric": "binary_logloss", "verbose": -1, "force_row_wise": True}
    stop = lightgbm.early_stopping(5, verbose=False, min_delta=1e-4)
    booster = lightgbm.train(settings, training, valid_sets=[validation], callbacks=[stop])
    booster.save_model(model)
    truth = y[tested:][np.argsort(booster.predict(x[tested:]))]
    return {"auc": np.cumsum(~truth)[truth].mean() / (~truth).sum()}


def _compare(bench: Bench, rows: int) -> None:
    small, path = customers_file(bench, 20_000), customers_file(bench, rows)
    bench.call("warm-up", lightgbm_script, small, bench.scratch / "model.txt")
    peer = bench.call("Polars and LightGBM", lightgbm_script, path, bench.scratch / "model.txt")
    for algorithm in CLASSIFIERS:
        bench.headframe("warm-up", job(algorithm, small))
        ours = bench.headframe(algorithm, job(algorithm, path))
        bench.compare(f"{algorithm}: {rows:,} customers", ours, peer, show=["auc"])


def job(algorithm: str, path: Path | str) -> dict[str, Any]:
    return {"algorithm": algorithm, "source": {"path": path, "target": "churned"}}


def customers_file(bench: Bench, rows: int) -> Path:
    """The example's customers, with 13 more columns that say nothing."""
    import numpy as np
    import pyarrow as pa
    from pyarrow.csv import WriteOptions, write_csv

    from examples.churn import customers

    def block(number: int, size: int) -> pa.Table:
        random, table = np.random.default_rng([1, number]), customers(size, seed=number)
        for index in range(10):
            table = table.append_column(f"amount_{index}", [random.lognormal(3, 1, size).round(2)])
        for name, count in {"channel": 5, "device": 12, "branch": 60}.items():
            words = pa.array([f"{name}_{each}" for each in range(count)])
            table = table.append_column(name, words.take(random.integers(0, count, size)))
        return table

    def write(path: Path) -> None:
        with path.open("wb") as file:
            for start in range(0, rows, BLOCK):
                options = WriteOptions(include_header=not start, quoting_style="none")
                write_csv(block(start // BLOCK, min(BLOCK, rows - start)), file, options)

    return bench.file(f"customers-{rows}.csv", write)

"""Whole runs on a business-like table, beside the script that a good engineer would write."""

import shutil
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench
from benchmarks.tables import customers_file, loans_file

CLASSIFIERS = ("chi", "cpbpnn", "ebat")
TABLES = {"customers": (customers_file, "customer_id", "churned"), "loans": (loans_file, "loan_id", "defaulted")}


def million(bench: Bench) -> None:
    """From CSV to a tested model: 16 numeric and 6 categorical columns, and a class of 6%."""
    _compare(bench, "customers", bench.scaled(1_000_000))


def five_million(bench: Bench) -> None:
    """The same on 5M rows; on 50M with `--size large`."""
    _compare(bench, "customers", bench.scaled(5_000_000))


def untuned(bench: Bench) -> None:
    """5M rows of a harder table of that shape, which nothing was tuned on."""
    _compare(bench, "loans", bench.scaled(5_000_000))


CASES = [million, five_million, untuned]


def lightgbm_script(path: str, key: str, target: str, model: str) -> dict[str, Any]:
    """It holds out a fifth, stops early on a tenth of the rest, and saves its model. It checks no data."""
    import lightgbm
    import numpy as np
    import polars as pl

    rows = pl.scan_csv(path).drop(key).with_columns(pl.col(target) == "yes")
    words = [name for name, kind in rows.collect_schema().items() if kind == pl.String]
    codes = (pl.col(name).cast(pl.Categorical(name)).to_physical() for name in words)
    features = rows.with_columns(codes).cast(pl.Float32).collect(engine="streaming")
    y = features.drop_in_place(target).to_numpy() > 0
    x, categorical = features.to_numpy(order="c"), [features.columns.index(name) for name in words]
    del features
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


def _compare(bench: Bench, table: str, rows: int) -> None:
    file, key, target = TABLES[table]
    small, path, model = file(bench, 20_000), file(bench, rows), bench.scratch / "model.txt"
    bench.call("warm-up", lightgbm_script, small, key, target, model)
    peer = bench.call("Polars and LightGBM", lightgbm_script, path, key, target, model)
    for algorithm in CLASSIFIERS:
        bench.headframe("warm-up", job(algorithm, small, target))
        ours = bench.headframe(algorithm, job(algorithm, file(bench, rows), target))
        shutil.rmtree(ours.answer["store"])
        bench.compare(f"{algorithm}: {rows:,} {table}", ours, peer, show=["auc"])


def job(algorithm: str, path: Path | str, target: str = "churned") -> dict[str, Any]:
    return {"algorithm": algorithm, "source": {"path": path, "target": target}}

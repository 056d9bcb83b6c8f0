"""Whole runs on YARN, beside Spark MLlib's nearest models on the same cluster and the same CSV on HDFS."""

import os
from pathlib import Path
from typing import Any

from benchmarks import business
from benchmarks.cluster import on_hadoop
from benchmarks.harness import Bench
from benchmarks.tables import customers_file

ROWS, WARM_UP_ROWS = 16_000_000, 20_000
TARGETS = {"curve": "monthly_spend", "chi": "churned", "cpbpnn": "churned", "ebat": "churned"}
NEAREST = {"curve": "linear regression", "chi": "decision tree", "cpbpnn": "perceptron", "ebat": "perceptron"}
WORDS = ("plan", "payment", "region", "churned", "channel", "device", "branch")
PATIENCE = 2.5
"""Spark is stopped at this many times our seconds."""


def linear(bench: Bench) -> None:
    """A curve, beside LinearRegression by the normal equations."""
    _compare(bench, ["curve"])


def rules(bench: Bench) -> None:
    """Chi, beside a decision tree."""
    _compare(bench, ["chi"])


def networks(bench: Bench) -> None:
    """CPBPNN and E-Bat, beside a perceptron of 32 hidden units."""
    _compare(bench, ["cpbpnn", "ebat"])


CASES = [linear, rules, networks]


def _compare(bench: Bench, algorithms: list[str]) -> None:
    rows, target, model = bench.scaled(ROWS), TARGETS[algorithms[0]], NEAREST[algorithms[0]]
    with on_hadoop(bench) as hadoop:
        for count in (WARM_UP_ROWS, rows):
            data = hadoop.upload(file := customers_file(bench, count))
            ours = [hadoop.headframe(name, business.job(name, data, target)) for name in algorithms]
        with file.open() as text:
            names = text.readline().strip().replace('"', "").split(",")
        limit = PATIENCE * max(result.seconds for result in ours)
        arguments = hadoop.cluster.folder, data, names, target, model
        peer = bench.call(f"Spark's {model}", fit_on_yarn, *arguments, limit=limit)
    for result in ours:
        bench.compare(f"{rows:,} customers on YARN", result, peer, show=["auc" if target in WORDS else "rmse"])


def fit_on_yarn(cluster: str, data: str, names: list[str], target: str, model: str) -> dict[str, Any]:
    """It is told the columns' types, parses the text once, tests a fifth, and checks no data."""
    from pyspark.ml import Pipeline, evaluation
    from pyspark.sql.functions import col, rand

    schema = ", ".join(f"{name} {'string' if name in WORDS else 'double'}" for name in names)
    rows = _session(Path(cluster)).read.csv(data, schema, header=True)
    rows = rows.withColumn("label", (col(target) == "yes").cast("double") if target in WORDS else col(target))
    rows = rows.drop("customer_id", target).where("label IS NOT NULL").fillna(0)
    rows = rows.withColumn("tested", rand(0) < 0.2).cache()
    trained, features = rows.where("NOT tested"), [name for name in rows.columns if name not in ("label", "tested")]
    encoder = Pipeline(stages=_encoding(features, model)).fit(trained)
    encoded = encoder.transform(trained).select("features", "label")
    scored = _estimator(model, encoded).fit(encoded).transform(encoder.transform(rows.where("tested")))
    if target in WORDS:
        return {"auc": evaluation.BinaryClassificationEvaluator(rawPredictionCol="probability").evaluate(scored)}
    return {"rmse": evaluation.RegressionEvaluator().evaluate(scored)}


def _encoding(features: list[str], model: str) -> list[Any]:
    from pyspark.ml.feature import OneHotEncoder, StandardScaler, StringIndexer, VectorAssembler

    words, numbers = [name for name in features if name in WORDS], [name for name in features if name not in WORDS]
    codes, flags = [f"{name}_code" for name in words], [f"{name}_flags" for name in words]
    stages = [StringIndexer(inputCols=words, outputCols=codes, handleInvalid="keep")]
    if model == "decision tree":
        return [*stages, VectorAssembler(inputCols=numbers + codes, outputCol="features")]
    stages.append(OneHotEncoder(inputCols=codes, outputCols=flags))
    if model == "perceptron":
        stages.append(VectorAssembler(inputCols=numbers, outputCol="numbers"))
        stages.append(StandardScaler(inputCol="numbers", outputCol="scaled", withMean=True))
        numbers = ["scaled"]
    return [*stages, VectorAssembler(inputCols=numbers + flags, outputCol="features")]


def _estimator(model: str, encoded: Any) -> Any:
    from pyspark.ml.classification import DecisionTreeClassifier, MultilayerPerceptronClassifier
    from pyspark.ml.regression import LinearRegression

    if model == "linear regression":
        return LinearRegression(solver="normal", regParam=1e-8)
    if model == "decision tree":
        # With a rare class Spark merges leaves that predict alike, so a shallow tree ranks little better than chance.
        return DecisionTreeClassifier(maxDepth=10, maxBins=64, minInstancesPerNode=200)
    return MultilayerPerceptronClassifier(layers=[encoded.first().features.size, 32, 2], tol=1e-4, seed=0)


def _session(cluster: Path) -> Any:
    """One executor with every core, and jars that are on the node already."""
    import sys

    import pyspark

    os.environ.update(HADOOP_CONF_DIR=str(cluster / "conf"), SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.ui.enabled": "false",
        "spark.yarn.jars": f"local:{Path(pyspark.__file__).parent}/jars/*",
        "spark.executor.instances": "1",
        "spark.executor.cores": str(os.cpu_count()),
        "spark.executor.memory": "10g",
        "spark.sql.shuffle.partitions": str(os.cpu_count()),
    }
    return pyspark.sql.SparkSession.builder.master("yarn").config(map=settings).getOrCreate()

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import headframe
from tests.support import published, train

UNUSED_REGION = {"target": "y", "ignore": ["region"]}


def noisy(rows, seed, classes=3):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows)
    return pa.table({"x": random.normal(labels), "y": np.array(list("abcd"))[labels]})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_metrics_agree_with_scikit_learn_even_on_a_class_never_trained(tmp_path):
    test = noisy(300, seed=1, classes=4)
    pq.write_table(test, tmp_path / "test.parquet")
    evaluate = {"test": str(tmp_path / "test.parquet")}
    result = train(tmp_path, "chi", noisy(500, seed=0), source={"target": "y"}, evaluate=evaluate, splits=3)
    scored = headframe.load("job", store=tmp_path / "store").predict(test).to_pydict()
    actual, predicted = scored["y"], scored["prediction"]
    rows = [row for row in published(result, "metrics").to_pylist() if row["part"] == "test"]
    found = {(row["metric"], row["label"], row["predicted"]): row["value"] for row in rows}

    assert result.metrics["accuracy"] == pytest.approx(metrics.accuracy_score(actual, predicted))
    assert result.metrics["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(actual, predicted))
    assert result.metrics["coverage"] == pytest.approx(np.mean(scored["covered"]))
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(actual, predicted)
    assert [found.get(("precision", label, None), 0) for label in "abcd"] == pytest.approx(precision)
    assert [found["recall", label, None] for label in "abcd"] == pytest.approx(recall)
    assert [found["f1", label, None] for label in "abcd"] == pytest.approx(f1)
    given = np.array([[dict(row).get(label, 0) for label in "abcd"] for row in scored["probabilities"]])
    assert result.metrics["auc"] == pytest.approx(metrics.roc_auc_score(actual, given, multi_class="ovr"), abs=5e-4)
    assert result.metrics["log_loss"] == pytest.approx(metrics.log_loss(actual, given.astype(np.float32)), rel=1e-5)
    confusion = [[found.get(("confusion", label, guess), 0) for guess in "abcd"] for label in "abcd"]
    assert confusion == metrics.confusion_matrix(actual, predicted).tolist()


def test_folds_test_every_row_once_and_the_published_model_learns_from_all(tmp_path):
    result = train(tmp_path, "chi", noisy(400, seed=0), source={"target": "y"}, evaluate={"folds": 4})
    rows = {
        (row["part"], row["fold"]): row["value"]
        for row in published(result, "metrics").to_pylist()
        if row["metric"] == "rows"
    }
    assert rows.pop(("train", None)) == rows.pop(("test", None)) == sum(rows.values()) == 400
    assert list(rows.values()) == pytest.approx([100] * 4, abs=3)


def test_a_curve_of_0_and_1_is_logistic_and_ranked(tmp_path):
    table, test = (pa.table({"x": rows["x"], "y": (rows["y"].to_numpy() == "c") * 1}) for rows in samples())
    result, scored = with_test_file(tmp_path, "curve", table, test)
    assert 0 < min(scored["prediction"]) < max(scored["prediction"]) < 1
    assert result.metrics["auc"] == pytest.approx(metrics.roc_auc_score(scored["y"], scored["prediction"]), abs=3e-4)
    mean = np.full(len(test), np.mean(table["y"]))
    assert result.metrics["baseline_rmse"] == pytest.approx(metrics.root_mean_squared_error(scored["y"], mean))
    assert result.metrics["baseline_mae"] == pytest.approx(metrics.mean_absolute_error(scored["y"], mean))


@pytest.mark.parametrize("algorithm", ["chi", "cpbpnn", "ebat", "curve"])
def test_refit_publishes_a_model_of_all_rows_with_the_test_figures_of_the_other(tmp_path, algorithm):
    table = noisy(400, seed=0)
    if algorithm == "curve":
        table = pa.table({"x": table["x"], "y": np.sin(table["x"])})
    plain, refit = (
        train(tmp_path / str(refit), algorithm, table, source={"target": "y"}, evaluate={"refit": refit})
        for refit in (False, True)
    )
    for name in {"rows", "rmse", "accuracy", "log_loss"} & set(plain.metrics):
        assert refit.metrics[name] == pytest.approx(plain.metrics[name])
    rows = [row for row in published(refit, "metrics").to_pylist() if (row["metric"], row["part"]) == ("rows", "train")]
    assert [row["value"] for row in rows] == [400]


@pytest.mark.parametrize("evaluate", [{}, {"refit": True}, {"folds": 3}, {"holdout": 0}])
def test_segments_share_out_the_evaluation_rows(tmp_path, evaluate):
    table = with_regions(noisy(600, seed=0))
    result = train(tmp_path, "chi", table, source=UNUSED_REGION, evaluate={"segments": ["region"], **evaluate})
    rows, accuracy = (by_segment(result, name) for name in ("rows", "accuracy"))
    assert list(rows) == ["<north>", "south", None] and sum(rows.values()) == result.metrics["rows"]
    assert np.average([*accuracy.values()], weights=[*rows.values()]) == pytest.approx(result.metrics["accuracy"])
    assert ">&lt;north&gt;</td>" in Path(result.path, "report.html").read_text()


def test_a_segment_has_the_figures_of_its_own_rows(tmp_path):
    table, test = map(with_regions, samples())
    pq.write_table(test, tmp_path / "test.parquet")
    evaluate = {"segments": ["region"], "test": str(tmp_path / "test.parquet")}
    result = train(tmp_path, "chi", table, source=UNUSED_REGION, evaluate=evaluate)
    scored = headframe.load("job", store=tmp_path / "store").predict(test).to_pandas()
    right = (scored["prediction"] == scored["y"]).groupby(scored["region"], dropna=False).mean()
    assert list(by_segment(result, "accuracy").values()) == pytest.approx(right.tolist())


@pytest.mark.hadoop
@pytest.mark.long
def test_both_engines_give_the_same_figures(tmp_path, hadoop_store):
    settings = {
        "source": UNUSED_REGION,
        "params": {"positive": "c", "threshold": 0.3, "class_weight": "balanced"},
        "evaluate": {"segments": ["region"], "refit": True},
        "splits": 3,
    }
    table = with_regions(noisy(600, seed=0))
    local = train(tmp_path, "chi", table, **settings)
    cluster = train(tmp_path, "chi", table, engine="hadoop", store=hadoop_store, **settings)
    for name in ("metrics", "model/classes"):
        assert published(cluster, name) == published(local, name)


def with_regions(table):
    return table.append_column("region", [["south", "<north>", "south", None] * (len(table) // 4)])


def by_segment(result, metric):
    rows = published(result, "metrics").to_pylist()
    return {row["segment_value"]: row["value"] for row in rows if (row["metric"], row["part"]) == (metric, "segment")}


def samples():
    return noisy(500, seed=0), noisy(300, seed=1)


def with_test_file(folder, algorithm, table, test):
    pq.write_table(test, folder / "test.parquet")
    result = train(folder, algorithm, table, source={"target": "y"}, evaluate={"test": str(folder / "test.parquet")})
    return result, headframe.load("job", store=folder / "store").predict(test).to_pydict()


def test_of_many_rows_all_test_rows_are_measured_and_a_fair_sample_of_the_rest(tmp_path, monkeypatch):
    rows = noisy(20_000, seed=0).sort_by("y")

    def figures(name, **settings):
        result = train(tmp_path, "chi", rows, store=tmp_path / name, source={"target": "y"}, **settings)
        whole = (row for row in published(result, "metrics").to_pylist() if row["label"] is None)
        return {(row["part"], row["metric"]): row["value"] for row in whole}

    of_all = figures("all")
    monkeypatch.setattr("headframe.steps.evaluate.TRAIN_SAMPLE", 5_000)
    sampled = figures("sampled")

    assert all(sampled[key] == value for key, value in of_all.items() if key[0] == "test")
    assert sampled["train", "rows"] == pytest.approx(of_all["train", "rows"] / 4, rel=0.05)
    assert sampled["train", "majority_share"] == pytest.approx(1 / 3, abs=0.03)
    assert sampled["train", "accuracy"] == pytest.approx(of_all["train", "accuracy"], abs=0.03)
    assert figures("untested", evaluate={"holdout": 0})["train", "rows"] == 20_000
    assert figures("in order", shuffle=False)["train", "rows"] > 15_000

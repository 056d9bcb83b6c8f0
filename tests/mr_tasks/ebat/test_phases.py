import numpy as np
import pyarrow as pa
import pytest
from sklearn.datasets import make_classification

from headframe import HeadframeError
from tests.mr_tasks.network.tables import blobs, fit, predict, with_column
from tests.support import published


def test_the_choices_and_their_history_are_published(tmp_path):
    result = fit(tmp_path, "ebat", blobs(1500), splits=3, params={"iterations": 20})
    features, history = (published(result, f"model/{name}").to_pandas() for name in ("features", "convergence"))
    assert features[features.selected].to_numpy().tolist() == [["x", True, 3, 3], ["y", True, 3, 3]]
    assert (result.metrics["features"], result.metrics["selected_features"]) == (5, 2)

    searches = history.groupby(["search", "split"], dropna=False)
    assert searches.size().tolist() == [21] * 4
    assert searches.best_fitness.is_monotonic_increasing.all()
    assert searches.features.last().sum() == features.votes.sum()
    assert len(predict(tmp_path, blobs(10).select(["x", "y"]))) == 10


@pytest.mark.parametrize("splits", [1, 4])
def test_ten_informative_columns_are_told_from_ninety_of_noise(tmp_path, splits):
    x, y = make_classification(3000, 100, n_informative=10, n_redundant=0, shuffle=False, random_state=7)
    table = pa.table([*x.T, y], [*(f"x{column}" for column in range(100)), "label"])
    selected = published(fit(tmp_path, "ebat", table, splits=splits), "model/features")["selected"].to_numpy()
    assert selected[:10].sum() >= 9 and selected[10:].sum() <= 10


def test_size_weight_drops_a_column_that_adds_little(tmp_path):
    rng = np.random.default_rng(0)
    strong, weak, noise = rng.logistic(size=(3, 6000))
    table = pa.table({"strong": strong, "weak": weak, "label": 2 * strong + 0.25 * weak + noise > 0})
    results = [fit(tmp_path, "ebat", table, params=params) for params in ({}, {"size_weight": 0})]
    assert [published(each, "model/features")["selected"].to_pylist() for each in results] == [[1, 0], [1, 1]]


def test_a_column_with_a_very_long_tail_is_selected(tmp_path):
    x = np.random.default_rng(0).normal(size=(6, 3000))
    table = pa.table([np.exp(8 * x[0]), *x[1:], x[0] > -0.5], [*"abcdef", "label"])
    result = fit(tmp_path, "ebat", table)
    assert published(result, "model/encoding")["feature"].to_pylist() == ["a"]
    assert result.metrics["auc"] > 0.99


def test_splits_of_one_class_abstain(tmp_path, caplog):
    table = pa.table({"x": np.arange(80) / 7, "z": np.arange(80) % 3, "label": ["a"] * 40 + ["b"] * 40})
    result = fit(tmp_path, "ebat", table, splits=2, shuffle=False, evaluate={"holdout": 0})
    assert "2 of 2 splits had too few rows, or only one class" in caplog.text
    assert result.metrics["selected_features"] == 2


@pytest.mark.parametrize("search", ["ebat", "bat"])
def test_the_swarm_alone_trains_the_papers_network(tmp_path, search):
    params = {"network": "paper", "fitness": "paper", "warm_start": False, "backpropagation": False, "search": search}
    result = fit(tmp_path, "ebat", blobs(classes=2), params=params)
    assert len(published(result, "model/learning_curve")) == 0
    assert result.metrics["selected_features"] == 1
    assert result.metrics["accuracy"] > 0.9


@pytest.mark.parametrize(("positive", "measured"), [(None, True), (False, False)])
def test_tpr_is_the_recall_of_the_rarer_class_unless_one_is_named(tmp_path, positive, measured):
    table = blobs().drop_columns("x")
    table = with_column(table, "label", table["label"].to_numpy() == "class 0")
    result = fit(tmp_path, "ebat", table, params={"positive": positive}, evaluate={"holdout": 0})
    scored = predict(tmp_path, table).to_pandas()
    assert result.metrics["tpr"] == (scored.prediction[scored.label == measured] == measured).mean()


def test_tpr_of_three_classes_is_their_mean_recall(tmp_path):
    metrics = fit(tmp_path, "ebat", blobs().drop_columns("y")).metrics
    assert metrics["tpr"] == metrics["balanced_accuracy"]


def test_an_unknown_positive_class_is_refused(tmp_path):
    with pytest.raises(HeadframeError, match=r"no training row has the class 'clas 1'\. Did you mean 'class 1'"):
        fit(tmp_path, "ebat", blobs(), params={"positive": "clas 1"})

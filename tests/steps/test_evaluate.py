import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import headframe
from tests.support import published, train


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
    precision, recall, _, _ = metrics.precision_recall_fscore_support(actual, predicted)
    assert [found.get(("precision", label, None), 0) for label in "abcd"] == pytest.approx(precision)
    assert [found["recall", label, None] for label in "abcd"] == pytest.approx(recall)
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

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from headframe.core.ranking import Histograms, ranking_metrics
from headframe.infra.codec import pack


def problem(rows, classes, sharpness):
    random = np.random.default_rng(0)
    logits = random.normal(np.linspace(0, -2.5, classes), sharpness, (rows, classes))
    return softmax(logits, axis=1).astype(np.float32), (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def rankings_of(probabilities, truth):
    histograms = Histograms(probabilities.shape[1])
    histograms.add(probabilities, truth)
    return list(histograms.rankings())


def figures(probabilities, truth, positive=None):
    rankings = {str(label): each for label, each in enumerate(rankings_of(probabilities, truth))}
    return {(each.metric, each.label): each.value for each in ranking_metrics(rankings, positive)}


@pytest.mark.parametrize("sharpness", [0.02, 1, 4])
def test_two_classes_agree_with_scikit_learn(sharpness):
    probabilities, truth = problem(20_000, 2, sharpness)
    found, given = figures(probabilities, truth, "1"), probabilities[:, 1]
    assert found["auc", None] == pytest.approx(metrics.roc_auc_score(truth, given), abs=5e-4)
    assert found["average_precision", None] == pytest.approx(metrics.average_precision_score(truth, given), abs=5e-4)
    assert found["baseline_average_precision", None] == pytest.approx(truth.mean())
    deciles = truth[np.argsort(-given)].reshape(10, -1).mean(axis=1) / truth.mean()
    assert [found["lift", str(decile)] for decile in range(1, 11)] == pytest.approx(deciles, abs=0.05)
    flagged = given >= found["threshold_at_recall", "0.5"]
    assert metrics.recall_score(truth, flagged) == pytest.approx(0.5, abs=0.02)
    assert metrics.precision_score(truth, flagged) == pytest.approx(found["precision_at_recall", "0.5"], abs=0.005)
    assert found["calibration_observed", "0.05"] == pytest.approx(truth[abs(given - 0.075) < 0.025].mean(), abs=2e-3)


@pytest.mark.parametrize(("classes", "tolerance"), [(5, 5e-4), (200, 5e-3)])
def test_more_classes_agree_with_scikit_learn(classes, tolerance):
    probabilities, truth = problem(6000, classes, 2)
    found, is_class = figures(probabilities, truth), truth[:, None] == np.arange(classes)
    assert found["auc", None] == pytest.approx(metrics.roc_auc_score(is_class, probabilities), abs=tolerance / 5)
    precision = metrics.average_precision_score(is_class, probabilities)
    assert found["average_precision", None] == pytest.approx(precision, abs=tolerance)


def test_rankings_of_parts_add_up_to_that_of_the_whole():
    probabilities, truth = problem(3000, 3, 1)
    parts = rankings_of(probabilities[:1000], truth[:1000]), rankings_of(probabilities[1000:], truth[1000:])
    for first, second, whole in zip(*parts, rankings_of(probabilities, truth), strict=True):
        assert pack(first + second) == pack(whole)


def test_a_thousand_classes_take_a_few_megabytes():
    assert len(pack(rankings_of(*problem(4000, 1000, 4)))) < 6e6


def test_rows_of_one_class_have_no_ranking():
    assert figures(np.full((5, 2), 0.5, np.float32), np.zeros(5, int)) == {}

import numpy as np
import pytest
from scipy.special import softmax

from headframe.core.calibration import Calibration


def fitted(strengths, truth, weights=1.0):
    rows = np.bincount(truth)
    return Calibration.fit(strengths.T, truth, rows, weights * np.ones(len(rows))).probabilities(strengths.T)


@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize("temperature", [0.4, 3])
def test_it_recovers_the_probabilities_behind_distorted_strengths(classes, temperature):
    random = np.random.default_rng(0)
    logits = random.normal(np.linspace(0, -2, classes), 1, (30_000, classes))
    truth = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    found = fitted(softmax(logits / temperature + random.normal(size=classes) / 3, axis=1), truth)
    assert np.abs(found - softmax(logits, axis=1)).mean() < 0.006


def test_strengths_that_tell_nothing_come_near_the_class_shares_and_keep_their_order():
    random = np.random.default_rng(0)
    strengths, truth = random.dirichlet([1, 1], 5000), (random.random(5000) < 0.1).astype(int)
    found = fitted(strengths, truth)[np.argsort(strengths[:, 1]), 1]
    assert np.abs(found - 0.1).mean() < 0.01
    assert (np.diff(found) >= 0).all() and found[0] < found[-1]


def test_without_rows_it_only_undoes_the_class_weights():
    calibration = Calibration.fit(np.empty((2, 0)), np.empty(0, int), np.array([90, 10]), np.array([1, 9]))
    assert calibration.probabilities(np.array([[0.5], [0.5]]))[0] == pytest.approx([0.9, 0.1], abs=1e-6)


@pytest.mark.parametrize("classes", [1, 2, 1000])
def test_probabilities_are_positive_and_sum_to_exactly_one(classes):
    strengths = np.random.default_rng(0).dirichlet(np.full(classes, 0.01), 300).T
    found = Calibration(3.0, np.zeros(classes)).probabilities(strengths)
    assert (found > 0).all() and (found.sum(axis=1, dtype=float) == 1).all()

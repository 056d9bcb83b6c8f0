import numpy as np
import pytest

from headframe.schemas.metrics import Metric
from headframe.steps.gate.figures import Estimate, Figures, Scale


class Mean:
    """A model whose one metric is the mean of some numbers."""

    def metrics(self, tally):
        return [Metric("mean", tally["sum"] / tally["rows"]), Metric("rows", tally["rows"])]

    def summary(self):
        return []


def figures(buckets):
    return Figures.of(Mean(), [{"sum": bucket.sum(), "rows": len(bucket)} for bucket in buckets])


def test_the_error_of_a_mean_is_the_textbook_one():
    buckets = np.random.default_rng(0).normal(size=(20, 7))
    expected = buckets.mean(), buckets.mean(axis=1).std(ddof=1) / np.sqrt(20)
    assert Scale("mean").merit(figures(buckets)) == pytest.approx(expected)


def test_the_luck_of_shared_rows_cancels_from_a_paired_difference():
    luck, own = np.random.default_rng(0).normal(size=(2, 20, 50))
    scale, first, second = Scale("mean"), figures(luck + own / 20 + 0.02), figures(luck)
    assert scale.gain(first, second).exceeds(0, 3)
    assert not scale.merit(first).minus(scale.merit(second)).exceeds(0, 1)


def test_an_error_is_compared_as_a_share():
    scale, ones = Scale("mean", is_error=True), np.ones((3, 2))
    assert scale.show(scale.gain(figures(8 * ones), figures(10 * ones)).value) == "25.0%"


def test_pooling_weighs_by_the_share_and_passes_over_the_unknown():
    assert Estimate(1, 1).pooled(Estimate(6, 2), 0.2) == pytest.approx((2, np.sqrt(0.8)))
    assert Estimate(np.nan, np.inf).pooled(Estimate(6, 2), 0.2) == (6, 2)
    assert not Estimate(np.nan, 0).exceeds(0, 1)

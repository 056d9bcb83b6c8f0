from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

import headframe
from headframe import HeadframeError
from tests.registry.drivers import line_job, registry_in
from tests.support import train


def classes(rows=2000, flipped=0.0, boundary=0.5):
    a, b, luck = np.random.default_rng(0).random((rows, 3)).T
    return pa.table({"a": a, "b": b, "y": np.where((a > boundary) ^ (luck < flipped), "yes", "no")})


def numbers(rows=1000, noise=0.1, slope=2.0):
    x, z, error = np.random.default_rng(0).normal(size=(rows, 3)).T
    return pa.table({"x": x, "z": z, "y": slope * x + x**2 + noise * error})


def chi(folder, table, **settings):
    return train(folder, "chi", table, source={"target": "y"}, **settings)


def curve(folder, table, family="polynomial", **settings):
    return train(folder, "curve", table, source={"target": "y"}, params={"family": family}, **settings)


def verdict_of(folder, result):
    return registry_in(folder / "store").resolve(result.version).manifest["verdict"]


@pytest.mark.parametrize(
    "evaluate, basis", [({"holdout": 0.2}, "same_rows"), ({"folds": 3}, "own_rows"), ({"holdout": 0}, "training_rows")]
)
def test_a_retrain_promotes_and_a_clearly_worse_model_does_not(tmp_path, evaluate, basis):
    assert curve(tmp_path, numbers(), evaluate=evaluate).reason == "There was no champion."
    again = curve(tmp_path, numbers(), evaluate=evaluate)
    assert again.promoted and verdict_of(tmp_path, again)["basis"] == basis
    worse = curve(tmp_path, numbers(), family="linear", evaluate=evaluate)
    assert not worse.promoted and "is allowed" in worse.reason
    noisy = curve(tmp_path, numbers(noise=2), evaluate=evaluate)
    assert not noisy.promoted and "such as wrong labels" in noisy.reason
    assert curve(tmp_path, numbers(noise=0.2, slope=-2), evaluate=evaluate).promoted


def test_both_are_measured_on_the_same_rows_as_the_data_grows(tmp_path):
    first, grown = curve(tmp_path, numbers(500)), curve(tmp_path, numbers(1000))
    assert f"on the same {grown.metrics['rows']:.0f} rows, which neither trained on" in grown.reason
    assert verdict_of(tmp_path, grown)["champion_value"] == pytest.approx(0.1, rel=0.15)
    assert verdict_of(tmp_path, grown)["champion_value"] != first.metrics["rmse"]


@pytest.mark.parametrize("boundary, flipped", [(0.5, 0.15), (0.5, 0.5), (0.9, 0.2)])
def test_label_noise_is_published_but_not_promoted(tmp_path, boundary, flipped):
    good = chi(tmp_path, classes(boundary=boundary))
    noisy = chi(tmp_path, classes(boundary=boundary, flipped=flipped))
    registry = registry_in(tmp_path / "store")
    assert not noisy.promoted and registry.champion().name == good.version
    assert (registry.history.latest().action, registry.history.latest().reason) == ("refused", noisy.reason)
    assert registry.resolve(noisy.version).model


@pytest.mark.parametrize("change", [{"seed": 1}, {"evaluate": {"holdout": 0.3}}, {"evaluate": {"folds": 3}}])
def test_a_champion_gains_nothing_from_having_trained_on_the_rows(tmp_path, change):
    # With 60 columns for 100 rows, the champion all but memorises what it trains on.
    table = pa.table(list(np.random.default_rng(0).normal(size=(61, 100))), [*(f"x{n}" for n in range(60)), "y"])
    champion = curve(tmp_path, table, family="linear")
    verdict = verdict_of(tmp_path, curve(tmp_path, table, family="linear", **change))
    assert verdict["basis"] == "own_rows" and "share no such rows" in verdict["reason"]
    assert verdict["champion_value"] == champion.metrics["rmse"]


def test_a_champion_of_another_algorithm_is_compared(tmp_path):
    train(tmp_path, "chi", classes(), source={"target": "y"})
    assert "the same" in train(tmp_path, "cpbpnn", classes(), source={"target": "y"}).reason


@pytest.mark.parametrize(
    "change, fault",
    [
        (lambda table: table.drop_columns("z"), "it needs the column 'z', which is not among the features"),
        (lambda table: table.set_column(1, "z", [["p", "q"] * 500]), "it needs 'z' to be numeric, not categorical"),
    ],
)
def test_a_champion_that_cannot_score_the_new_columns(tmp_path, change, fault):
    curve(tmp_path, numbers())
    result, registry = curve(tmp_path, change(numbers())), registry_in(tmp_path / "store")
    assert not result.promoted and fault in registry.history.latest().reason
    registry.promote(result.version)
    assert registry.champion().name == result.version


def test_a_damaged_champion_is_named_in_the_verdict(tmp_path):
    first = curve(tmp_path, numbers())
    (registry_in(tmp_path / "store").at(first.version).folder / "metrics").delete()
    result = curve(tmp_path, numbers())
    assert not result.promoted and "The champion cannot be read" in result.reason


def test_floor_drop_and_mode(tmp_path):
    assert "worse than the floor of 0.05" in curve(tmp_path, numbers(), promote={"floor": 0.05}).reason
    assert not curve(tmp_path, numbers(), promote={"mode": "never"}).promoted
    assert registry_in(tmp_path / "store").champion() is None
    assert curve(tmp_path, numbers(), promote={"metric": "r2", "floor": 0.9}).promoted
    assert curve(tmp_path, numbers(), family="linear", promote={"metric": "r2", "max_drop": 0.5}).promoted
    assert curve(tmp_path, numbers(noise=30), promote={"mode": "always"}).promoted
    with pytest.raises(HeadframeError, match=r"no metric 'rsme'\. Did you mean 'rmse'"):
        curve(tmp_path, numbers(), promote={"metric": "rsme"})


def test_a_backfill_does_not_displace_a_newer_champion(tmp_path, store):
    def run(day):
        return headframe.run(line_job(tmp_path), store=store, data_time=datetime(2024, 5, day, tzinfo=UTC))

    assert run(10).promoted
    assert "2024-05-03 00:00:00 UTC, is older than the champion's, of 2024-05-10" in run(3).reason
    assert run(10).promoted


def test_apriori_is_judged_by_its_recommendations(tmp_path):
    def mine(paired, **params):
        random = np.random.default_rng(0)
        firsts, others, luck = random.integers(20, size=2000), random.integers(20, size=2000), random.random(2000)
        lines = (
            f"a{first} b{second}\n"
            for first, second in zip(firsts, np.where(luck < paired, firsts, others), strict=True)
        )
        (tmp_path / "baskets.txt").write_text("".join(lines))
        return train(tmp_path, "apriori", tmp_path / "baskets.txt", params={"min_support": 0.01} | params)

    assert mine(0.9).promoted
    assert "such as wrong labels" in mine(0.6).reason
    assert "hit_rate is 0 against" in mine(0.9, min_support=0.5).reason
    assert mine(0.9).promoted

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headframe
from headframe import HeadframeError
from headframe.cli import main
from headframe.steps.gate import row_sample
from tests.registry.drivers import line_job, registry_in
from tests.steps.gate.weeks import Job, changed, day, shuffled
from tests.support import published, train


def classes(rows=2000, flipped=0.0, boundary=0.5):
    a, b, luck = np.random.default_rng(0).random((rows, 3)).T
    return pa.table({"a": a, "b": b, "y": np.where((a > boundary) ^ (luck < flipped), "yes", "no")})


def numbers(rows=1000, noise=0.1, slope=2.0):
    x, z, error = np.random.default_rng(0).normal(size=(rows, 3)).T
    return pa.table({"x": x, "z": z, "y": slope * x + x**2 + noise * error})


def chi(folder, table, **settings):
    return train(folder, "chi", table, source={"target": "y"}, **settings)


def curve(folder, table, family="polynomial", params=None, **settings):
    return train(
        folder, "curve", table, source={"target": "y"}, params={"family": family, **(params or {})}, **settings
    )


def verdict_of(folder, result):
    return registry_in(folder / "store").resolve(result.version).manifest["verdict"]


@pytest.mark.parametrize(
    "evaluate, basis", [({"holdout": 0.2}, "same_rows"), ({"folds": 3}, "own_rows"), ({"holdout": 0}, "training_rows")]
)
def test_a_retrain_promotes_and_a_clearly_worse_model_does_not(tmp_path, evaluate, basis):
    assert curve(tmp_path, numbers(), evaluate=evaluate).reason.startswith("There was no champion, and its rmse")
    again = curve(tmp_path, numbers(), evaluate=evaluate)
    assert again.promoted and verdict_of(tmp_path, again)["basis"] == basis
    worse = curve(tmp_path, numbers(), family="linear", evaluate=evaluate)
    assert not worse.promoted and "is allowed" in worse.reason
    noisy = curve(tmp_path, numbers(noise=2), evaluate=evaluate)
    assert noisy.outcome == "held" and " expected; " in noisy.reason
    assert curve(tmp_path, numbers(noise=0.2, slope=-2), evaluate=evaluate, drift={"accept": True}).promoted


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
    # With 60 columns for 130 rows, the champion does far better on those that it trains on.
    *columns, noise = np.random.default_rng(0).normal(size=(61, 130))
    table = pa.table([*columns, sum(columns) + noise], [*(f"x{n}" for n in range(60)), "y"])
    trained = (
        registry_in(tmp_path / "store").at(curve(tmp_path, table, family="linear").version).figures("train")["rmse"]
    )
    again = curve(tmp_path, table, family="linear", **change)
    assert verdict_of(tmp_path, again)["champion_value"] > 1.5 * trained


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
    assert mine(0.6).outcome == "held"
    assert "which is no clear gain" in mine(0.9, min_support=0.5, ranking="confidence").reason
    assert mine(0.9).promoted


@pytest.mark.parametrize("evaluate", [{}, {"refit": True}, {"folds": 3}])
def test_a_growing_source_measures_the_champion_on_the_new_rows_alone(tmp_path, evaluate):
    job, old, new = Job("curve", tmp_path), day("curve", 0), day("curve", 1, rows=1000)
    overrides = {"evaluate": evaluate}
    champion = job.run(old, overrides)
    grown = job.run(pa.concat_tables([old, new]), overrides)
    errors = (
        headframe.load("job", store=job.store, version=champion.version).predict(new)["prediction"].to_numpy()
        - new["y"].to_numpy()
    )
    [_, row] = pq.read_table(job.store / "job" / "runs").to_pylist()
    assert grown.promoted and (row["champion"], row["live_rows"]) == (champion.version, 1000)
    assert row["live_value"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert "RMSE on later rows" in Path(grown.path, "report.html").read_text()


def test_a_fault_in_the_newest_rows_of_a_growing_source_is_not_diluted(job):
    assert job.run(pa.concat_tables([day("curve", 0), shuffled(job.day(rows=200))])).outcome == "held"


def test_only_a_sample_of_a_large_source_is_kept_and_scored(tmp_path, monkeypatch):
    monkeypatch.setattr(row_sample, "FEWEST", 2000)
    job, old = Job("curve", tmp_path), day("curve", 0, rows=8000)
    assert len(published(job.run(old), "row_hashes")) == pytest.approx(2000, rel=0.1)
    grown = job.run(pa.concat_tables([old, job.day(rows=2000)]))
    assert grown.promoted and job.verdict(grown)["live_rows"] == pytest.approx(400, rel=0.2)


def test_rows_that_repeat_by_chance_are_not_taken_for_old_ones(tmp_path):
    def flags(seed, inverted=False):
        p, q, r = np.random.default_rng(seed).integers(2, size=(3, 3000))
        return pa.table({"p": p, "q": q, "r": r, "y": np.where((p + q + r > 1) ^ inverted, "yes", "no")})

    days = [flags(0), flags(1), *(flags(seed, True) for seed in (2, 3, 4))]
    assert Job("chi", tmp_path).outcomes(days) == ["promoted", "promoted", "held", "held", "promoted"]


@pytest.mark.parametrize("algorithm", ["chi"])
def test_a_rare_class_that_is_no_longer_found_is_refused_whatever_the_accuracy(job):
    first = job.run(job.day(), {"params.class_weight": "balanced"})
    blind = job.run(job.day(), {"params.threshold": 0.99})
    assert blind.metrics["accuracy"] > first.metrics["accuracy"]
    assert first.promoted and not blind.promoted and "class 'yes' it finds" in blind.reason


def test_a_segment_whose_targets_go_bad_holds_the_run(tmp_path):
    def rows(seed, spoilt):
        table = day("curve", seed, rows=20_000)
        shop = np.where(np.arange(20_000) % 100 == 0, "small", "large")
        return changed(shuffled(table, where=spoilt & (shop == "small")), shop=shop)

    job, overrides = Job("curve", tmp_path), {"evaluate.segments": ["shop"]}
    assert job.outcomes([rows(0, False), rows(1, False)], overrides) == ["promoted"] * 2
    assert "Where shop is 'small'" in job.run(rows(2, True), overrides).reason


def test_a_segment_that_only_the_challenger_gets_wrong_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    small, (x, noise) = np.arange(40_000) % 100 == 0, rng.normal(size=(2, 40_000))
    x = np.where(small, 4 + x / 4, x / 2)
    table = pa.table({"x": x, "shop": np.where(small, "small", "large"), "y": x + x**3 / 20 + noise})
    job, overrides = Job("curve", tmp_path), {"evaluate.segments": ["shop"], "source.ignore": ["shop"]}
    job.run(table, overrides | {"params.family": "polynomial"})
    straight = job.run(table, overrides | {"params.family": "linear"})
    assert straight.outcome == "refused" and "Where shop is 'small', its rmse is" in straight.reason


def test_no_promote_and_hold_leave_the_champion_until_it_is_released(job, capsys):
    def command(*arguments):
        assert main([*arguments, "--store", str(job.store)]) == 0
        return capsys.readouterr().out

    first, kept = job.registry.champion().name, job.run(promote=False)
    assert kept.outcome == "held" and job.registry.champion().name == first
    assert "pinned until `headframe release job`" in command("promote", "job", kept.version, "--hold")
    waiting = [job.run() for _ in range(3)]
    assert not any(result.promoted for result in waiting) and "pinned" in waiting[0].reason
    assert "unreplaced for 3 runs" in command("versions", "job")
    command("rollback", "job")
    assert not job.run().promoted and job.registry.champion().name == first
    command("release", "job")
    assert job.run().promoted and "unreplaced" not in command("show", "job")


@pytest.mark.parametrize("algorithm", ["chi", "cpbpnn", "ebat", "curve", "apriori"])
def test_under_refit_the_two_tested_models_are_compared_on_rows_that_neither_trained_on(tmp_path, algorithm):
    job, rows, refit = (
        Job(algorithm, tmp_path),
        day(algorithm, 0, rows=2000),
        {"evaluate": {"holdout": 0.3, "refit": True}},
    )
    first, again = (job.verdict(job.run(rows, refit)) for _ in range(2))
    assert again["passed"] and again["champion_value"] == pytest.approx(
        first["value"], abs=0.02 if algorithm == "apriori" else 1e-9
    )


def test_rows_that_repeat_by_chance_are_known_by_their_place_in_a_growing_source(tmp_path):
    def flags(seed, rows, noise):
        random = np.random.default_rng(seed)
        p, q = random.integers(3, size=(2, rows))
        return pa.table({"p": p, "q": q, "y": p + q + random.normal(0, noise, rows)})

    job, old = Job("curve", tmp_path), flags(0, 5000, 1)
    job.run(old)
    grown = job.run(pa.concat_tables([old, flags(1, 300, 2)]))
    assert grown.outcome == "held" and job.verdict(grown)["live_rows"] == 300
    assert job.verdict(grown)["live_value"] == pytest.approx(2, rel=0.1)


def test_a_column_that_is_gone_for_good_is_accepted_on_the_second_run(job):
    assert job.outcomes(job.day().drop_columns("b") for _ in range(2)) == ["held", "promoted"]


def test_accepting_drift_does_not_accept_targets_that_have_got_worse(job):
    assert job.run(shuffled(job.day(), where=np.arange(4000) % 10 == 0), {"drift.accept": True}).outcome == "held"


def test_small_drops_from_the_settings_add_up_but_never_keep_out_an_equal(tmp_path):
    def rmse_and_outcome(degree, max_drop):
        result = curve(tmp_path, table, promote={"max_drop": max_drop}, params={"degree": degree})
        return result.metrics["rmse"], result.outcome

    x, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    table = pa.table({"x": x, "y": x + 0.2 * (x**2 - 1) + 0.11 * (x**3 - 3 * x) + noise})
    errors, outcomes = zip(
        *(rmse_and_outcome(*run) for run in [(3, 0.05), (2, 0.05), (1, 0.05), (2, 0.01)]), strict=True
    )
    assert errors[2] / errors[1] < 1.05 < errors[2] / errors[0]
    assert outcomes == ("promoted", "promoted", "refused", "promoted")

"""What must hold of all three classifiers when a class is rare, through whole runs."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import expit
from sklearn import metrics

import headframe
from headframe import HeadframeError
from tests.support import published, train

ALGORITHMS = ["chi", "cpbpnn", "ebat"]


def customers(rows, seed):
    """About 6% buy. Also each one's true probability of it."""
    random = np.random.default_rng(seed)
    x, member = random.normal(size=(4, rows)), random.random(rows) < 0.3
    chance = expit(1.3 * x[0] - 0.9 * x[1] + 1.2 * member - 4.2)
    bought = np.where(random.random(rows) < chance, "yes", "no")
    return pa.table([*x, np.where(member, "gold", "none"), bought], [*"abcd", "card", "bought"]), chance


FRESH, CHANCE = customers(30_000, seed=1)
BOUGHT = FRESH["bought"].to_numpy() == "yes"


def fit(folder, algorithm, rows=6000, **settings):
    return train(
        folder,
        algorithm,
        customers(rows, seed=0)[0],
        source={"target": "bought"},
        promote={"mode": "always"},
        **settings,
    )


def score(folder, table=FRESH):
    """The scored table, each row's probability of buying, and whether it is predicted to."""
    scored = headframe.load("job", store=folder / "store").predict(table)
    given = np.array([dict(row)["yes"] for row in scored["probabilities"].to_pylist()])
    return scored, given, scored["prediction"].to_numpy() == "yes"


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.long
def test_defaults_rank_a_rare_class_and_report_what_fresh_rows_get(tmp_path, algorithm):
    result = fit(tmp_path, algorithm)
    scored, given, predicted = score(tmp_path)
    auc, tested = metrics.roc_auc_score(BOUGHT, given), int(result.metrics["rows"])
    parts = np.array_split(np.arange(len(given)), len(given) // tested)
    sampling_error = np.std([metrics.roc_auc_score(BOUGHT[part], given[part]) for part in parts])

    assert result.metrics["auc"] == pytest.approx(auc, abs=3 * sampling_error)
    assert auc > metrics.roc_auc_score(BOUGHT, CHANCE) - 0.025
    assert np.abs(given - CHANCE).mean() < 0.02 and given.mean() == pytest.approx(BOUGHT.mean(), abs=0.012)
    assert predicted[BOUGHT].mean() > 0.03
    assert (scored["probability"].to_numpy() == np.where(predicted, given, 1 - given)).all()


@pytest.mark.parametrize(("algorithm", "params"), [*((name, {}) for name in ALGORITHMS), ("chi", {"select": False})])
def test_sorting_by_probabilities_gives_the_reported_figures(tmp_path, algorithm, params):
    pq.write_table(FRESH, tmp_path / "test.parquet")
    result = fit(tmp_path, algorithm, 1000, evaluate={"test": str(tmp_path / "test.parquet")}, params=params, splits=2)
    _, given, predicted = score(tmp_path)
    expected = {
        "auc": metrics.roc_auc_score(BOUGHT, given),
        "average_precision": metrics.average_precision_score(BOUGHT, given),
        "log_loss": metrics.log_loss(BOUGHT, given),
        "macro_f1": metrics.f1_score(BOUGHT, predicted, average="macro"),
        "baseline_log_loss": metrics.log_loss(BOUGHT, np.full(len(given), BOUGHT.mean())),
        "baseline_macro_f1": metrics.f1_score(BOUGHT, np.zeros_like(BOUGHT), average="macro"),
        "baseline_accuracy": 1 - BOUGHT.mean(),
    }
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, abs=3e-4)
    assert result.metrics["log_loss"] < 0.9 * result.metrics["baseline_log_loss"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("threshold", [0.1, 0.6])
def test_a_threshold_decides_the_positive_class(tmp_path, algorithm, threshold):
    fit(tmp_path, algorithm, 1500, params={"threshold": threshold})
    scored, given, predicted = score(tmp_path, FRESH[:3000])
    assert (predicted == (given >= threshold)).all()
    if algorithm == "chi":
        cited = [row for row in scored.to_pylist() if row["rule"] is not None]
        assert cited and all(row["rule_text"].endswith(f"is {row['prediction']}") for row in cited)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("class_weight", ["balanced", {"yes": 15}])
def test_class_weights_find_the_rare_class_and_leave_probabilities_true(tmp_path, algorithm, class_weight):
    fit(tmp_path, algorithm, 2500, params={"class_weight": class_weight})
    _, given, predicted = score(tmp_path, FRESH[:10_000])
    assert metrics.balanced_accuracy_score(BOUGHT[:10_000], predicted) > 0.7
    assert given.mean() == pytest.approx(BOUGHT.mean(), abs=0.02)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_coin_tosses_get_probabilities_near_one_half(tmp_path, algorithm):
    tosses = np.random.default_rng(0).choice(["yes", "no"], 1200)
    table = FRESH[:1200].set_column(5, "bought", [tosses])
    train(tmp_path, algorithm, table, source={"target": "bought"}, promote={"mode": "always"})
    assert np.abs(score(tmp_path, FRESH[-2000:])[1] - 0.5).mean() < 0.06


def test_a_class_that_is_seldom_predicted_earns_a_note_with_a_threshold(tmp_path, caplog):
    result = fit(tmp_path, "cpbpnn")
    rows = published(result, "metrics").to_pylist()
    [half] = [r for r in rows if (r["metric"], r["label"], r["part"]) == ("threshold_at_recall", "0.5", "test")]
    assert f"`params.threshold: {half['value']:.2g}` would find about half" in caplog.text


@pytest.mark.parametrize(
    ("target", "params", "message"),
    [
        ("bought", {"positive": True}, "params.positive: no training row has the class 'true'.*Quote it"),
        ("bought", {"class_weight": {"yse": 2}}, "params.class_weight: no training row has the class 'yse'"),
        ("coin", {"threshold": 0.3}, "params.threshold: say which class"),
    ],
)
def test_settings_that_name_no_class_are_refused(tmp_path, target, params, message):
    table = FRESH[:400].append_column("coin", [["heads", "tails"] * 200])
    with pytest.raises(HeadframeError, match=message):
        train(tmp_path, "chi", table, source={"target": target}, params=params)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("blur", [0, 0.01], ids=["copies", "groups"])
def test_repeated_coin_tosses_do_not_make_a_model_sure(tmp_path, algorithm, blur):
    """A model that validated on copies of its training rows would memorise them, and be calibrated to trust that."""
    random, customer = np.random.default_rng(0), np.arange(600).repeat(5)
    x = random.normal(size=(4, 600))[:, customer] + blur * random.normal(size=(4, 3000))
    table = pa.table([*x, random.choice(["yes", "no"], 600)[customer]], [*"abcd", "bought"])
    table = table.append_column("customer_id", [customer]) if blur else table
    train(tmp_path, algorithm, table, source={"target": "bought"}, promote={"mode": "always"})
    assert np.abs(score(tmp_path, FRESH[:2000])[1] - 0.5).mean() < 0.08

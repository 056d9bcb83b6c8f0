import shutil

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import logit

import headframe
from tests.mr_tasks.network.oracle import Oracle
from tests.mr_tasks.network.tables import blobs, fit, predict, with_column
from tests.registry.small_store import KEPT, rows_to_score

STEPS = 1000


def integrated_gradients(oracle, row, label, rival):
    """By column: the sum of numerical derivatives along the line from the average row."""
    change = oracle.inputs[row] - oracle.average
    path = oracle.average + (np.arange(STEPS)[:, None] + 0.5) / STEPS * change

    def log_odds(inputs):
        scores = oracle.scores(inputs)
        return oracle.shares[:, row] @ np.log(scores[..., label] / scores[..., rival]).mean(axis=1)

    steps = {name: 1e-6 * change * (oracle.owners == name) for name in dict.fromkeys(oracle.owners.tolist())}
    return {
        name: oracle.classes.scale[0] * (log_odds(path + s) - log_odds(path - s)) / 2e-6 for name, s in steps.items()
    }


@pytest.mark.parametrize(
    ("algorithm", "params"),
    [
        ("cpbpnn", {"voters": 2, "class_weight": {"class 1": 300}}),
        ("cpbpnn", {"voters": 2, "cascade": False, "encoding": "standard"}),
        ("ebat", {"select": False, "positive": "class 2", "threshold": 0.001}),
    ],
)
def test_reasons_are_the_largest_integrated_gradients(tmp_path, algorithm, params):
    table = blobs(800)
    table = with_column(table, "x", pa.array(table["x"].to_numpy(), mask=np.arange(800) % 5 == 0))
    result = fit(tmp_path, algorithm, table, params={"hidden": 10, **params})
    table = with_column(table.slice(0, 12), "colour", ["mauve", None, *table["colour"].to_pylist()[2:12]])
    oracle, overruled = Oracle(result, table), 0

    for row, scored in enumerate(predict(tmp_path, table).to_pylist()):
        label = oracle.classes["class"].tolist().index(scored["prediction"])
        probabilities = np.array([value for _, value in scored["probabilities"]])
        rival = next(
            c for c in np.argsort(-probabilities * oracle.classes.weight.to_numpy(), kind="stable") if c != label
        )
        wanted = integrated_gradients(oracle, row, label, rival)
        effects = [reason["effect"] for reason in scored["reasons"]]
        assert effects == pytest.approx([wanted[reason["reason"]] for reason in scored["reasons"]], abs=0.02)
        assert np.abs(effects) == pytest.approx(sorted(np.abs([*wanted.values()]))[:-4:-1], abs=0.02)
        overruled += label != probabilities.argmax()
    assert overruled or "encoding" in params


@pytest.mark.parametrize(
    "params", [{}, {"share_hidden": False}, {"network": "paper"}, {"network": "paper", "share_hidden": False}]
)
def test_the_effects_add_up_to_the_log_odds_beyond_the_average_rows(tmp_path, params):
    table = blobs(700, noise=0)
    result = fit(tmp_path, "cpbpnn", table, params={"voters": 2, "epochs": 20, **params})
    oracle, scored = Oracle(result, table), predict(tmp_path, table).to_pylist()
    logs = np.log(oracle.scores(oracle.inputs)) - np.log(oracle.scores(oracle.average[None]))
    logs = oracle.classes.scale[0] * (oracle.shares[:, :, None] * logs).sum(axis=0)
    for row, wanted in zip(scored, logs, strict=True):
        label = oracle.classes["class"].tolist().index(row["prediction"])
        rival = next(c for c in np.argsort([-value for _, value in row["probabilities"]], kind="stable") if c != label)
        assert sum(each["effect"] for each in row["reasons"]) == pytest.approx(wanted[label] - wanted[rival], abs=1e-3)


def test_of_two_classes_the_effects_move_with_the_published_probability(tmp_path):
    table = blobs(700, classes=2, noise=0)
    table = with_column(table, "x", table["x"].to_numpy() + np.random.default_rng(1).normal(0, 3, 700))
    fit(tmp_path, "ebat", table, params={"select": False, "positive": "class 1", "threshold": 0.2})
    scored = predict(tmp_path, table).to_pandas()
    sign = np.where(scored.prediction == "class 1", 1, -1)
    total = [sum(reason["effect"] for reason in reasons) for reasons in scored.reasons]
    assert np.ptp(sign * logit(scored.probability) - sign * total) < 0.01


def test_a_rows_reasons_do_not_depend_on_the_rows_with_it(tmp_path):
    table = blobs(700)
    fit(tmp_path, "cpbpnn", table)
    together = predict(tmp_path, table)["reasons"].to_pylist()
    assert [predict(tmp_path, table.slice(row, 1))["reasons"][0].as_py() for row in range(9)] == together[:9]
    assert np.mean([reasons[0]["reason"] in ("x", "y") for reasons in together]) > 0.95


@pytest.mark.parametrize("release", ["format-1.zip", "format-2.zip"])
@pytest.mark.parametrize("name", ["cpbpnn", "ebat"])
def test_stored_versions_give_reasons_that_move_with_their_probabilities(tmp_path, release, name):
    shutil.unpack_archive(KEPT / release, tmp_path)
    model = headframe.load(name, store=tmp_path / "store")
    scored = model.predict(rows_to_score(name)).to_pandas()
    sign = np.where(scored.prediction == scored.prediction[0], 1, -1)
    total = np.array([sum(reason["effect"] for reason in reasons) for reasons in scored.reasons])
    assert {reason["reason"] for reasons in scored.reasons for reason in reasons} == set(model.inputs)
    assert np.argsort(sign * total).tolist() == np.argsort(sign * logit(scored.probability.to_numpy())).tolist()

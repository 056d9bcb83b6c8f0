import json
from pathlib import Path

import pytest

from tests.mr_tasks.network.oracle import Oracle
from tests.mr_tasks.network.tables import blobs, fit, predict
from tests.support import public, published, train


@pytest.mark.parametrize("share_hidden", [True, False])
def test_the_rounds_account_for_every_scored_row(tmp_path, share_hidden):
    table = blobs(classes=4)
    result = fit(tmp_path, "cpbpnn", table, evaluate={"holdout": 0}, params={"share_hidden": share_hidden})
    figures = {(row["metric"], row["label"]): row["value"] for row in published(result, "metrics").to_pylist()}
    error_set = predict(tmp_path, table).to_pylist()

    for step in published(result, "model/rounds").to_pylist():
        accepted = [row for row in error_set if row["round"] == step["round"]]
        correct = sum(row["label"] == step["class"] for row in accepted)
        found = [
            figures[f"round_{name}", str(step["round"])] for name in ("rows_in", "accepted", "correct", "passed_on")
        ]
        assert found == [len(error_set), len(accepted), correct, len(error_set) - len(accepted)]
        assert {row["prediction"] for row in accepted} == {step["class"]}
        error_set = [row for row in error_set if row["round"] != step["round"]]

    assert all(row["round"] is None and not row["covered"] for row in error_set)
    assert result.metrics["networks"] == (5 if share_hidden else 20)
    assert result.metrics["accuracy"] > 0.95


def test_a_row_that_no_round_accepts_is_flagged_and_takes_its_best_class(tmp_path):
    table = blobs(classes=6).drop_columns(["x", "y"])
    fit(tmp_path, "cpbpnn", table, promote={"mode": "always"})
    left = [row for row in predict(tmp_path, table).to_pylist() if row["round"] is None]
    assert len(left) > 300
    assert all(not row["covered"] and row["score"] == max(dict(row["scores"]).values()) for row in left)


def test_rows_that_the_first_voter_is_sure_of_exit_early_and_the_rest_score_as_before(tmp_path):
    table, settings = blobs(1500), {"evaluate": {"holdout": 0}}
    quick = fit(tmp_path / "quick", "cpbpnn", table, **settings)
    whole = fit(tmp_path / "whole", "cpbpnn", table, params={"early_exit": False}, **settings)
    early, late = (predict(tmp_path / name, table) for name in ("quick", "whole"))
    exited = Oracle(quick, table).shares[0] == 1

    assert 0.3 < quick.metrics["early_exit_share"] == pytest.approx(exited.mean(), abs=0.002)
    assert "early_exit_share" not in whole.metrics
    assert early["prediction"] == late["prediction"]
    assert (early["score"].to_numpy() == late["score"].to_numpy())[~exited].mean() > 0.99


def test_26_classes_are_26_rounds_and_one_training_job(tmp_path):
    result = fit(tmp_path, "cpbpnn", blobs(classes=26), params={"share_hidden": False, "voters": 2, "epochs": 3})
    jobs = {}
    for step in json.loads((Path(result.path) / "manifest.json").read_text())["steps"]:
        jobs[step["name"]] = len(step["jobs"])
    assert jobs["train"] == 1
    assert [count for name, count in jobs.items() if name.startswith("round-")] == [0] * 26


def test_the_plain_bagged_ensemble_has_no_rounds(tmp_path):
    result = fit(tmp_path, "cpbpnn", blobs(), params={"cascade": False})
    assert len(published(result, "model/rounds")) == 0
    assert predict(tmp_path, blobs(10))["round"].null_count == 10
    assert result.metrics["accuracy"] > 0.95


def test_the_papers_networks_learn_and_load(tmp_path):
    table = blobs(200)
    params = {"network": "paper", "share_hidden": False, "voters": 3}
    result = fit(tmp_path, "cpbpnn", table, params=params, evaluate={"holdout": 0})
    assert set(published(result, "model/weights")["activation"].to_pylist()) == {"sigmoid"}
    assert max(published(result, "model/learning_curve")["epoch"].to_pylist()) == 200
    scored = predict(tmp_path, table).to_pandas()
    assert (scored.prediction == scored.label).mean() == result.metrics["accuracy"] > 0.95


@pytest.mark.parametrize(("file", "target", "floor"), [("iris.data", -1, 0.95), ("wine.data", 0, 0.97)])
def test_the_papers_small_tables(tmp_path, file, target, floor):
    settings = {"source": {"target": target}, "evaluate": {"folds": 10}}
    results = [train(tmp_path, "cpbpnn", public(f"classification/{file}"), seed=seed, **settings) for seed in range(3)]
    assert sum(result.metrics["accuracy"] for result in results) / 3 >= floor


def test_delta_elevators_with_its_classes_of_one_row(tmp_path):
    data = public("classification/delta.elevators.arff")
    metrics = train(tmp_path, "cpbpnn", data, source={"target": "Se"}, evaluate={"holdout": 0.58}).metrics
    assert metrics["accuracy"] > metrics["majority_share"] + 0.05

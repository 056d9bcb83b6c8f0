"""What must hold of both neural classifiers, through whole runs."""

from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from headframe import HeadframeError
from headframe.infra import local_engine
from headframe.mr_tasks.network import sample
from headframe.mr_tasks.network.phases import TrainingSet
from tests.mr_tasks.network.oracle import Oracle
from tests.mr_tasks.network.tables import blobs, fit, predict, with_column
from tests.support import published

pytestmark = pytest.mark.parametrize("algorithm", ["cpbpnn", "ebat"])


def test_the_published_tables_alone_give_the_scores(tmp_path, algorithm):
    table = blobs(1000)
    result = fit(tmp_path, algorithm, table)
    assert max(map(len, published(result, "model/encoding")["knots"].to_pylist())) == 13
    oracle = Oracle(result, table)
    scores = (oracle.shares[:, :, None] * oracle.scores(oracle.inputs)).sum(axis=0)

    scored = predict(tmp_path, table).to_pylist()

    np.testing.assert_allclose([[score for _, score in row["scores"]] for row in scored], scores, atol=1e-4)
    assert all(dict(row["scores"])[row["prediction"]] == row["score"] for row in scored)
    assert result.metrics["accuracy"] > 0.95


def test_scoring_is_blind_to_the_target_and_to_column_order(tmp_path, algorithm):
    table = blobs()
    fit(tmp_path, algorithm, table)
    shuffled = with_column(table, "label", np.random.default_rng(0).permutation(table["label"].to_numpy()))
    others = [shuffled, table.drop_columns("label"), table.select(table.column_names[::-1])]
    wanted = predict(tmp_path, table).drop_columns(table.column_names)
    for other in others:
        assert predict(tmp_path, other).select(wanted.column_names) == wanted
    assert len(predict(tmp_path, table.slice(0, 0))) == 0


def test_held_out_rows_leave_no_trace_in_the_model(tmp_path, algorithm):
    weights = []
    for seed in (1, 2):
        pq.write_table(blobs(200, seed=seed), tmp_path / f"test-{seed}.parquet")
        evaluate = {"test": str(tmp_path / f"test-{seed}.parquet")}
        weights.append(published(fit(tmp_path / str(seed), algorithm, blobs(), evaluate=evaluate), "model/weights"))
    assert weights[0] == weights[1]


def test_the_seed_decides_the_model_and_the_core_count_does_not(tmp_path, algorithm, monkeypatch):
    def weights(cores, seed):
        monkeypatch.setattr(local_engine, "cores", lambda: cores)
        result = fit(tmp_path / f"{cores}-{seed}", algorithm, blobs(), splits=3, seed=seed)
        return published(result, "model/weights")

    assert weights(1, seed=0) == weights(4, seed=0) != weights(4, seed=1)


@pytest.mark.hadoop
@pytest.mark.long
def test_hadoop_trains_the_local_model(tmp_path, algorithm, hadoop_store):
    settings = {"splits": 2, "evaluate": {"folds": 2}}
    local = fit(tmp_path, algorithm, blobs(), **settings)
    cluster = fit(tmp_path, algorithm, blobs(), engine="hadoop", store=hadoop_store, **settings)
    for table in ("model/weights", "model/encoding", "metrics"):
        assert published(cluster, table) == published(local, table)


@pytest.mark.parametrize("shuffle", [True, False])
def test_a_file_sorted_by_class_trains_as_well_even_from_a_stream(tmp_path, algorithm, shuffle, monkeypatch):
    table = blobs(4000, classes=4)
    mixed = fit(tmp_path / "mixed", algorithm, table, splits=8)
    monkeypatch.setattr(sample, "BUFFER_BYTES", 10_000)
    streamed = fit(tmp_path / "sorted", algorithm, table.sort_by("label"), splits=8, shuffle=shuffle)
    assert streamed.metrics["accuracy"] == pytest.approx(mixed.metrics["accuracy"], abs=0.01)


@pytest.mark.parametrize(("shuffle", "splits_read"), [(True, 2), (False, 8)])
def test_a_sample_of_a_sorted_table_covers_every_class(tmp_path, algorithm, shuffle, splits_read):
    table = blobs(4000, classes=4).sort_by("label")
    with patch.object(TrainingSet, "blocks", autospec=True, side_effect=TrainingSet.blocks) as blocks:
        result = fit(tmp_path, algorithm, table, params={"max_rows": 300}, splits=8, shuffle=shuffle)
    assert result.metrics["accuracy"] > 0.95
    assert max(len(call.args[1]) for call in blocks.call_args_list) == splits_read


def test_unseen_categories_and_missing_values_are_scored(tmp_path, algorithm):
    fit(tmp_path, algorithm, blobs(), params={"select": False} if algorithm == "ebat" else {})
    table = with_column(blobs(3, seed=1), "colour", ["mauve", None, "red"])
    scored = predict(tmp_path, with_column(table, "noise_0", [0.5, None, None]))
    assert scored["unseen_category"].to_pylist() == [True, False, False]
    assert scored["prediction"] == table["label"]


def test_three_wild_values_in_each_column_that_matters_do_no_harm(tmp_path, algorithm):
    table = blobs(1000)
    for name in ("x", "y"):
        table = with_column(table, name, np.append([1e12, 9e11, -1e15], table[name].to_numpy()[3:]))
    settings = {"evaluate": {"holdout": 0}}
    assert fit(tmp_path / "quantiles", algorithm, table, **settings).metrics["accuracy"] > 0.95
    assert fit(tmp_path, algorithm, table, params={"encoding": "standard"}, **settings).metrics["accuracy"] < 0.7


def test_the_knots_and_weights_owe_nothing_to_a_test_rows_values(tmp_path, algorithm):
    table = blobs(1000).append_column("day", [np.arange(1000)])
    changed = with_column(table, "x", table["x"].to_numpy() * np.where(np.arange(1000) < 900, 1, 3))
    evaluate = {"time": "day", "refit": False}
    results = [fit(tmp_path / str(n), algorithm, each, evaluate=evaluate) for n, each in enumerate([table, changed])]
    for name in ("model/encoding", "model/weights"):
        assert published(results[0], name) == published(results[1], name)


def test_constant_features_do_no_harm(tmp_path, algorithm):
    table = blobs().append_column("always", pa.repeat(0.1, 600)).append_column("later", [[0.0] * 400 + [1.5] * 200])
    result = fit(tmp_path, algorithm, table, splits=3, shuffle=False)
    assert result.metrics["accuracy"] > 0.95
    assert np.isfinite(pc.list_flatten(published(result, "model/weights")["weights"])).all()


@pytest.mark.parametrize("evaluate", [{"holdout": 0}, {"folds": 3}])
def test_a_class_of_one_row_trains_and_reports(tmp_path, algorithm, evaluate):
    table = blobs(300)
    result = fit(
        tmp_path, algorithm, with_column(table, "label", ["lone", *table["label"].to_pylist()[1:]]), evaluate=evaluate
    )
    assert "lone" in published(result, "model/classes")["class"].to_pylist()
    assert result.metrics["accuracy"] > 0.95


@pytest.mark.parametrize("x", [[0.5, 1.5], [0.5, 0.5, 0.5, 0.5, 0.5, 0.5]])
def test_the_smallest_tables_train(tmp_path, algorithm, x):
    table = pa.table({"x": x, "label": ["no", "yes"] * (len(x) // 2)})
    assert fit(tmp_path, algorithm, table, evaluate={"holdout": 0}).metrics["accuracy"] >= 0.5


def test_pure_noise_scores_near_chance(tmp_path, algorithm):
    table = blobs(1500, classes=2, noise=20).drop_columns(["x", "y"])
    result = fit(tmp_path, algorithm, table, evaluate={"holdout": 0.5})
    assert result.metrics["accuracy"] == pytest.approx(0.5, abs=0.06)
    assert len(published(result, "model/encoding")) >= 1


def test_too_many_classes_are_refused(tmp_path, algorithm):
    table = with_column(blobs(3000), "label", [f"class {row % 300}" for row in range(3000)])
    with pytest.raises(HeadframeError, match=r"'label' has 300 classes.*at most 256"):
        fit(tmp_path, algorithm, table)

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import headframe
from examples import pumps
from headframe.infra.codec import pack
from headframe.mr_tasks.curve.model import CurveModel
from tests.mr_tasks.curve.fitting import fit
from tests.support import published, train

PUMPS = pumps.readings(1500)


def test_a_published_model_scores_and_is_measured_as_scikit_learn_would(tmp_path):
    pq.write_table(test := pumps.readings(300, seed=1), tmp_path / "test.parquet")
    settings = {"params": {"family": "auto"}, "evaluate": {"test": str(tmp_path / "test.parquet")}}
    result = train(tmp_path, "curve", PUMPS, source={"target": "kilowatts"}, **settings)
    estimates = {row["term"]: row["estimate"] for row in published(result, "model/coefficients").to_pylist()}
    truth = {"intercept": 2e-9, "rpm": 2.9, "density": 1, "make=brook": np.log(1.15), "make=calder": np.log(0.9)}
    assert estimates == pytest.approx(truth, rel=0.1)

    model = headframe.load("job", store=tmp_path / "store")
    y, predicted = test["kilowatts"], model.predict(test)["prediction"]
    assert model.predict(test.select(["make", "density", "rpm"]))["prediction"] == predicted
    assert result.metrics["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, predicted))
    assert result.metrics["mae"] == pytest.approx(metrics.mean_absolute_error(y, predicted))
    assert result.metrics["r2"] == pytest.approx(metrics.r2_score(y, predicted))
    assert model.predict(test.slice(0, 0)).num_rows == 0


@pytest.mark.parametrize("family", ["polynomial", "logistic", "power"])
def test_the_tables_hold_the_whole_model(tmp_path, family):
    columns = PUMPS.to_pydict()
    model = fit(
        tmp_path, columns | {"y": columns.pop("kilowatts")}, source={"features": list(columns)}, family=family
    ).model
    restored = CurveModel.from_tables(model.to_tables().get)
    assert pack(restored) == pack(model)


def test_a_large_offset_in_the_response_costs_r2_no_digits(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    y = 1e11 + x + noise
    result = train(tmp_path, "curve", pa.table({"x": x, "y": y}), source={"target": "y"}, evaluate={"holdout": 0})
    assert result.metrics["r2"] == pytest.approx(np.corrcoef(x, y - 1e11)[0, 1] ** 2, rel=1e-5)
    slope = published(result, "model/coefficients")["estimate"][1].as_py()
    assert slope == pytest.approx(np.polyfit(x, y - 1e11, 1)[0], rel=1e-6)


@pytest.mark.hadoop
@pytest.mark.long
def test_reducers_of_their_own_give_the_local_model(tmp_path, hadoop_store, monkeypatch):
    monkeypatch.setattr("headframe.infra.mapreduce.TASKS_PER_REDUCER", 2)
    settings = {"source": {"target": "kilowatts"}, "splits": 6, "hadoop": {"uber": False}}
    local = train(tmp_path, "curve", PUMPS, **settings)
    remote = train(tmp_path, "curve", PUMPS, store=hadoop_store, engine="hadoop", **settings)
    for table in ("model/coefficients", "model/split_fits"):
        assert published(remote, table) == published(local, table)


@pytest.mark.hadoop
@pytest.mark.long
def test_hadoop_gives_the_local_model(tmp_path, hadoop_store):
    settings = {"source": {"target": "kilowatts"}, "params": {"family": "auto", "max_iterations": 2}, "splits": 2}
    local = train(tmp_path, "curve", PUMPS, **settings)
    remote = train(tmp_path, "curve", PUMPS, store=hadoop_store, engine="hadoop", **settings)
    for table in ("model/coefficients", "model/clusters", "model/families", "metrics"):
        assert published(remote, table) == published(local, table)

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import headframe
from headframe import HeadframeError
from headframe.cli import main
from headframe.infra import parquet
from headframe.infra.storage import locate
from headframe.ingest import files
from tests.support import train


def customers(rows):
    random = np.random.default_rng(0)
    spend, plan = random.uniform(0, 100, rows).round(2), random.choice(["basic", "gold"], rows)
    return pa.table({"spend": spend, "plan": plan, "churned": ((spend < 50) & (plan == "basic")).astype(int)})


def train_churn(folder, **settings):
    return train(folder, "chi", customers(400), source={"target": "churned"}, **settings)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scoring")
    train_churn(folder)
    return folder / "store"


def score(table, folder, store, **options):
    pyarrow.csv.write_csv(table, folder / "new.csv")
    return headframe.score("job", folder / "new.csv", folder / "scores", store=store, **options)


def test_a_row_per_input_row_in_order_across_many_parts(tmp_path, store, monkeypatch):
    monkeypatch.setattr(files, "SMALLEST_PART", 20_000)
    rows = customers(20_000)
    scored = score(rows, tmp_path, store)
    output = pq.read_table(scored.path)
    assert len(list((tmp_path / "scores").glob("*.parquet"))) > 10
    assert output.select(rows.column_names).to_pydict() == rows.to_pydict()
    assert output["prediction"] == headframe.load("job", store=store).predict(rows)["prediction"]
    assert np.mean(output["prediction"].to_numpy() == rows["churned"].to_numpy()) > 0.97
    assert set(output["version"].to_pylist()) == {scored.version}


def test_reordered_extra_or_absent_columns_change_nothing(store):
    model, rows = headframe.load("job", store=store), customers(50)
    other = rows.select(["plan", "spend"]).append_column("Prediction", pa.array(range(50)))
    assert model.predict(other)["prediction"] == model.predict(rows)["prediction"]
    assert model.predict(other.to_pandas())["input_Prediction"].to_pylist() == list(range(50))
    assert model.predict(rows.slice(0, 0)).schema == model.predict(rows).schema


def test_an_unseen_category_is_scored_and_counted(tmp_path, store):
    scored = score(pa.table({"spend": [1, 2], "plan": ["platinum", "gold"]}), tmp_path, store)
    assert (scored.rows, scored.unseen_category_rows) == (2, 1)
    assert pq.read_table(scored.path)["prediction"].null_count == 0


def test_a_missing_column_is_named_and_leaves_no_output(tmp_path, store):
    with pytest.raises(HeadframeError, match="spend"):
        score(pa.table({"plan": ["gold"], "churned": [0]}), tmp_path, store)
    assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]


def test_only_earlier_scores_are_overwritten_and_only_on_request(tmp_path, store, capsys):
    score(customers(5), tmp_path, store)
    with pytest.raises(HeadframeError, match="--overwrite"):
        score(customers(7), tmp_path, store)
    command = ["score", "job", str(tmp_path / "new.csv"), "--store", str(store), "--overwrite", "--output"]
    assert main([*command, str(tmp_path / "scores")]) == 0
    assert pq.read_table(tmp_path / "scores").num_rows == 7
    assert main([*command, str(tmp_path)]) == 1
    assert "is not the output of `headframe score`" in capsys.readouterr().err


@pytest.mark.hadoop
def test_data_on_hdfs_is_scored_by_the_cluster(tmp_path, hadoop_store):
    train_churn(tmp_path, store=hadoop_store)
    new = locate(hadoop_store) / "new.parquet"
    parquet.write_file(new, customers(100))
    headframe.score("job", new.uri, tmp_path / "scores", store=hadoop_store, engine="hadoop")
    expected = headframe.load("job", store=hadoop_store).predict(customers(100))
    assert pq.read_table(tmp_path / "scores").to_pydict() == expected.to_pydict()

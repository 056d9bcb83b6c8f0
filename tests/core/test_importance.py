from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import headframe
from headframe.core import importance
from headframe.core.importance import KEPT_GROUPS, MAX_COLUMNS, sampling_shares, strongest
from headframe.infra import local_engine
from tests.support import ALL_ON_CLUSTER, published, train

QUICK = {"voters": 2, "hidden": 8}


def customers(rows, seed=0, bias=0.0, noise=1):
    rng = np.random.default_rng(seed)
    strong, weak, plan = rng.normal(size=rows), rng.normal(size=rows), rng.choice(["basic", "plus"], rows)
    label = 3 * strong + weak + 3 * (plan == "basic") + bias + rng.logistic(size=rows) > 1.5
    others = {f"noise_{index}": rng.normal(size=rows) for index in range(noise)}
    return pa.table({**others, "weak": weak, "plan": plan, "strong": strong, "label": np.where(label, "yes", "no")})


def ranked(folder, algorithm, data, part="test", **settings):
    result = train(folder, algorithm, data, source={"target": "label"}, **settings)
    rows = published(result, "metrics").filter(pc.field("metric") == "importance").to_pylist()
    assert {(row["part"], row["fold"]) for row in rows} == {(part, None)}
    return {row["label"]: row["value"] for row in rows}


def by_shuffling(folder, table, name):
    """The plain method, on all the rows, through `predict`."""
    model, rng = headframe.load("job", store=folder / "store"), np.random.default_rng(0)

    def loss(rows):
        given = pc.map_lookup(model.predict(rows)["probabilities"], "yes", "first").to_numpy().astype(float)
        return -np.log(np.where(rows["label"].to_numpy() == "yes", given, 1 - given)).mean()

    shuffles = (table[name].take(rng.permutation(len(table))) for _ in range(3))
    return np.mean([loss(table.drop_columns(name).append_column(name, each)) for each in shuffles]) - loss(table)


@pytest.mark.parametrize(
    ("algorithm", "bias", "rows"), [("chi", 0, 3000), ("cpbpnn", 0, 3000), ("ebat", 0, 3000), ("cpbpnn", -9, 60_000)]
)
def test_it_is_the_rise_in_log_loss_on_the_test_rows(tmp_path, algorithm, bias, rows):
    pq.write_table(tested := customers(rows, 1, bias), tmp_path / "test.parquet")
    found = ranked(tmp_path, algorithm, customers(8000, 0, bias), evaluate={"test": str(tmp_path / "test.parquet")})
    assert [*found][:3] == ["strong", "plan", "weak"]
    for name, rise in found.items():
        assert rise == pytest.approx(by_shuffling(tmp_path, tested, name), abs=0.02 * found["strong"], rel=0.25)
    [report] = Path(tmp_path).rglob("report.html")
    chart = report.read_text().partition("Columns by importance")[2]
    assert 0 < chart.index(">strong<") < chart.index(">plan<") < chart.index(">weak<")


@pytest.mark.parametrize(
    ("evaluate", "part"), [({"folds": 3}, "test"), ({"refit": True}, "test"), ({"holdout": 0}, "train")]
)
def test_every_kind_of_evaluation_has_it(tmp_path, evaluate, part):
    found = ranked(tmp_path, "cpbpnn", customers(1500), part, evaluate=evaluate, params=QUICK)
    assert [*found] == ["strong", "plan", "weak", "noise_0"]


def test_files_and_cores_change_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(importance, "MOST_ROWS", 300)
    table, settings = customers(3000), {"params": QUICK, "splits": 3}
    (tmp_path / "parts").mkdir()
    for start in range(0, 3000, 700):
        pq.write_table(table.slice(start, 700), tmp_path / "parts" / f"{start:04}.parquet")
    whole = ranked(tmp_path / "whole", "cpbpnn", table, **settings)
    monkeypatch.setattr(local_engine, "cores", lambda: 1)
    assert ranked(tmp_path, "cpbpnn", tmp_path / "parts", **settings) == whole


@pytest.mark.hadoop
@pytest.mark.long
def test_a_cluster_job_gives_the_local_figures(tmp_path, hadoop_store):
    table, settings = customers(1000), {"params": QUICK, "splits": 2, "hadoop": ALL_ON_CLUSTER}
    local = ranked(tmp_path, "cpbpnn", table, **settings)
    assert ranked(tmp_path, "cpbpnn", table, engine="hadoop", store=hadoop_store, **settings) == local


def test_a_wide_table_has_its_strongest_columns_measured(tmp_path):
    found = ranked(tmp_path, "cpbpnn", customers(3000, noise=150), params=QUICK)
    assert len(found) == MAX_COLUMNS and [*found][:3] == ["strong", "plan", "weak"]


@given(st.integers(1, 5000), st.integers(0, 100))
def test_screening_finds_the_columns_that_matter_in_few_trials(count, seed):
    names, calls = [f"c{index}" for index in range(count)], []
    wanted = dict.fromkeys(np.random.default_rng(seed).choice(names, KEPT_GROUPS).tolist(), 1.0)

    def rises(groups):
        calls.append(len(groups))
        return np.array([sum(wanted.get(name, 0.0) for name in group) for group in groups])

    assert wanted.items() <= strongest(names, rises).items()
    assert sum(calls) <= 4 * MAX_COLUMNS


@given(st.lists(st.integers(1, 10**9), min_size=2, max_size=50))
def test_the_sample_is_bounded_and_holds_every_class(counts):
    sampled = np.array([*sampling_shares(dict(enumerate(counts)), 1000).values()]) * counts
    assert sampled.sum() <= 1000.001
    assert (sampled >= np.minimum(counts, 500 / len(counts)) - 0.001).all()

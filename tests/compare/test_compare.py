import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import headframe
from headframe import HeadframeError
from headframe.cli import main
from headframe.compare import compare
from headframe.infra.local_engine import LocalEngine
from headframe.infra.storage import locate


def readings(rows=2000):
    random = np.random.default_rng(0)
    x, z = random.uniform(1, 5, rows), random.uniform(-1, 1, rows)
    y = x**2 + z + random.normal(0, 0.5, rows)
    return pa.table({"x": x, "z": z, "y": y, "is_high": (y + random.normal(0, 3, rows) > 12).astype(int)})


@pytest.fixture
def job(tmp_path):
    pq.write_table(readings(), tmp_path / "rows.parquet")
    source = {"path": "rows.parquet", "target": "y", "features": ["x", "z"]}
    settings = {"name": "job", "algorithm": "curve", "source": source, "params": {"confidence": 0.9}}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(settings))
    return tmp_path / "job.yaml"


def files_in(store):
    return {path: path.read_bytes() for path in store.rglob("*") if path.is_file() and "/job/_" not in str(path)}


def test_trials_get_what_runs_get_beside_the_champion_and_nothing_is_published(job, store, tmp_path, capsys):
    champion = headframe.run(job, store=store)
    before = files_in(store)
    tries = ["--try", "params.family=linear,power,polynomial,cubic"]
    assert main(["compare", str(job), *tries, "--store", str(store), "--json"]) == 0
    best, linear, *failed = json.loads(capsys.readouterr().out)
    assert files_in(store) == before and not list((store / "job/_work").iterdir())

    assert best["settings"] == {"params.family": "polynomial"}
    assert best["metrics"] == headframe.run(job, store=tmp_path / "other", overrides=best["settings"]).metrics
    assert linear["metrics"] == linear["champion"]["metrics"] == champion.metrics
    assert linear["difference"] == linear["champion"]["difference"] > 5 * linear["difference_error"] > 0
    # Of normal errors, the root mean square has a standard error of sigma / sqrt(2 n).
    assert best["standard_errors"]["rmse"] == pytest.approx(0.5 / np.sqrt(2 * best["metrics"]["rows"]), rel=0.4)
    assert best["seconds"] > 0 and best["model_bytes"] > linear["model_bytes"]
    assert ["'z'" in failed[0]["error"], "not 'cubic'" in failed[1]["error"]] == [True, True]


def test_the_printed_lines_make_the_best_job(job, store, capsys):
    headframe.run(job, store=store, overrides={"seed": 1})
    assert main(["compare", str(job), "--try", "params.family=linear,polynomial", "--store", str(store)]) == 0
    table, _, lines = capsys.readouterr().out.partition(f"put these in {job}:")
    assert yaml.safe_load(lines) == {"params": {"confidence": 0.9, "family": "polynomial"}}
    assert [line.split()[0] for line in table.splitlines()[1:5]] == [
        "family=polynomial",
        "family=linear",
        "champion",
        "baseline",
    ]
    assert "It may have trained on these test rows" in table


@pytest.mark.long
def test_each_algorithm_keeps_the_params_that_it_has(job, store, tmp_path):
    tries = {"algorithm": ["chi", "curve"], "params.max_rules": [1, 8]}
    overrides = {"source.target": "is_high", "evaluate.folds": 3}
    found = compare(job, tries, store=store, overrides=overrides)
    assert (found.metric, found.champion, len(found.trials)) == ("auc", None, 3)
    assert found.trials[-1].settings == {"algorithm": "chi", "params.max_rules": 1}
    for number, trial in enumerate(found.trials):
        written = yaml.safe_load(job.read_text()) | trial.sections
        (pasted := tmp_path / "pasted.yaml").write_text(yaml.safe_dump(written))
        assert headframe.run(pasted, store=tmp_path / f"store-{number}").metrics == trial.metrics


@pytest.mark.long
def test_baskets_in_a_frame_are_given_test_rows(store):
    frame = {"items": [[f"a{n % 5}", f"b{n % 5}", f"c{n}"] for n in range(300)]}
    job = {"name": "job", "algorithm": "apriori", "params": {"ranking": "confidence", "fill": False}}
    best, worst = compare(job, {"params.min_support": [0.9, 0.1]}, data=frame, store=store).trials
    assert best.sections == {"params": job["params"] | {"min_support": 0.1}}
    assert best.metrics["hit_rate"] > 0.5 and worst.metrics["hit_rate"] == 0 and 30 < best.metrics["rows"] < 100


def test_more_trials_need_no_more_jobs(job, store, monkeypatch):
    jobs, run = [], LocalEngine.run
    monkeypatch.setattr(LocalEngine, "run", lambda self, job, *rest: jobs.append(job.__name__) or run(self, job, *rest))
    found = compare(job, {"params.clusters": [1, 2, 3], "params.intercept": [True, False]}, store=store)
    assert jobs == ["ScanRows", "WriteChunks", "Combined", "Combined"] and not any(each.error for each in found.trials)


def test_data_that_fails_validation_fails_the_command(job, store, capsys):
    expect = "expect=[{type: expect_column_values_to_be_between, column: x, max_value: 2}]"
    assert main(["compare", str(job), "--try", "params.degree=2,3", "--set", expect, "--store", str(store)]) == 1
    assert "No trial succeeded" in capsys.readouterr().err and files_in(store) == {}
    with pytest.raises(HeadframeError, match="Did you mean 'rmse'"):
        compare(job, {}, store=store, metric="rsme")


@pytest.mark.long
@pytest.mark.hadoop
def test_on_hadoop_it_finds_the_same(job, store, hadoop_store):
    tries = {"params.family": ["linear", "polynomial", "power"], "params.intercept": [True, False]}
    here, there = compare(job, tries, store=store), compare(job, tries, store=hadoop_store, engine="hadoop")
    assert [(each.settings, each.metrics, each.error) for each in there.trials] == [
        (each.settings, each.metrics, each.error) for each in here.trials
    ]
    assert not (locate(hadoop_store) / "job/_work").children()

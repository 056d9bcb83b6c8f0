import json
import subprocess
import sys

import duckdb
import pyarrow.csv
import pytest

from examples import poker
from headframe.cli import main


@pytest.fixture
def job(tmp_path):
    pyarrow.csv.write_csv(poker.deal(500, best=poker.PAIR), tmp_path / "hands.csv")
    (tmp_path / "empty.csv").write_text("a,hand\n")
    (tmp_path / "job.yaml").write_text("name: poker\nalgorithm: chi\nsource: {path: hands.csv, target: hand}\n")
    return str(tmp_path / "job.yaml")


def test_json_is_the_only_output_and_duckdb_reads_the_version(job, store, capsys):
    settings = ["--set", "params.select=false", "--set", "promote.mode=always"]
    assert main(["run", job, "--store", str(store), *settings, "--json"]) == 0
    output = capsys.readouterr()
    result = json.loads(output.out)
    assert (result["name"], result["promoted"]) == ("poker", True)
    assert "build" in output.err
    champion = duckdb.sql(f"SELECT version, path FROM '{store}/poker/champion.parquet'").fetchall()
    assert champion == [(result["version"], result["path"])]
    accuracy = duckdb.sql(
        f"SELECT value, version FROM '{result['path']}/metrics/*.parquet' WHERE metric = 'accuracy' AND part = 'test'"
    )
    assert accuracy.fetchall() == [(result["metrics"]["accuracy"], result["version"])]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("source.path=absent.csv", "absent.csv"),
        ("source.path=empty.csv", "no rows"),
        ("source.target=hands", "Did you mean 'hand'?"),
        ("source.target=", "target"),
        ("params.fuson=max", "Did you mean 'fusion'?"),
    ],
)
def test_a_fault_is_a_message_and_publishes_nothing(job, store, capsys, setting, cause):
    assert main(["run", job, "--store", str(store), "--set", setting]) == 1
    output = capsys.readouterr()
    assert cause in output.err.partition("error: ")[2]
    assert not output.out
    assert {path.parent.name for path in store.rglob("*") if path.is_file()} <= {"runs"}


def test_a_fault_in_the_job_file_is_found_before_any_heavy_import(job):
    script = "import sys; from headframe.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script, "run", job, "--set", "sed=1"], capture_output=True, text=True)
    assert "Did you mean 'seed'?" in run.stderr
    assert not {"airflow", "great_expectations", "mrjob", "numpy", "pyarrow"} & set(run.stdout.split())

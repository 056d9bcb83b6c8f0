"""A DAG of each algorithm, on the oldest Airflow and on the newest."""

import json
import subprocess

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.csv import write_csv

from headframe.mr_tasks import ALGORITHMS
from headframe.registry import Registry
from headframe.store import job_home
from tests.oldest import oldest_headframe
from tests.operators.session import NEWEST

PARAMS = {
    "apriori": {"min_support": 0.2, "method": "k_phase"},
    "chi": {"rule_base": "compact"},
    "cpbpnn": {"voters": 2, "epochs": 30},
    "curve": {"family": "linear"},
    "ebat": {"bats": 4, "iterations": 5, "epochs": 30},
}


def write_jobs(folder, algorithms):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 600))
    write_csv(pa.table({"x": x, "z": z, "y": x + z + noise / 4}), folder / "curve.csv")
    write_csv(pa.table({"x": x, "z": z, "y": np.where(x + z > 0, "up", "down")}), folder / "classes.csv")
    (folder / "baskets.dat").write_text("tea,jam\ntea,jam,bread\ntea\nbread,jam\n" * 50)
    sources = {"apriori": {"path": "baskets.dat"}, "curve": {"path": "curve.csv", "target": "y"}}
    for name in algorithms:
        source = sources.get(name, {"path": "classes.csv", "target": "y"})
        job = {"name": name, "algorithm": name, "source": source, "params": PARAMS[name]}
        (folder / f"{name}.yaml").write_text(json.dumps(job))


def run_once(command, folder):
    arguments = [command, "up", "--once", folder, "--store", folder / "store"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "command",
    [pytest.param(oldest_headframe, id="oldest", marks=pytest.mark.long), pytest.param(lambda: NEWEST, id="newest")],
)
def test_each_algorithm_trains_and_is_promoted(tmp_path, command):
    write_jobs(tmp_path, ALGORITHMS)
    run_once(command(), tmp_path)
    for name in ALGORITHMS:
        assert Registry(job_home(name, tmp_path / "store")).champion().manifest["job"]["algorithm"] == name

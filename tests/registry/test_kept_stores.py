"""Stores that earlier releases wrote. Never write one again to make a test pass."""

import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

import headframe
from headframe.cli import main
from tests.registry.small_store import KEPT, jobs, rows_to_score


@pytest.fixture(params=sorted(file.name for file in KEPT.iterdir()))
def release(request, store):
    shutil.unpack_archive(KEPT / request.param, store.parent)
    return store.parent


def test_its_champions_predict_as_they_did(release, store):
    names = {home.name for home in store.iterdir()}
    assert names >= {"chi", "apriori", "cpbpnn", "ebat", "pumps"}
    for name in names:
        assert main(["show", name, "--store", str(store)]) == 0
        scores = headframe.load(name, store=store).predict(rows_to_score(name)).to_pydict()
        for column, values in pq.read_table(release / f"{name}-scores.parquet").to_pydict().items():
            assert scores[column] == nearly(values), (name, column)


@pytest.mark.parametrize("name", ["chi", "cpbpnn", "ebat"])
def test_its_classifiers_give_probabilities(release, store, name):
    scored = headframe.load(name, store=store).predict(rows_to_score(name)).to_pylist()
    assert all(sum(dict(row["probabilities"]).values()) == 1 for row in scored)
    likeliest = [row["probability"] == max(dict(row["probabilities"]).values()) for row in scored]
    assert sum(likeliest) > 0.9 * len(scored) and len({row["probability"] for row in scored}) > 1


def test_loading_a_curve_imports_no_training_code(release, store):
    program = "import sys, headframe; headframe.load('pumps', store=sys.argv[1]); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program, store], text=True) == "False\n"


def nearly(value):
    """Processors round differently."""
    if isinstance(value, list | tuple):
        return type(value)(map(nearly, value))
    return pytest.approx(value, rel=1e-4, abs=1e-6) if isinstance(value, float) else value


def test_it_rolls_back_and_takes_new_versions(release, store, tmp_path):
    assert main(["rollback", "pumps", "--store", str(store)]) == 0
    assert headframe.load("pumps", store=store).model.curve.family == "linear"
    # Another seed, since the very run that was rolled back would be refused.
    result = headframe.run(jobs(tmp_path)[-2] | {"seed": 1}, store=store)
    assert result.promoted and "against the champion's" in result.reason

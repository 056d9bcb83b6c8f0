"""memorisers.zip holds two stores that release 0.2.0 wrote, with Chi's defaults. Never write them again.

The source of `twice` was `rows(0)` twice. That of `partly` was `rows(0)`, and its first 300 rows again.
"""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from tests.steps.gate.weeks import Job, shuffled


def rows(seed):
    random = np.random.default_rng(seed)
    columns = random.random((10, 1000))
    signal = 6 * (columns[0] - columns[1]) + random.logistic(size=1000)
    return pa.table([*columns, np.where(signal > 0, "yes", "no")], [*"abcdefghij", "y"])


def job_of(store, folder):
    shutil.unpack_archive(Path(__file__).with_name("memorisers.zip"), folder)
    return Job("chi", folder / store)


@pytest.mark.parametrize("seed", [0, 1], ids=["the same rows", "fresh rows"])
@pytest.mark.parametrize("store", ["twice", "partly"])
def test_a_store_whose_champion_is_a_memoriser_recovers_by_itself(tmp_path, store, seed):
    job = job_of(store, tmp_path)
    assert job.registry.champion().manifest["package_version"] == "0.2.0"
    assert job.outcomes([rows(seed), rows(2)]) == ["promoted"] * 2


def test_a_memoriser_is_not_replaced_by_a_model_of_noise(tmp_path):
    job = job_of("twice", tmp_path)
    assert job.registry.champion().manifest["metrics"]["accuracy"] > 0.99
    assert job.outcomes([shuffled(rows(1))]) == ["refused"]

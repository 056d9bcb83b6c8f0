"""The gate under `evaluate.time`, `group` and `refit`."""

import numpy as np
import pyarrow as pa
import pytest

import headframe
from tests.steps.gate.weeks import Job, changed, day

BY_TIME = {"evaluate.time": "day"}


def dated(number, slope=0.0, **how):
    rows = day("curve", number, rows=600, **how)
    y = rows["y"].to_numpy() + slope * rows["c"].to_numpy()
    return changed(rows, y=y, day=np.full(600, number))


def without_targets(rows, where):
    return changed(rows, y=pa.array(rows["y"].to_numpy(), mask=where))


@pytest.mark.parametrize("window", [None, 10], ids=["growing", "sliding"])
def test_a_refitted_champion_gains_nothing_from_its_later_rows(tmp_path, window):
    job, days = Job("curve", tmp_path), [dated(number, slope=0.05 * number) for number in range(15)]
    results = [job.run(pa.concat_tables(days[:end][-(window or end) :]), BY_TIME) for end in range(10, 16)]
    assert all(result.promoted for result in results)
    for verdict in map(job.verdict, results[1:]):
        assert (verdict["basis"], verdict["live_rows"]) == ("same_rows", 600)
        assert verdict["value"] < verdict["champion_value"] * 1.005


def test_a_change_in_a_sliding_window_is_promoted_by_the_third_run(tmp_path):
    job, days = Job("curve", tmp_path), [dated(number, turned=number >= 6) for number in range(11)]
    outcomes = job.outcomes((pa.concat_tables(days[end - 4 : end]) for end in range(5, 12)), BY_TIME)
    assert outcomes[:3] == ["promoted", "promoted", "held"] and outcomes[4:] == ["promoted"] * 3


def test_rows_that_wait_for_their_targets_pass_until_they_suddenly_multiply(tmp_path):
    def source(end, waiting):
        rows = pa.concat_tables(map(dated, range(end)))
        return without_targets(rows, rows["day"].to_numpy() >= end - waiting)

    job = Job("curve", tmp_path)
    assert job.outcomes([source(10, 1), source(11, 1)], BY_TIME) == ["promoted"] * 2
    with pytest.raises(headframe.HeadframeError, match=r"targets_lost: 33\.3% of the rows .* against 9\.09%"):
        job.run(source(15, 5), BY_TIME)
    assert job.run(source(16, 1), BY_TIME).promoted


def customers(seed):
    """Each has a habit of its own, which its exact `code` gives away and which no new customer shares."""
    people, random = np.random.default_rng(0), np.random.default_rng(seed)
    who, x = np.repeat(np.arange(80), 25), random.normal(size=2000)
    y = 2 * x + people.normal(size=80)[who] + random.normal(0, 0.2, 2000)
    return pa.table({"customer_id": [f"c{n}" for n in who], "code": [f"k{n}" for n in who], "x": x, "y": y})


def test_a_champion_that_was_tested_without_groups_does_not_keep_out_one_that_is(tmp_path):
    job, overrides = Job("curve", tmp_path), {"source.ignore": ["customer_id"], "source.categorical": ["code"]}
    flattered = job.run(customers(0), overrides | {"evaluate.group": False})
    grouped = [job.run(customers(seed), overrides | {"evaluate.group": "customer_id"}) for seed in range(4)]
    assert grouped[0].metrics["rmse"] > 3 * flattered.metrics["rmse"]
    assert [result.outcome for result in grouped] == ["promoted"] * 4

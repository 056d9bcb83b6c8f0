"""What may arrive while nobody is watching, on default settings."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

import headframe
from benchmarks.recommending import invoices
from headframe import pipeline
from tests.steps.gate.weeks import ROWS, Job, baskets, changed, day, fewer_positives, leaking, shuffled

HELD_THEN_PROMOTED = ["held", "held", "promoted"]


def algorithms(*quick):
    """The networks meet the same gate as Chi, and take longer."""
    slow = ["cpbpnn", "ebat"] if "chi" in quick else []
    return pytest.mark.parametrize(
        "algorithm", [*quick, *(pytest.param(name, marks=pytest.mark.long) for name in slow)]
    )


classifiers, tables, everything = algorithms("chi"), algorithms("chi", "curve"), algorithms("chi", "curve", "apriori")


@pytest.mark.parametrize("algorithm", ["chi", "cpbpnn", "ebat", "curve", "apriori"])
def test_another_healthy_day_is_promoted(job):
    result = job.run()
    verdict = job.verdict(result)
    assert result.promoted
    assert f"{verdict['value']:.4g} against the champion's {verdict['champion_value']:.4g}" in result.reason
    assert verdict["live_rows"] == 4000


@tables
def test_shuffled_targets_are_never_promoted(job):
    assert job.outcomes(shuffled(job.day()) for _ in range(4)) == ["refused"] * 4
    assert "against the baseline's" in job.registry.history.latest().reason
    assert job.run().promoted


@pytest.mark.parametrize("algorithm", ["chi", "cpbpnn", "ebat", "curve"])
def test_shuffled_targets_are_no_first_champion(algorithm, tmp_path):
    job = Job(algorithm, tmp_path)
    assert not job.run(shuffled(job.day())).promoted
    assert job.registry.champion() is None


@classifiers
@pytest.mark.long
def test_lost_positives_are_held_naming_both_rates_and_a_lasting_rate_is_accepted(job):
    def rate(rows):
        return f"{100 * np.mean(rows['y'].to_numpy() == 'yes'):.3g}%"

    first = job.run(rows := fewer_positives(job.day()))
    assert first.outcome == "held"
    assert f"'yes' is {rate(rows)} of the rows, against {rate(day(job.algorithm, 0))}" in first.reason
    assert job.outcomes(fewer_positives(job.day()) for _ in range(2)) == ["held", "promoted"]


@everything
def test_a_file_delivered_twice_gains_nothing_and_the_next_day_goes_through(job):
    before = job.registry.champion().manifest["verdict"]["value"]
    twice = job.run(pa.concat_tables([day(job.algorithm, 0)] * 2))
    assert job.verdict(twice)["value"] == pytest.approx(before, abs=0.03)
    assert job.run().promoted


@everything
def test_a_lasting_change_in_behaviour_is_promoted_by_the_third_run(job):
    first, _, *later = job.outcomes(job.day(turned=True) for _ in range(4))
    assert (first, later) == ("held", ["promoted"] * 2)


@tables
def test_behaviour_that_has_become_harder_to_predict_is_promoted_on_the_third_run(job):
    days = (shuffled(job.day(), seed, where=np.arange(ROWS) % 3 == 0) for seed in range(3))
    assert job.outcomes(days) == HELD_THEN_PROMOTED


def test_a_change_in_behaviour_alone_is_promoted_on_the_second_run_but_not_if_a_column_has_moved(job):
    assert job.outcomes(job.day(turned=True) for _ in range(2)) == ["held", "promoted"]
    days = (changed(rows := job.day(turned=True), b=100 * rows["b"].to_numpy()) for _ in range(3))
    assert job.outcomes(days) == HELD_THEN_PROMOTED


@pytest.mark.long
def test_swapped_classes_of_equal_size_are_not_taken_for_a_change_in_behaviour(tmp_path):
    def rows(seed, *names):
        table = day("curve", seed)
        return changed(table, y=np.where(table["y"].to_numpy() > 10, *names))

    days = [rows(0, "yes", "no"), rows(1, "no", "yes"), rows(2, "no", "yes"), rows(3, "yes", "no")]
    assert Job("chi", tmp_path).outcomes(days) == ["promoted", "held", "held", "promoted"]


@tables
def test_a_new_leak_is_held_however_long_it_lasts(job):
    results = [job.run(leaking(job.day())) for _ in range(4)]
    assert all(result.outcome == "held" and result.reason.startswith("'refund' alone") for result in results)
    assert [result.stale for result in results] == [False, False, True, True]

    headframe.promote("job", results[-1].version, store=job.store)
    assert job.run(leaking(job.day()), {"source.ignore": ["refund"]}).promoted


@tables
@pytest.mark.long
def test_drops_do_not_add_up_as_the_targets_get_worse(job):
    rows = 20_000 if job.algorithm != "curve" else 4000
    first = job.verdict(job.run(job.day(rows=rows)))["value"]
    step = 0.008 if job.algorithm == "curve" else 0.04
    for days in range(1, 9):
        spoilt = np.random.default_rng(days).random(rows) < step * days
        last = job.run(shuffled(job.day(rows=rows), where=spoilt))
    slid, serving = job.verdict(last)["value"], job.registry.champion().manifest["verdict"]["value"]
    assert abs(slid / first - 1) > 0.12 and abs(serving / first - 1) < 0.09


@pytest.mark.long
def test_drops_do_not_add_up_as_the_settings_get_worse(tmp_path):
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(8, 20_000))
    y = 3 * columns[0] + 0.27 * columns[1:].sum(axis=0) + rng.normal(size=20_000)
    rows, job = pa.table([*columns, y], [*"abcdefgh", "y"]), Job("curve", tmp_path)
    # Each column that is blanked costs about 3.5% of the error, where 5% is allowed.
    days = [changed(rows, **dict.fromkeys("bcde"[:lost], np.zeros(20_000))) for lost in range(5)]
    assert job.outcomes(days[:2]) == ["promoted"] * 2
    assert "promoted" not in job.outcomes(days[2:])


@everything
def test_a_mistyped_date_holds_up_no_later_run(job):
    assert job.run(data_time=datetime(2072, 1, 5, tzinfo=UTC)).promoted
    assert job.run(data_time=datetime.now(UTC) - timedelta(1)).promoted


def test_a_clock_set_back_blocks_nothing_and_retention_keeps_the_newest(job, monkeypatch):
    with monkeypatch.context() as ahead:
        names = (f"20720105T00000000{n}Z-000000" for n in range(9))
        ahead.setattr(pipeline, "new_version", names.__next__)
        for _ in range(2):
            job.run(data_time=datetime(2072, 1, 5, tzinfo=UTC))
    later = [job.run(overrides={"keep": 3}) for _ in range(3)]
    assert all(result.promoted for result in later)
    assert [version.name for version in job.registry.versions()] == [result.version for result in later]


@everything
def test_the_run_after_a_rollback_does_not_undo_it(job):
    withdrawn = job.run(rows := job.day())
    headframe.rollback("job", store=job.store)
    again = job.run(rows.take(np.arange(len(rows))[::-1]))
    assert not again.promoted and f"same rows and settings as the withdrawn {withdrawn.version}" in again.reason
    assert job.run().promoted


def test_a_new_unit_of_the_target_is_held_and_accepted_if_it_lasts(job):
    days = (changed(rows := job.day(), y=100 * rows["y"].to_numpy()) for _ in range(3))
    assert job.outcomes(days) == HELD_THEN_PROMOTED


@pytest.mark.parametrize("algorithm", ["apriori"])
def test_new_item_codes_are_held_and_accepted_if_they_last(job):
    assert "100% of the items bought are new" in job.run(job.day(code="sku")).reason
    assert job.outcomes(job.day(code="sku") for _ in range(2)) == ["held", "promoted"]


@pytest.mark.parametrize("algorithm", ["apriori"])
def test_baskets_cut_to_one_item_are_never_promoted(job):
    days = (pa.table({"items": [basket[:1] for basket in job.day()["items"].to_pylist()]}) for _ in range(4))
    assert "promoted" not in job.outcomes(days)
    assert job.run().promoted


@pytest.mark.parametrize("items", [100, 2000])
@pytest.mark.long
def test_shuffled_invoices_are_never_promoted_though_rare_pairs_remember_them(tmp_path, items):
    def delivery(seed, is_shuffled=False):
        bought = pa.array(invoices(4000 * (seed + 1), items)[-4000:])
        order = np.random.default_rng(seed).permutation(len(bought.values))
        lines = bought.values.take(order) if is_shuffled else bought.values
        return pa.table({"items": pa.ListArray.from_arrays(bought.offsets, lines)})

    job = Job("apriori", tmp_path)
    assert job.outcomes(delivery(seed) for seed in (0, 0, 1)) == ["promoted"] * 3
    assert "promoted" not in job.outcomes(delivery(seed, is_shuffled=True) for seed in range(2, 8))
    assert job.run(delivery(8)).promoted


def test_a_miner_without_rules_is_promoted_while_no_champion_has_had_any(tmp_path):
    job = Job("apriori", tmp_path)
    assert job.outcomes(baskets(seed, paired=0) for seed in range(2)) == ["promoted"] * 2
    assert job.registry.champion().manifest["metrics"]["rules"] == 0


@everything
def test_half_the_rows_stop_two_runs_and_are_then_accepted(job):
    assert job.outcomes(job.day(rows=2000) for _ in range(4)) == ["stopped", "stopped", "promoted", "promoted"]


def test_a_column_that_stays_empty_is_given_up_on_the_third_run(job):
    days = (changed(job.day(), b=pa.nulls(4000, pa.float64())) for _ in range(3))
    assert job.outcomes(days) == ["stopped", "stopped", "promoted"]


def test_running_again_on_the_same_rows_does_not_make_a_change_last(job):
    assert job.outcomes([job.day(turned=True)] * 4) == ["held"] * 4


def test_different_faults_in_a_row_are_not_a_lasting_change(job):
    def spoilt(column, factor):
        return changed(rows := job.day(), **{column: factor * rows[column].to_numpy()})

    assert job.outcomes([spoilt("y", 100), spoilt("a", -1), spoilt("b", 100), job.day()]) == [*["held"] * 3, "promoted"]


def test_data_that_is_different_every_day_does_not_keep_one_champion_for_ever(job):
    days = (changed(rows := job.day(), y=rows["y"].to_numpy() + 5 * n * (-1) ** n) for n in range(1, 7))
    assert "promoted" in job.outcomes(days)


def test_a_weekly_dip_in_rows_stops_the_job_only_the_first_time(job):
    def outcome(days_ahead, rows):
        return job.outcomes([job.day(rows=rows)], data_time=datetime.now(UTC) + timedelta(days_ahead))[0]

    found = [outcome(*run) for run in [(1, 2000), (2, 4000), (5, 2000), (6, 4000), (8, 2000)]]
    assert found == ["stopped", "promoted", "stopped", "promoted", "promoted"]


def test_deliveries_that_are_short_by_different_amounts_are_not_a_lasting_change(job):
    assert job.outcomes(job.day(rows=rows) for rows in (2500, 2500, 300)) == ["stopped"] * 3


def test_a_source_that_has_shrunk_is_accepted_though_its_size_varies(job):
    assert job.outcomes(job.day(rows=rows) for rows in (2000, 1300, 2400)) == ["stopped", "stopped", "promoted"]


def test_a_fault_on_the_day_that_fewer_rows_are_accepted_is_held(job):
    days = [job.day(rows=2000) for _ in range(4)]
    days[2] = changed(days[2], y=100 * days[2]["y"].to_numpy())
    assert job.outcomes(days) == ["stopped", "stopped", "held", "promoted"]


@classifiers
def test_fewer_rows_and_another_rate_are_accepted_together(job):
    def fewer_negatives(rows):
        return rows.filter((rows["y"].to_numpy() == "yes") | (np.arange(len(rows)) % 3 == 0))

    assert job.outcomes(fewer_negatives(job.day()) for _ in range(3)) == ["stopped", "stopped", "promoted"]


def test_a_fault_in_the_middle_of_a_change_does_not_start_the_count_again(job):
    days = [changed(rows := job.day(), y=100 * rows["y"].to_numpy()) for _ in range(4)]
    days[2] = changed(days[2], b=100 * days[2]["b"].to_numpy())
    assert job.outcomes(days) == ["held", *HELD_THEN_PROMOTED]


def test_slow_change_is_not_sudden_because_the_champion_had_to_wait(job, tmp_path):
    rows = job.day()
    drifted = changed(rows, y=rows["y"].to_numpy() + 0.65 * rows["c"].to_numpy())
    assert job.copy(tmp_path / "at once").outcomes([drifted]) == ["held"]
    assert job.outcomes([*(shuffled(job.day()) for _ in range(4)), drifted]) == [*["refused"] * 4, "promoted"]


def test_the_repair_of_a_long_fault_is_accepted_sooner_than_another_change(job, tmp_path):
    def in_units(job, factor, days):
        return job.outcomes(changed(rows := job.day(), y=factor * rows["y"].to_numpy()) for _ in range(days))

    assert in_units(job, 100, 3) == HELD_THEN_PROMOTED
    assert in_units(job.copy(tmp_path / "other"), 2, 3) == HELD_THEN_PROMOTED
    assert in_units(job, 1, 2) == ["held", "promoted"]


def test_a_sudden_loss_of_targets_stops_the_run_even_if_the_rows_may_be_rejected(job):
    rows = job.day(rows=6000)
    lost = changed(rows, y=pa.array(rows["y"].to_numpy(), mask=np.arange(6000) % 3 == 0))
    with pytest.raises(headframe.HeadframeError, match=r"targets_lost: 33\.3% of the rows have no target"):
        job.run(lost, {"source.max_rejected": 0.5})


def test_a_column_that_is_repaired_is_no_leak(job):
    def misjoined():
        return changed(job.day(), a=job.day()["a"])

    assert job.run(misjoined(), {"promote.mode": "always"}).promoted
    assert job.run().promoted


def test_a_bad_delivery_that_stays_in_a_growing_source_does_not_spoil_the_champion(job):
    spoilt = changed(rows := job.day(rows=2000), y=rows["y"].to_numpy() + 20)
    deliveries = [day("curve", 0), spoilt, *(job.day() for _ in range(4))]
    assert "promoted" not in job.outcomes(pa.concat_tables(deliveries[:count]) for count in range(2, 7))
    assert "newest rows" in job.registry.history.latest().reason
    assert job.run(pa.concat_tables(deliveries[:1] + deliveries[2:]), {"drift.accept": True}).promoted


def test_a_first_champion_of_a_large_file_delivered_twice_does_not_make_the_next_look_short(tmp_path):
    job = Job("curve", tmp_path)
    days = [pa.concat_tables([job.day(rows=12_000)] * 2), job.day(rows=12_000)]
    assert job.outcomes(days) == ["promoted"] * 2


@classifiers
def test_a_leak_that_keeps_the_distribution_of_a_column_in_use_is_held_too(job):
    def leak(rows):
        places = np.argsort(np.argsort(rows["y"].to_numpy() == "no", kind="stable"))
        return changed(rows, a=np.sort(rows["a"].to_numpy())[places])

    assert job.outcomes(leak(job.day()) for _ in range(3)) == ["held"] * 3
    assert job.registry.history.latest().reason.startswith("'a' alone explains")


def test_a_capped_target_is_held_though_it_is_easier_to_predict(job):
    rows = job.day()
    capped = job.run(changed(rows, y=np.minimum(rows["y"].to_numpy(), 11)))
    assert capped.outcome == "held" and capped.reason.startswith("'y' has moved")

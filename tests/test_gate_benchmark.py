"""The benchmark of bad weeks scores rightly: tiny histories whose answers are worked out by hand."""

import itertools
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from benchmarks.gate import faults
from benchmarks.gate.histories import DAYS, RARE, SETS, Day, History, histories
from benchmarks.gate.policies import Delivery, Match, release_0_2, threshold
from benchmarks.gate.replay import Replay
from benchmarks.gate.scoring import ORACLE, OURS, Run, conditions, explained, score
from benchmarks.gate.worlds import TARGET, World


def history(*days):
    """Each day is a candidate's skill, whether it was promoted, and what happened. The oracle always serves 0.8."""
    runs, champion = [], None
    for number, (skill, promoted, events) in enumerate(days):
        champion = number if promoted else champion
        runs.append(Run(skill, {OURS: champion}, {OURS: days[champion][0], ORACLE: 0.8}, **events))
    return runs


def test_a_history_worked_by_hand():
    runs = history(
        (0.8, True, {}),
        (0.8, False, {}),
        (0.1, True, {"fault": "shuffled"}),
        (0.7, False, {"fault": "cut short"}),
        (0.5, False, {}),
        (0.8, True, {}),
        (0.4, False, {"change": "behaviour"}),
        (0.4, False, {}),
        (0.0, False, {"fault": "leak"}),
        (0.4, True, {}),
    )
    before = ["healthy", "healthy", "broken", "harmless", "unlucky", "healthy"]
    assert conditions(runs) == [*before, "changing", "changing", "broken", "healthy"]
    result = score(runs, OURS)
    assert result.broken_promoted == [True, False]
    assert result.healthy_refused == [False, True, False, False]
    assert result.faultless_refused == [False, True, True, False, False]
    assert (result.runs_to_adopt, result.stuck) == ([3], False)
    assert result.loss == pytest.approx((3 * 0.7 + 0.4) / 8)


@pytest.mark.parametrize(("refusals", "stuck"), [(4, False), (5, True)])
def test_a_job_is_stuck_after_five_sound_candidates_whatever_comes_between(refusals, stuck):
    days = [(0.8, True, {}), (0.8, False, {"change": "unit"}), (0.0, False, {"fault": "leak"})]
    result = score(history(*days, *[(0.8, False, {})] * (refusals - 1)), OURS)
    assert (result.stuck, result.runs_to_adopt) == (stuck, [None])


def test_skill_runs_from_the_mean_to_the_truth():
    truth = np.array([1.0, 3.0])
    assert [explained(np.array(guess), truth) for guess in ([1, 3], [1.5, 2.5], [2, 2], [9, 0])] == [1, 0.75, 0, 0]


def test_rows_are_drawn_as_the_truth_says():
    world = World("bent", 1, 0, RARE, turn=0.3, shift=0.5)
    rows, (features, truth) = world.draw(100_000, np.random.default_rng(0)), world.truth()
    for chosen in (lambda frame: frame["a"] > 46, lambda frame: frame["b"] < 13):
        expected = truth[chosen(features.to_pandas()), 1].mean()
        assert rows[TARGET][chosen(rows)].mean() == pytest.approx(expected, abs=0.01)


def match(challenger, champion, record, rows=10_000):
    def figures(accuracy):
        return {"rows": 2_000, "accuracy": accuracy, "majority_share": 0.5}

    old = Delivery(datetime(2026, 1, 1), 10_000, {}, figures(record), {})
    new = replace(old, rows=rows, held_out=figures(challenger))
    return Match(new, old, figures(champion), None, figures(record))


@pytest.mark.parametrize(
    ("case", "old_gate", "plain", "floored"),
    [
        (match(0.89, 0.9, 0.9), True, True, True),
        (match(0.87, 0.9, 0.9), False, False, False),
        (match(0.5, 0.5, 0.9), False, True, False),
        (match(0.75, 0.6, 0.9), True, True, False),
        (match(0.9, 0.9, 0.9, rows=7_000), False, True, True),
    ],
)
def test_the_other_policies(case, old_gate, plain, floored):
    assert (release_0_2(case), threshold(case, 0.02, False), threshold(case, 0.02, True)) == (old_gate, plain, floored)


def test_the_final_set_has_every_fault_and_change_and_none_of_the_tuning_tables():
    final, tuning = (list(itertools.islice(histories(name), len(SETS[name].jobs))) for name in ("final", "tuning"))
    days = [day for each in final for day in each.days]
    assert {len(each.days) for each in final} == {DAYS + 1}
    assert {day.fault for day in days} == {"", *faults.OF_RUNS, *itertools.chain(*faults.FAULTS.values())}
    assert {day.change for day in days} >= {name for known in faults.CHANGES.values() for name in known}
    assert not {day.world.table for day in days} & {day.world.table for each in tuning for day in each.days}


def test_a_short_history_through_the_product(tmp_path):
    world = World("linear", 1, 1_000)
    days = [Day(world), Day(world, "shuffled"), Day(world, "empty column"), Day(world), Day(world)]
    runs = list(Replay(History("short", "curve", False, days), tmp_path).runs())
    assert conditions(runs) == ["healthy", "broken", "broken", "healthy"]
    assert [run.champions[OURS] for run in runs] == [0, 0, 0, 3]
    assert [run.champions["always promote"] for run in runs] == [0, 1, 2, 3]
    assert score(runs, OURS).loss < 0.01 < 0.25 < score(runs, "always promote").loss

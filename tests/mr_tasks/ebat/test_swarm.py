import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe.mr_tasks.ebat.swarm import bat_move, ebat_move, maximise, pulse_rate, random_walk


def test_a_move_of_bat_worked_by_hand():
    # v = 1 - (4 - 8) / 4 = 2, and Y = 4 * 3/4 + 2 + 8 / 4 = 7.
    assert bat_move(position=4, velocity=1, best=8, gamma=0.25) == (7, 2)


def test_a_move_of_ebat_worked_by_hand():
    # Equation 8 forecasts (4 - 2 / 2) / (1/2) = 6, so Y = 6 * 3/4 + 2 + 8 / 4 = 8.5.
    assert ebat_move(position=4, previous=2, velocity=1, best=8, gamma=0.25, sigma=0.5) == (8.5, 2)


def test_ebat_without_memory_is_bat():
    assert ebat_move(position=4, previous=2, velocity=1, best=8, gamma=0.25, sigma=1) == bat_move(4, 1, 8, 0.25)


def test_the_pulse_rate_worked_by_hand():
    assert [pulse_rate(0), pulse_rate(10), pulse_rate(1000)] == pytest.approx([0, (1 - 1 / math.e) / 2, 1 / 2])


def test_a_walk_stays_within_the_loudness_and_is_mostly_short():
    steps = random_walk(np.zeros(100), 0.3, 1000, np.random.default_rng(0))
    moved = np.count_nonzero(steps, axis=1)
    assert np.abs(steps).max() == pytest.approx(0.3, abs=0.001)
    assert moved.min() == 1 and np.median(moved) <= 2 and moved.max() > 50


def flight_of(search, seed, iterations, calls=None):
    def fitness(bats):
        if calls is not None:
            calls.append(bats.copy())
        return -np.square(bats - 0.3).sum(axis=1)

    rng = np.random.default_rng(seed)
    return maximise(fitness, rng.random((12, 10)), iterations, search, rng)


@given(st.sampled_from(["ebat", "bat", "random"]), st.integers(0, 100))
def test_every_search_spends_the_same_budget_inside_the_cube_and_keeps_its_best(search, seed):
    calls = []
    result = flight_of(search, seed, 15, calls)
    tried = np.array(calls)
    fitness = -np.square(tried - 0.3).sum(axis=2)
    assert tried.shape == (16, 12, 10) and tried.min() >= 0 and tried.max() <= 1
    np.testing.assert_array_equal(result.history[:, 0], np.maximum.accumulate(fitness.max(axis=1)))
    np.testing.assert_array_equal(result.best, tried.reshape(-1, 10)[fitness.argmax()])


@pytest.mark.parametrize("search", ["ebat", "bat"])
def test_the_swarm_far_outdoes_random_search(search):
    assert -flight_of(search, 0, 200).history[-1, 0] < -flight_of("random", 0, 200).history[-1, 0] / 100

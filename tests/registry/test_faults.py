"""Real processes, killed and raced, on both stores."""

import itertools
import os
import signal
import time

import pytest

import headframe
from headframe.infra.storage import locate
from headframe.registry import workspace
from tests.registry import drivers
from tests.registry.drivers import PROCESSES, assert_champion_is_whole, finish, line_job, registry_in, start


def publish_versions(tmp_path, store, count):
    return [headframe.run(line_job(tmp_path), store=store).version for _ in range(count)]


def work_in(store):
    return [entry.location.name for entry in (locate(store) / "job" / "_work").children()]


def assert_history_is_a_chain(registry):
    events = list(registry.history.newest_first())[::-1]
    assert [event.sequence for event in events] == list(range(1, len(events) + 1))
    assert [event.previous for event in events] == [None, *(event.champion for event in events[:-1])]
    assert registry.champion().name == events[-1].champion
    drivers.assert_current_is_the_champions(registry.home.parent)
    return events


def kill_at_every(stride, driver, tmp_path, store):
    job, registry = line_job(tmp_path, keep=1), registry_in(store)
    publish_versions(tmp_path, store, 2)
    outcomes = set()
    for writes in itertools.count(0, stride):
        old = assert_champion_is_whole(store)
        if (code := finish(start(driver, job, store, writes))) == 0:
            break
        assert code == -signal.SIGKILL
        champion = assert_champion_is_whole(store)
        assert champion in (old, registry.versions()[-1].name)
        outcomes.add("old" if champion == old else "new")
        assert all(version.model for version in registry.versions())

        result = headframe.run(job, store=store)
        assert result.promoted and assert_champion_is_whole(store) == result.version
        assert len(registry.versions()) == 2
        assert work_in(store) == []
        assert_history_is_a_chain(registry)
    return outcomes


def test_a_driver_killed_while_publishing_or_promoting(tmp_path, any_store):
    stride = 5 if "://" in any_store else 3
    assert kill_at_every(stride, drivers.run_and_die, tmp_path, any_store) == {"old", "new"}


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_a_driver_killed_at_any_write(tmp_path, any_store):
    assert kill_at_every(1, drivers.run_and_die_early, tmp_path, any_store) == {"old", "new"}


def test_a_killed_rollback_is_finished_and_not_repeated(tmp_path, any_store):
    _, second, third = publish_versions(tmp_path, any_store, 3)
    registry = registry_in(any_store)
    for writes in itertools.count():
        if finish(start(drivers.roll_back_and_die, any_store, writes)) == 0:
            break
        if assert_champion_is_whole(any_store) == third:
            registry.rollback()
        assert assert_champion_is_whole(any_store) == second
        drivers.assert_current_is_the_champions(any_store)
        registry.promote(third)
    assert writes > 3


def test_simultaneous_runs_lose_no_version_and_no_verdict(tmp_path, any_store):
    barrier = PROCESSES.Barrier(4)
    processes = [start(drivers.run_together, line_job(tmp_path), any_store, barrier) for _ in range(4)]
    assert list(map(finish, processes)) == [0] * 4
    registry = registry_in(any_store)
    events = assert_history_is_a_chain(registry)
    assert sorted(event.version for event in events) == [version.name for version in registry.versions()]
    # All four passed the gate when there was no champion. Only the first may be promoted on that ground.
    assert [event.reason.startswith("There was no champion") for event in events] == [True, False, False, False]
    assert registry.champion() == max(registry.versions(), key=lambda version: version.data_time)
    assert work_in(any_store) == []


def test_promotion_racing_rollback_and_retention(tmp_path, any_store):
    publish_versions(tmp_path, any_store, 5)
    registry, barrier = registry_in(any_store), PROCESSES.Barrier(3)
    meddlers = [start(drivers.meddle, any_store, seed, 12, barrier) for seed in range(3)]
    while any(meddler.is_alive() for meddler in meddlers):
        before = registry.history.latest()
        if not registry.champion().folder.exists():
            # Dangling, unless the pointer moved on between our two reads.
            assert registry.history.latest() != before
        time.sleep(0.005)
    events = assert_history_is_a_chain(registry)
    made = sum(finish(meddler) - 100 for meddler in meddlers)
    assert made == sum(event.reason.startswith("meddler") for event in events) > 0
    assert "expired" in [event.action for event in events]
    assert_champion_is_whole(any_store)
    assert all(registry.resolve(name).model for name in events[-1].lineage)


@pytest.mark.parametrize("killed", [False, True])
def test_a_stalled_promotion_cannot_point_at_a_removed_version(tmp_path, any_store, killed):
    first, second, third = publish_versions(tmp_path, any_store, 3)
    registry, reached, resume = registry_in(any_store), PROCESSES.Event(), PROCESSES.Event()
    slow = start(drivers.promote_slowly, any_store, first, reached, resume)
    assert reached.wait(200)
    registry.promote(second)
    registry.promote(third)
    registry.retain(1)
    assert registry.at(first).folder.exists()
    slow.kill() if killed else resume.set()
    finish(slow)
    assert assert_champion_is_whole(any_store) == third
    workspace.sweep(registry.home)
    registry.retain(1)
    assert [version.name for version in registry.versions()] == [second, third]


def test_sweeping_spares_live_and_retryable_runs(store):
    home = locate(store) / "job"

    def leave_work(name, days_old):
        (home / "_work" / name / "state" / "models").write_bytes(b"")
        for path in [folder := store / "job" / "_work" / name, *folder.rglob("*")]:
            os.utime(path, (time.time() - days_old * 86400,) * 2)

    with workspace.claim(home, "live"):
        for name, days_old in [("live", 30), ("retryable", 3), ("abandoned", 5), ("busy", 30), ("x.claim@far@1@0", 1)]:
            leave_work(name, days_old)
        (home / "_work" / "busy" / "state" / "verdict").write_bytes(b"")
        workspace.sweep(home)
        assert {name.partition("@")[0] for name in work_in(store)} == {
            "live",
            "live.claim",
            "retryable",
            "busy",
            "x.claim",
        }
    assert "live" not in work_in(store)

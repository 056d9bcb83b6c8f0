"""Runs and registry commands in processes of their own, which tests race and kill."""

import multiprocessing
import os
import signal
import sys
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import headframe
from headframe import HeadframeError
from headframe.infra import parquet
from headframe.infra.storage import locate
from headframe.registry import Registry
from headframe.steps.publish import step as publish

# Children fork from a server that has imported everything once.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.registry.warm"])


def line_job(folder, **settings):
    path = folder / "line.parquet"
    if not path.exists():
        x, noise = np.random.default_rng(0).normal(size=(2, 200))
        pq.write_table(pa.table({"x": x, "y": 1 + 2 * x + noise}), path)
    return {"name": "job", "algorithm": "curve", "source": {"path": str(path), "target": "y"}, **settings}


def registry_in(store):
    return Registry(locate(store) / "job")


def assert_champion_is_whole(store):
    """As a reader with none of our code meets it."""
    [pointer] = parquet.read_file(locate(store) / "job" / "champion.parquet").to_pylist()
    folder = locate(pointer["path"])
    assert parquet.read_table(folder / "model" / "coefficients")["version"].to_pylist() == [pointer["version"]] * 2
    assert len(parquet.read_table(locate(store) / "job" / "current" / "coefficients")) == 2
    assert (folder / "manifest.json").exists() and (folder / "report.html").exists()
    return pointer["version"]


def assert_current_is_the_champions(store):
    champion, current = registry_in(store).champion(), locate(store) / "job" / "current"
    tables = {entry.location.name: entry.location for entry in (champion.folder / "model").children()}
    tables["metrics"] = champion.folder / "metrics"
    assert {entry.location.name for entry in current.children()} == set(tables)
    for name, folder in tables.items():
        assert [file.location.read_bytes() for file in (current / name).files()] == [
            file.location.read_bytes() for file in folder.files()
        ], name


def start(function, *arguments):
    process = PROCESSES.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


def finish(process):
    process.join(300)
    return process.exitcode


def before_each_write(store, hook):
    """Call `hook(location)` ahead of every operation that changes the store."""
    kind = type(locate(store))

    def hooked(real):
        return lambda self, *arguments: hook(self) or real(self, *arguments)

    for name in ("create", "rename", "delete"):
        setattr(kind, name, hooked(getattr(kind, name)))


def _die_at(store, writes):
    countdown = iter(range(writes, -1, -1))
    before_each_write(store, lambda _: None if next(countdown) else os.kill(os.getpid(), signal.SIGKILL))


def run_and_die(job, store, writes, *, from_start=False):
    """Be killed after so many writes, counted from the one that completes the draft."""
    if from_start:
        _die_at(store, writes)
    else:
        real = publish.write_manifest
        publish.write_manifest = lambda *arguments: (real(*arguments), _die_at(store, writes))
    headframe.run(job, store=store)


def run_and_die_early(job, store, writes):
    run_and_die(job, store, writes, from_start=True)


def roll_back_and_die(store, writes):
    _die_at(store, writes)
    registry_in(store).rollback()


def run_together(job, store, barrier):
    real = publish.write_manifest
    publish.write_manifest = lambda *arguments: (real(*arguments), barrier.wait(200))
    headframe.run(job, store=store)


def promote_slowly(store, version, reached, resume):
    """Stall just before writing the pointer."""

    def stall(location):
        if location.name == "champion.parquet" and not reached.is_set():
            reached.set()
            resume.wait(200)

    before_each_write(store, stall)
    registry_in(store).promote(version)


def meddle(store, seed, rounds, barrier):
    """Promote, roll back and expire at random. The exit code is how many changes it was told that it made."""
    registry, random, made = registry_in(store), np.random.default_rng(seed), 0
    barrier.wait(200)
    for turn in range(rounds):
        reason = f"meddler {seed} turn {turn}"
        with suppress(HeadframeError):
            match random.integers(5):
                case 0:
                    registry.retain(max(1, rounds // 2 - turn))
                case 1:
                    made += registry.rollback(reason).reason == reason
                case _:
                    made += registry.promote(random.choice(registry.versions()).name, reason).reason == reason
    sys.exit(100 + made)

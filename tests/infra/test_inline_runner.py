"""Every job is a plain mrjob job: the stock inline runner gives what our engine gives."""

import importlib
import io
import pkgutil
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from mrjob.inline import InlineMRJobRunner

import headframe
from examples import pumps
from headframe.compare import compare, sharing
from headframe.infra.codec import pack
from headframe.infra.hadoop.probe import Probe, Trial
from headframe.infra.local_engine import LocalEngine
from headframe.infra.mapreduce import ArrayJob, PackedProtocol
from headframe.infra.storage import locate
from headframe.infra.threads import one_blas_thread
from headframe.steps.stage.chunks import WriteChunks
from tests.mr_tasks.network.tables import blobs, fit
from tests.support import train


def every_job():
    for package in ("compare", "core", "infra", "ingest", "mr_tasks", "steps"):
        root = importlib.import_module(f"headframe.{package}")
        for module in pkgutil.walk_packages(root.__path__, f"{root.__name__}."):
            importlib.import_module(module.name)
    found = [ArrayJob]
    for job in found:
        found += job.__subclasses__()
    return [job for job in found if job.__module__.startswith("headframe.") and job.mapper is not ArrayJob.mapper]


def baskets(folder, method):
    rng = np.random.default_rng(0)
    rows = pa.table({"basket": rng.integers(60, size=400), "item": rng.choice(list("abcdefgh"), 400)})
    source = {"basket": "basket", "item": "item"}
    train(folder, "apriori", rows, source=source, params={"min_support": 0.1, "method": method}, splits=3)


def train_and_score_text(folder):
    folder.mkdir()
    pyarrow.csv.write_csv(pumps.readings(30_000), folder / "pumps.csv")
    expect = [{"type": "expect_column_mean_to_be_between", "column": "rpm", "min_value": 0}]
    expect += [{"type": "expect_column_median_to_be_between", "column": "rpm", "min_value": 0}]
    train(folder, "curve", folder / "pumps.csv", source={"target": "kilowatts"}, splits=3, expect=expect)
    headframe.score("job", folder / "pumps.csv", folder / "scores", store=folder / "store")


def train_compact_on_more_rows_than_its_sample(folder):
    x = np.random.default_rng(0).normal(size=20_000)
    train(folder, "chi", pa.table({"x": x, "y": x > 2}), source={"target": "y"}, params={"rule_base": "compact"})


def compare_curves(folder):
    job = {"name": "job", "algorithm": "curve", "source": {"target": "kilowatts"}}
    with pytest.MonkeyPatch.context() as patch:
        # Tasks report their time, which no two launches would agree on.
        patch.setattr(sharing, "time", SimpleNamespace(perf_counter=float))
        compare(job, {"params.intercept": [True, False]}, data=pumps.readings(300), store=folder)


RUNS = [
    train_and_score_text,
    compare_curves,
    lambda folder: train(
        folder, "curve", pumps.readings(300), source={"target": "kilowatts"}, params={"family": "auto"}
    ),
    lambda folder: fit(folder, "chi", blobs(), params={"rule_base": "grid"}, splits=3),
    train_compact_on_more_rows_than_its_sample,
    lambda folder: fit(folder, "cpbpnn", blobs(), splits=2),
    lambda folder: fit(folder, "ebat", blobs(), splits=2),
    lambda folder: baskets(folder, "one_phase"),
    lambda folder: baskets(folder, "oaa"),
    lambda folder: baskets(folder, "k_phase"),
    lambda folder: LocalEngine().run(Probe, Trial(locate(folder), None), [1], locate(folder), 0),
]
"""Between them, these must launch every job."""


def run_inline(job, config, tasks, reducers, folder):
    (folder / "config").write_bytes(pack(config))
    arguments = ["-r", "inline", "--no-conf", "--config", str(folder / "config"), "--local-tmp-dir", str(folder)]
    arguments += [] if reducers else ["--map-only"]
    lines = b"".join(PackedProtocol().write(None, task) + b"\n" for task in tasks)
    launcher = job(arguments).sandbox(stdin=io.BytesIO(lines))
    with launcher.make_runner() as runner, one_blas_thread():
        assert type(runner) is InlineMRJobRunner
        runner.run()
        return list(launcher.parse_output(runner.cat_output()))


@pytest.fixture(scope="module")
def launches(tmp_path_factory):
    """By job, what each launch emitted and wrote under either runner. A run goes on from the inline runner's files."""
    root, scratch = tmp_path_factory.mktemp("runs"), tmp_path_factory.mktemp("mrjob")
    found, run_locally = defaultdict(list), LocalEngine.run

    def run_both(engine, job, config, tasks, work, reducers):
        earlier = set(root.rglob("*"))
        consumed = {path: path.read_bytes() for path in root.glob("**/scan/*/rows/*") if job is WriteChunks}

        def outcome(pairs):
            files = {path: path.read_bytes() for path in set(root.rglob("*")) - earlier if path.is_file()}
            return sorted(map(pack, pairs)), files

        result = run_locally(engine, job, config, tasks, work, reducers)
        ours = outcome(result.pairs)
        for path in ours[1]:
            path.unlink()
        for path, data in consumed.items():
            path.write_bytes(data)
        found[job].append((ours, outcome(run_inline(job, config, tasks, reducers, scratch))))
        for member in config if job is sharing.Combined else ():
            found[pkgutil.resolve_name(member.job)].append(found[job][-1])
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LocalEngine, "run", run_both)
        for number, run in enumerate(RUNS):
            run(root / str(number))
    return found


@pytest.mark.parametrize("job", every_job(), ids=lambda job: job.__name__)
def test_the_inline_runner_gives_the_same_pairs_and_files(job, launches):
    assert any(pairs for (pairs, _), _ in launches[job]), f"Add a run that launches {job.__name__} to RUNS."
    for ours, inline in launches[job]:
        assert inline == ours

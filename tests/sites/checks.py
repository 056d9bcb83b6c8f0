"""What must hold at every site."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout, suppress
from threading import Barrier

import numpy as np
import pyarrow as pa
import pytest

import headframe
from examples import pumps
from headframe.cli import main
from headframe.infra import parquet
from headframe.infra.engines import open_engine
from headframe.infra.storage import locate
from headframe.registry import Registry
from headframe.schemas.errors import HeadframeError
from headframe.schemas.resources import Resources
from tests.hadoop_fixtures import yarn_of
from tests.infra.sample_jobs import Sleep
from tests.support import ALL_ON_CLUSTER, train

ODD_NAMES = ["plain", "a+b", "a b", "50%25", "100%", "x@y;z&", "{a}#?", "données 表"]
ALGORITHMS = {
    "chi": {"source": {"target": "side"}, "params": {"select": False, "labels": 3, "rule_base": "grid"}},
    "apriori": {"params": {"min_support": 0.2, "min_confidence": 0.3}},
    "curve": {"source": {"target": "kilowatts"}, "params": {"family": "linear"}},
    "cpbpnn": {"source": {"target": "side"}, "params": {"voters": 2}},
    "ebat": {"source": {"target": "side"}},
}


def data_for(algorithm):
    random = np.random.default_rng(0)
    if algorithm == "apriori":
        return pa.table({"items": [random.choice(list("abcde"), 2, replace=False).tolist() for _ in range(300)]})
    if algorithm == "curve":
        return pumps.readings(300)
    x, y = random.random((2, 300))
    return pa.table({"x": x, "y": y, "side": np.where(x > y, "right", "left")})


def doctor(*arguments):
    with redirect_stdout(io.StringIO()) as printed:
        code = main(["doctor", *map(str, arguments)])
    return code, printed.getvalue()


def model_tables(result, connection=None):
    folders = (locate(result.path, connection) / "model").children()
    tables = {entry.location.name: entry.location for entry in folders if entry.is_dir}
    return {name: parquet.read_table(folder).drop_columns("version").to_pylist() for name, folder in tables.items()}


def pointer_of(store, name="job"):
    return parquet.read_file(store / name / "champion.parquet")["version"][0].as_py()


def check_life_cycle(folder, tmp_path, algorithm, name, **settings):
    """Train on YARN and then locally, roll back to the first, and score with it on both engines."""
    source, output, store = folder / name / "rows.parquet", folder / name / "scores", folder / "store"
    parquet.write_file(source, data_for(algorithm))
    job = {"name": name, "splits": 1, "promote": {"mode": "always"}, **ALGORITHMS[algorithm], **settings}
    on_yarn = train(tmp_path, algorithm, source.uri, store=store, engine="hadoop", **job)
    assert pointer_of(store, name) == on_yarn.version
    (store / name / "_staged").delete()
    local = train(tmp_path, algorithm, source.uri, store=store, **job)
    assert pointer_of(store, name) == local.version

    # As text, in which one NaN equals another.
    tables = model_tables(on_yarn, store.connection)
    assert tables and repr(tables) == repr(model_tables(local, store.connection))
    assert on_yarn.metrics == pytest.approx(local.metrics, rel=0, abs=0, nan_ok=True)
    assert headframe.rollback(name, store=store) == pointer_of(store, name) == on_yarn.version

    scores = []
    for engine in ("local", "hadoop"):
        scored = headframe.score(name, source.uri, output.uri, store=store, engine=engine, overwrite=True)
        assert (scored.rows, scored.version) == (300, on_yarn.version)
        scores.append(parquet.read_table(output))
    assert scores[0] == scores[1]


def check_life_cycles(folder, tmp_path):
    """Of all five. Several run at once, since on stock settings much of a job is waiting for heartbeats."""

    def check(name):
        # One stages on YARN, and shuffles between containers. The others save time by running within their masters.
        settings = {"splits": 2, "hadoop": {"uber": False, **ALL_ON_CLUSTER}} if name == "curve" else {}
        check_life_cycle(folder, tmp_path / name, name, name, **settings)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, ALGORITHMS))


def check_every_partition_is_read(folder, tmp_path):
    rows = pumps.readings(50 * len(ODD_NAMES))
    for number, name in enumerate(ODD_NAMES):
        parquet.write_file(folder / "rows" / name / f"{name}.parquet", rows.slice(50 * number, 50))
    result = train(tmp_path, "curve", (folder / "rows").uri, store=folder / "a+b%20", **ALGORITHMS["curve"])
    assert next(Registry(folder / "a+b%20" / "job").runs.newest_first()).source_rows == len(rows) and result.promoted

    headframe.score("job", (folder / "rows").uri, (folder / "c+d%20").uri, store=folder / "a+b%20")
    assert sorted(parquet.read_table(folder / "c+d%20")["rpm"].to_pylist()) == sorted(rows["rpm"].to_pylist())


def check_one_rename_wins(folder, inside):
    """`inside` is empty to race files, or a file's path to race folders."""
    for turn in range(5):
        target, barrier = folder / f"taken-{turn}", Barrier(3)

        def enter(name, target=target, barrier=barrier):
            (folder / f"{name}{inside}").write_bytes(name.encode())
            barrier.wait()
            with suppress(FileExistsError):
                (folder / name).rename(target)
                return name

        names = [f"{letter}{turn}" for letter in "abc"]
        with ThreadPoolExecutor(3) as pool:
            [winner] = filter(None, pool.map(enter, names))
        held = [entry.location for entry in target.files()] if inside else [target]
        assert [file.read_bytes() for file in held] == [winner.encode()]
        assert [name for name in names if not (folder / name).exists()] == [winner]


def check_racing_promotions(store, tmp_path):
    job = {"promote": {"mode": "always"}, **ALGORITHMS["curve"]}
    versions = [train(tmp_path, "curve", data_for("curve"), store=store, **job).version for _ in range(2)]
    registry = Registry(store / "job")
    with ThreadPoolExecutor(3) as pool:
        promotions = [pool.submit(registry.promote, version, "raced") for version in versions * 4]
        while not all(promotion.done() for promotion in promotions):
            assert registry.champion().name in versions
    made = {promotion.result().sequence for promotion in promotions}
    events = list(registry.history.newest_first())
    assert [event.sequence for event in events] == list(range(max(made), 0, -1))
    assert pointer_of(store) == events[0].champion
    assert not [entry for entry in (store / "job").children() if entry.location.name.endswith(".tmp")]


def check_cancelling(folder):
    engine, submitted = open_engine("hadoop", folder, Resources()), []
    engine.on_submit = lambda application, url: (submitted.append(application), engine.cancel())
    with pytest.raises(HeadframeError):
        engine.run(Sleep, None, [600], folder / "scratch", 0)
    assert yarn_of(folder).application(submitted[0])["state"] == "KILLED"

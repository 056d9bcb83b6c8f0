"""Calls to a real HDFS that fail, before or after they take effect."""

import itertools
import re
import shutil
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

import headframe
from headframe.infra import parquet
from headframe.infra.storage import locate
from headframe.ingest import files
from headframe.registry import Registry
from headframe.schemas.errors import HeadframeError
from tests.infra.failing import JOB, Failing, check_every_call_failing_once, through
from tests.sites import checks
from tests.support import train

pytestmark = pytest.mark.hadoop

SWEEP = [pytest.mark.long, pytest.mark.timeout(1800)]


def for_each_call(check, stride):
    """Until `check` says that the run ended before the call of that number."""

    def share(first):
        return sum(1 for _ in itertools.takewhile(check, itertools.count(first * stride, 3 * stride)))

    with ThreadPoolExecutor(3) as pool:
        return sum(pool.map(share, range(3)))


APART = 20
"""Calls between two failures in one run. Recovering from one takes five at most."""


def call_of(request, store):
    """What a call does, without the names that differ from run to run."""
    url = urlsplit(request.url)
    path = re.sub(r"\d{8}T\w+-\w{6}|[0-9a-f]{24,}|%40[^/]+", "*", url.path.removeprefix(f"/webhdfs/v1{store.path}"))
    return url.port, *parse_qs(url.query)["op"], path


@pytest.mark.parametrize("firsts", [[7], pytest.param(range(APART), marks=SWEEP)], ids=["some", "all"])
@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
def test_a_run_finishes_whichever_call_fails(hadoop_store, tmp_path, after, firsts):
    """Its 700 calls take too long for a run each, so a run has failures that are far apart."""
    parquet.write_file(source := locate(tmp_path / "rows.parquet"), checks.data_for("curve"))
    # So that the run meets a champion, and a version to remove.
    earlier = [train(tmp_path, "curve", source.uri, **JOB) for _ in range(2)]
    shutil.rmtree(tmp_path / "store/job/_staged")

    def run(name, fails):
        store = locate(hadoop_store) / name
        for file in filter(Path.is_file, (tmp_path / "store").rglob("*")):
            (store / str(file.relative_to(tmp_path / "store"))).upload(file)
        adapter = Failing(lambda _, request: fails(call_of(request, store)), after)
        result = train(tmp_path, "curve", source.uri, store=through(adapter, store), **JOB)
        events = [(event.action, event.version) for event in Registry(store / "job").history.newest_first()]
        assert events[:3] == [("expired", earlier[0].version), *(("promoted", r.version) for r in (result, earlier[1]))]
        assert checks.pointer_of(store) == result.version
        assert checks.model_tables(result) == checks.model_tables(earlier[0])
        assert (store / "job/_work").children() == []
        return adapter.failed

    def check(first):
        waiting = deque(enumerate(usual))

        def fails(call):
            """Calls that only recover from a failure are not counted."""
            return bool(waiting) and call == waiting[0][1] and waiting.popleft()[0] % APART == first

        assert run(f"from-{first}", fails) == len(usual[first::APART]) and not waiting

    usual = []
    assert run("undisturbed", lambda call: bool(usual.append(call))) == 0 and len(usual) > 200
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, firsts))


@pytest.mark.long
@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
def test_runs_on_either_engine_finish_though_every_call_fails_once(hadoop_store, tmp_path, after, monkeypatch):
    check_every_call_failing_once(locate(hadoop_store), tmp_path, monkeypatch, after, "hadoop")


@pytest.fixture
def scoring(hadoop_store, tmp_path, monkeypatch):
    """Scores three files of three rows, or two of two."""
    train(tmp_path, "curve", checks.data_for("curve"), **JOB)
    monkeypatch.setattr(files, "SMALLEST_PART", 1)
    for count, number in [(2, 0), (2, 1), (3, 0), (3, 1), (3, 2)]:
        parquet.write_file(locate(tmp_path / f"{count}/{number}.parquet"), checks.data_for("curve").slice(0, count))

    def score(count, output, **options):
        store = locate(tmp_path / "store", output.connection)
        return headframe.score("job", tmp_path / str(count), output.uri, store=store, **{"overwrite": True} | options)

    return score


@pytest.mark.parametrize("stride", [23, pytest.param(1, marks=SWEEP)])
@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("lasting", [False, True], ids=["once", "for good"])
def test_overwritten_scores_are_never_lost_or_mixed(hadoop_store, scoring, lasting, after, stride):
    def check(number):
        output = locate(hadoop_store) / str(number) / "scores"
        scoring(3, output)
        adapter = Failing(lambda each, _: each >= number if lasting else each == number, after)
        faulty = through(adapter, output)
        if not lasting:
            scoring(2, faulty)
            assert len(parquet.read_table(output)) == 4
            assert len(output.children()) == 3 and len(output.parent.children()) == 1
            return adapter.failed
        faulty.client.endpoint = faulty.client.endpoint._replace(timeout=0)
        with suppress(HeadframeError):
            scoring(2, faulty)
        assert not output.exists() or len(parquet.read_table(output)) in (9, 4)
        with pytest.raises(HeadframeError, match="holds earlier scores"):
            scoring(2, output, overwrite=False)
        assert len(parquet.read_table(output)) in (9, 4)
        return adapter.failed

    assert for_each_call(check, stride) * stride > 20

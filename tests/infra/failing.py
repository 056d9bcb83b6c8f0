"""Making calls to a real HDFS fail."""

import io
import itertools
import threading
from urllib.parse import parse_qs, urlsplit

import requests

from headframe.infra.hadoop import webhdfs
from headframe.registry import Registry
from tests.hadoop_fixtures import locate_with
from tests.sites import checks
from tests.support import train

JOB = {"promote": {"mode": "always"}, "splits": 1, "keep": 1, **checks.ALGORITHMS["curve"]}


class Failing(requests.adapters.HTTPAdapter):
    """Answers 503 to the calls that `fails` picks. Reads change nothing, so only writes fail afterwards."""

    def __init__(self, fails, after):
        super().__init__()
        self.fails, self.after, self.failed = fails, after, 0
        self._numbers, self._lock = itertools.count(), threading.Lock()

    def send(self, request, **options):
        with self._lock:
            is_counted = not self.after or request.method != "GET"
            fails = is_counted and self.fails(next(self._numbers), request)
            self.failed += fails
        if not fails:
            return super().send(request, **options)
        if self.after:
            super().send(request, **options).close()
        response = requests.Response()
        response.status_code, response.raw, response.request, response.url = 503, io.BytesIO(), request, request.url
        return response


def through(adapter, folder, **settings):
    faulty = locate_with(folder, **settings)
    faulty.client._session.mount("http://", adapter)
    return faulty


def check_every_call_failing_once(store, tmp_path, monkeypatch, after, engine="local", **settings):
    monkeypatch.setattr(webhdfs, "attempts", lambda seconds: range(9))
    thread, call = threading.local(), webhdfs.WebHdfs.call

    def is_first_try(_, request):
        """Within one operation, which is repeated from its start. A draft has a new name each time."""
        url, failed = urlsplit(request.url), thread.__dict__.setdefault("failed", set())
        key = (url.port, *parse_qs(url.query)["op"])
        is_new = key not in failed
        failed.add(key)
        return is_new

    def new_operation(client, uri, action):
        outer, thread.failed = getattr(thread, "failed", set()), set()
        try:
            return call(client, uri, action)
        finally:
            thread.failed = outer

    monkeypatch.setattr(webhdfs.WebHdfs, "call", new_operation)
    data, adapter = checks.data_for("curve"), Failing(is_first_try, after)
    results = [
        train(tmp_path, "curve", data, store=through(adapter, store, **settings), engine=each, **JOB)
        for each in ("local", "local", engine)
    ]

    events = list(Registry(store / "job").history.newest_first())[::-1]
    expected = [*(("promoted", result.version) for result in results), ("expired", results[0].version)]
    assert [(event.action, event.version) for event in events] == expected
    assert checks.pointer_of(store) == results[-1].version
    assert checks.model_tables(results[-1]) == checks.model_tables(train(tmp_path, "curve", data, **JOB))
    assert adapter.failed > 300 and (store / "job/_work").children() == []

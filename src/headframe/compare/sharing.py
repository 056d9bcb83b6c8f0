"""Running several trials at once, so that one MapReduce job serves them all.

Each trial runs its phases unchanged, on a thread, with an engine that only queues its jobs. Once all are waiting,
the queued jobs go to the real engine as one. Starting a job costs Hadoop more than most of these jobs' work.
"""

import hashlib
import pkgutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import count
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from headframe.infra.codec import pack, unpack
from headframe.infra.location import Location
from headframe.infra.mapreduce import MAX_REDUCERS, ArrayJob, Engine, JobResult, Key, Pair
from headframe.schemas.errors import HeadframeError

Result = TypeVar("Result")

_PAIR, _SECONDS = range(2)
"""The kinds of key."""


class Member(NamedTuple):
    job: str
    """As `module:class`."""
    config: Any
    reducers: int


class Combined(ArrayJob[list[Member]]):
    """Several jobs as one. A key is a member's number, a kind, and the member's own key or its task's number."""

    @cached_property
    def members(self) -> list[ArrayJob[Any]]:
        instances = [pkgutil.resolve_name(member.job)([]) for member in self.config]
        for instance, member in zip(instances, self.config, strict=True):
            instance.config, instance.reducer_threads = member.config, self.reducer_threads
        return instances

    def mapper(self, _: None, task: tuple[int, int, Any]) -> Iterator[Pair]:
        (member, number, own), started = task, time.perf_counter()
        for key, value in self.members[member].mapper(None, own):
            # A map-only job promises its pairs in task order, so they keep their task's number.
            yield (
                ((member, _PAIR, key), value)
                if self.config[member].reducers
                else ((member, _PAIR, number), (key, value))
            )
        yield (member, _SECONDS, 0), time.perf_counter() - started

    def reducer(self, key: Key, values: Iterable[Any]) -> Iterator[Pair]:
        (member, kind, own), started = key, time.perf_counter()
        if kind == _SECONDS or not self.config[member].reducers:
            yield from ((key, value) for value in values)
            return
        self.members[member].reducer_threads = self.reducer_threads
        yield from (((member, _PAIR, each), value) for each, value in self.members[member].reducer(own, values))
        yield (member, _SECONDS, 0), time.perf_counter() - started


class _Request(NamedTuple):
    member: Member
    tasks: list[Any]
    sender: "QueuingEngine"


class QueuingEngine:
    """One trial's engine."""

    replaying = False

    def __init__(self, name: str, number: int, requests: "SimpleQueue[_Request | None]") -> None:
        self.name, self.number, self._requests = name, number, requests
        self.replies = SimpleQueue[list[Pair] | Exception]()
        self.task_seconds = 0.0
        """What its jobs' tasks have taken, added up."""

    def run(
        self, job: type[ArrayJob[Any]], config: Any, tasks: Sequence[Any], scratch: Location, reducers: int
    ) -> JobResult:
        has_reducer = "reducer" in job([]).steps()[0].description()
        self._requests.put(
            _Request(Member(f"{job.__module__}:{job.__name__}", config, reducers * has_reducer), list(tasks), self)
        )
        if isinstance(reply := self.replies.get(), Exception):
            raise reply
        return JobResult(reply)

    def cancel(self) -> None:
        self.replies.put(HeadframeError("The comparison was cancelled."))


def run_together(works: Sequence[Callable[[QueuingEngine], Result]], engine: Engine, scratch: Location) -> list[Result]:
    requests, folders = SimpleQueue[_Request | None](), (scratch / str(number) for number in count())
    engines = [QueuingEngine(engine.name, number, requests) for number in range(len(works))]
    with ThreadPoolExecutor(len(works)) as pool:
        try:
            futures = [pool.submit(work, own) for work, own in zip(works, engines, strict=True)]
            for future in futures:
                future.add_done_callback(lambda _: requests.put(None))
            # Each trial that is running sends one thing a round: a job, or None as it ends.
            running = len(works)
            while waiting := [request for _ in range(running) if (request := requests.get())]:
                running = len(waiting)
                _serve(_equal_jobs(waiting), engine, folders)
        finally:
            for own in engines:
                own.cancel()
    return [future.result() for future in futures]


def _equal_jobs(requests: list[_Request]) -> list[list[_Request]]:
    """Trials that differ only in a later phase ask for the very same job."""
    groups = defaultdict(list)
    for request in sorted(requests, key=lambda request: request.sender.number):
        groups[hashlib.sha256(pack([request.member, request.tasks])).digest()].append(request)
    return list(groups.values())


def _serve(groups: list[list[_Request]], engine: Engine, folders: Iterator[Location]) -> None:
    members, folder = [first.member for first, *_ in groups], next(folders)
    tasks = [(member, *task) for member, (first, *_) in enumerate(groups) for task in enumerate(first.tasks)]
    try:
        pairs = engine.run(
            Combined, members, tasks, folder, min(sum(each.reducers for each in members), MAX_REDUCERS)
        ).pairs
    except Exception as error:
        # Only running them apart shows whose failure it is.
        for group in groups if len(groups) > 1 else ():
            _serve([group], engine, folders)
        for request in groups[0] if len(groups) == 1 else ():
            request.sender.replies.put(error)
        return
    found = defaultdict(list)
    for (member, kind, key), value in pairs:
        found[member, kind].append((key, value))
    for member, group in enumerate(groups):
        own = found[member, _PAIR]
        if not members[member].reducers:
            own = [pair for _, pair in sorted(own, key=lambda pair: pair[0])]
        # A phase may change what it is given, so each further trial gets a copy.
        for request, reply in zip(
            group, [own, *(unpack(pack(own), folder.connection) for _ in group[1:])], strict=True
        ):
            request.sender.task_seconds += sum(seconds for _, seconds in found[member, _SECONDS])
            request.sender.replies.put(reply)

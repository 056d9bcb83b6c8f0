"""Runs jobs on this machine's cores."""

import logging
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from threadpoolctl import threadpool_limits

from headframe.infra.codec import pack, unpack
from headframe.infra.location import Location
from headframe.infra.mapreduce import ArrayJob, Config, JobResult, Key, Pair
from headframe.infra.progress import Progress
from headframe.schemas.errors import HeadframeError

log = logging.getLogger(__name__)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _size(packed: list[Pair]) -> int:
    return sum(len(value) for _, value in packed)


class LocalEngine:
    """A thread per core: tasks spend their time in Arrow and in kernels, which both release the GIL.

    Values go through the codec as they do on Hadoop, so a job that works here works there.
    """

    name = "local"

    def __init__(self, workers: int | None = None) -> None:
        self._workers = workers or cores()
        self._cancelled = threading.Event()

    def run(
        self,
        job: type[ArrayJob[Config]],
        config: Config,
        tasks: Sequence[Any],
        scratch: Location,
        reducers: int,
    ) -> JobResult:
        instance = job(args=[])
        instance.config = unpack(pack(config))
        # One BLAS thread a task: more would fight the other tasks, and change the order of sums.
        with threadpool_limits(1):
            packed = self._each(f"{job.__name__} map", lambda task: instance.mapper(None, unpack(pack(task))), tasks)
            shuffled = 0
            if reducers and "reducer" in instance.steps()[0].description():
                shuffled = _size(packed)
                groups: dict[Key, list[bytes]] = defaultdict(list)
                for key, value in packed:
                    groups[key].append(value)
                instance.reducer_threads = max(self._workers // max(len(groups), 1), 1)
                packed = self._each(
                    f"{job.__name__} reduce",
                    lambda key: instance.reducer(key, map(unpack, groups[key])),
                    list(groups),
                )
        return JobResult([(key, unpack(value)) for key, value in packed], shuffled, _size(packed))

    def cancel(self) -> None:
        self._cancelled.set()

    def _each(self, title: str, work: Callable[[Any], Iterable[Pair]], tasks: Sequence[Any]) -> list[Pair]:
        progress = Progress(log, title, len(tasks))

        def run_task(task: Any) -> list[Pair]:
            if self._cancelled.is_set():
                raise HeadframeError("The run was cancelled.")
            pairs = [(unpack(pack(key)), pack(value)) for key, value in work(task)]
            progress.advance()
            return pairs

        with ThreadPoolExecutor(self._workers) as pool:
            return [pair for pairs in pool.map(run_task, tasks) for pair in pairs]

"""Runs jobs on this machine's cores."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any

from headframe.infra.codec import pack, unpack
from headframe.infra.location import Location
from headframe.infra.mapreduce import ArrayJob, Config, JobResult, Key, Pair
from headframe.infra.threads import cores, one_blas_thread, parallel_map
from headframe.schemas.errors import HeadframeError

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 3


class LocalEngine:
    """A thread per core: tasks spend their time in Arrow and in kernels, which both release the GIL.

    Values go through the codec as they do on Hadoop, so a job that works here works there.
    """

    name = "local"
    replaying = False

    def __init__(self) -> None:
        self._workers = cores()
        self._cancelled = False

    def run(
        self, job: type[ArrayJob[Config]], config: Config, tasks: Sequence[Any], scratch: Location, reducers: int
    ) -> JobResult:
        def restored(pairs: Iterable[Pair]) -> Iterable[Pair]:
            return ((key, unpack(value, scratch.connection)) for key, value in pairs)

        instance = job([] if reducers else ["--map-only"])
        instance.config = unpack(pack(config), scratch.connection)
        packed = self._each(
            f"{job.__name__} map", lambda task: instance.map_pairs(restored([(None, pack(task))])), tasks
        )
        shuffled = 0
        if "reducer" in instance.steps()[0].description():
            shuffled = _size(packed)
            groups: dict[Key, list[Pair]] = defaultdict(list)
            for key, value in packed:
                groups[key].append((key, value))
            instance.reducer_threads = max(self._workers // max(len(groups), 1), 1)
            packed = self._each(f"{job.__name__} reduce", instance.reduce_pairs, list(map(restored, groups.values())))
        return JobResult(list(restored(packed)), shuffled, _size(packed))

    def cancel(self) -> None:
        self._cancelled = True

    def _each(self, title: str, work: Callable[[Any], Iterable[Pair]], tasks: Sequence[Any]) -> list[Pair]:
        finished, reported = count(1), time.monotonic()

        def run_task(task: Any) -> list[Pair]:
            nonlocal reported
            if self._cancelled:
                raise HeadframeError("The run was cancelled.")
            pairs = [(unpack(pack(key)), pack(value)) for key, value in work(task)]
            share = next(finished) / len(tasks)
            if time.monotonic() - reported >= PROGRESS_SECONDS:
                reported = time.monotonic()
                log.info("  %s: %d%%", title, 100 * share)
            return pairs

        with one_blas_thread():
            return [pair for pairs in parallel_map(run_task, tasks, self._workers) for pair in pairs]


def _size(packed: list[Pair]) -> int:
    return sum(len(value) for _, value in packed)

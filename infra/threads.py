"""Using several cores in a process that may be someone else's."""

import math
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


def cores() -> int:
    """How many cores this process may use. A container sees all of its host's, whatever its limit."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([visible, *cpu_limits()])


@cache
def cpu_limits(root: Path = Path("/")) -> list[int]:
    """In cores, rounded up, the quota of this process's control group and of each group above it."""
    limits, groups = [], root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, group = line.split(":", 2)
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        for folder in [Path(group), *Path(group).parents]:
            # A group without a limit has no such file, or says "max" or -1.
            with suppress(OSError, ValueError):
                found = root / "sys/fs/cgroup" / controllers / folder.relative_to("/")
                quota, period = map(int, " ".join((found / file).read_text() for file in files).split())
                limits += [math.ceil(quota / period)] if quota > 0 else []
    return limits


def parallel_map(function: Callable[[Any], Result], items: Iterable[Any], workers: int | None = None) -> list[Result]:
    """`map` on threads: by default, one per core."""
    with ThreadPoolExecutor(workers or cores()) as pool:
        return list(pool.map(function, items))


def process_wide(change: Callable[[], Iterator[None]]) -> Callable[[], AbstractContextManager[None]]:
    """`contextmanager` for state that threads share: the first to enter changes it, and the last to leave restores it.

    If each thread saved and restored it, one that entered second would restore the first one's change.
    """
    lock, undo, users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def shared() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                undo.enter_context(contextmanager(change)())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    undo.close()

    return shared


@process_wide
def one_blas_thread() -> Iterator[None]:
    """For tasks that run side by side: more BLAS threads would compete with them, and change the order of sums."""
    blas = ThreadpoolController().select(user_api="blas")
    limit = blas.limit(limits=1)
    # threadpoolctl reserves the setting for this thread until a block ends, but another thread may have to restore it.
    with blas.limit():
        pass
    try:
        # pandas filters warnings in a way that is not thread-safe, so the filters are restored as well.
        with warnings.catch_warnings():
            yield
    finally:
        with limit:
            pass

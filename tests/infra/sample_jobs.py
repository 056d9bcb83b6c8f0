"""Small jobs for testing engines. The Hadoop engine ships this file to its tasks."""

import os
import time

import numpy as np

from headframe.infra.mapreduce import ArrayJob
from headframe.schemas.errors import HeadframeError


class Echo(ArrayJob):
    def mapper(self, _, task):
        print("stray output\tthat is no result")
        yield self.config, task


class Gather(ArrayJob):
    """A task is a list of pairs. Each key ends with the list of its values."""

    def mapper(self, _, task):
        yield from task

    def reducer(self, key, values):
        yield key, list(values)


class Refuse(ArrayJob):
    def mapper(self, _, task):
        (self.config / os.environ["mapreduce_task_attempt_id"]).write_bytes(b"")  # noqa: SIM112
        raise HeadframeError(f"Column {task!r} is empty. Drop it.")


class Divide(ArrayJob):
    def mapper(self, _, task):
        yield task, 1 / task


class Hoard(ArrayJob):
    def mapper(self, _, megabytes):
        hoard = np.ones(megabytes << 20, np.uint8)
        time.sleep(120)
        yield 0, len(hoard)


class Held(ArrayJob):
    """Sums its tasks. Each emits, leaves its process id in `started/`, and waits for the file `go`."""

    def mapper(self, _, task):
        yield "sum", task
        (self.config / "started" / f"{task}-{os.getpid()}").write_bytes(b"")
        while not (self.config / "go").exists():
            time.sleep(0.2)

    def reducer(self, key, values):
        yield key, sum(values)


class Sleep(ArrayJob):
    def mapper(self, _, seconds):
        time.sleep(seconds)
        yield "slept", seconds


class Host(ArrayJob):
    def mapper(self, _, task):
        yield task.index, os.environ["NM_HOST"]


class Variable(ArrayJob):
    def mapper(self, _, name):
        yield name, os.environ.get(name)


class Whereabouts(ArrayJob):
    """Where a task's libraries and code come from, and whether it had to compile a kernel."""

    def mapper(self, _, task):
        import headframe
        from headframe.infra.kernel import kernel

        double = kernel()(_double)
        assert double(2) == 4
        yield "files", [os.path.realpath(module.__file__) for module in (np, headframe)]
        yield "compiled", sum(double.stats.cache_misses.values())


def _double(number):
    return 2 * number


class LateRead(ArrayJob):
    """Reads a file after a wait, and tells the token that it used."""

    def mapper(self, _, seconds):
        from headframe.infra.hadoop.credentials import task_secrets

        time.sleep(seconds)
        yield "content", self.config.read_bytes()
        yield "token", task_secrets().tokens[self.config.root]

"""Asking Great Expectations which figures break their bounds, in this process or in a second one.

Importing it holds the GIL for seconds, so only another process can do that while the source is staged.
"""

import gc
import importlib
import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from headframe.infra.imports import own_process
from headframe.schemas.errors import TransientError
from headframe.schemas.expectations import Expectation

_aside = ContextVar["subprocess.Popen[str] | None"]("aside", default=None)


def offenders(figures: dict[str, list[float]], expectations: list[Expectation]) -> list[list[int]]:
    """For each expectation, the positions of the figures that break it."""
    question = figures, [expectation.model_dump() for expectation in expectations]
    if not (process := _aside.get()):
        return _judge(*question)
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError):
        print(json.dumps(question), file=process.stdin, flush=True)
    if not (answer := process.stdout.readline()):
        raise TransientError(f"The process that runs Great Expectations ended with status {process.wait()}.")
    return json.loads(answer)


@contextmanager
def judged_aside() -> Iterator[None]:
    """Within the block, `offenders` asks a second process. It ends with the block, or once this process has gone."""
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    # -P, so that no file in the user's folder is imported in place of a library.
    command = [sys.executable, "-P", "-m", __name__]
    # In a session of its own, so that Ctrl-C does not make it print a traceback.
    process = subprocess.Popen(command, start_new_session=True, **pipes)
    token = _aside.set(process)
    try:
        yield
    finally:
        _aside.reset(token)
        process.kill()
        process.communicate()


def _judge(figures: dict[str, list[float]], expectations: list[dict[str, Any]]) -> list[list[int]]:
    import pandas as pd

    from headframe.steps.validate import gx

    frame = pd.DataFrame(figures, dtype=float)
    outcomes = gx.judge(frame, [Expectation(**each) for each in expectations], samples=len(frame))
    return [[*map(int, outcome.result["partial_unexpected_index_list"])] for outcome in outcomes]


def _serve() -> None:
    """The second process: a line of JSON in, a line of JSON out."""
    from headframe.steps.validate import gx

    own_process.set()
    gc.disable()
    answers, sys.stdout = sys.stdout, sys.stderr
    gx.load()
    # GX's progress bars would make a semaphore, and Python warns of a leak when a process that holds one is killed.
    importlib.import_module("tqdm").tqdm.set_lock(threading.RLock())
    for line in sys.stdin:
        print(json.dumps(_judge(*json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    _serve()

"""What runs in a YARN container: `python -m headframe.infra.hadoop.task --mapper`, or `--reducer`.

The driver leaves the job's config and tasks in one file on HDFS. An input line gives a task's number and bytes.
"""

import gc
import json
import os
import pkgutil
import sys
import threading
import time
import traceback
import uuid
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

from headframe.infra.codec import unpack
from headframe.infra.hadoop import lines
from headframe.infra.hadoop.credentials import Secrets, task_secrets
from headframe.infra.hadoop.settings import Endpoint
from headframe.infra.hadoop.web import ClusterError
from headframe.infra.hadoop.webhdfs import WebHdfs
from headframe.infra.imports import own_process, spare_pandas
from headframe.infra.location import Connection, Location
from headframe.infra.mapreduce import ArrayJob
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError

SPEC_VARIABLE = "HEADFRAME_TASK"
HEARTBEAT_SECONDS = 5


class TaskSpec(NamedTuple):
    """What a task needs to find its work. It is part of the job's configuration, so it holds no secret."""

    job: str
    """As `module:class`."""
    folder: str
    config_bytes: int
    threads: int
    endpoints: dict[str, Any]
    has_secrets: bool

    def encode(self) -> str:
        return urlsafe_b64encode(json.dumps(self).encode()).decode()


class Fault(NamedTuple):
    """Why an attempt failed, left in the job's `faults/` for the driver."""

    final: bool
    """Whether another attempt would fail in the same way."""
    expected: bool
    """Whether `text` is a message for the user, rather than a traceback."""
    text: str


def main() -> int:
    own_process.set()
    gc.set_threshold(200_000, 20, 100)  # Imports make many lasting objects, which each collection would walk.
    spare_pandas()
    spec = TaskSpec(*json.loads(urlsafe_b64decode(os.environ[SPEC_VARIABLE])))
    # Whatever a library prints must not be taken for a result.
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    threading.Thread(target=_heartbeat, daemon=True).start()

    folder = locate(spec.folder, _connect(spec))
    try:
        work = folder / "work"
        job = pkgutil.resolve_name(spec.job)(args=[])
        job.config = unpack(work.read_bytes(0, spec.config_bytes), work.connection)
        job.reducer_threads = spec.threads
        if "--mapper" in sys.argv:
            output.writelines(_map(job, work, sys.stdin.buffer, spec.threads))
        else:
            pairs = ((record.key, record.value) for record in lines.decode(sys.stdin.buffer, work.connection))
            output.writelines(lines.encode(job.reduce_pairs(pairs), 0))
        output.close()
    except Exception as error:
        traceback.print_exc()
        (folder / "faults" / uuid.uuid4().hex).write_bytes(json.dumps(_fault(error)).encode())
        return 1
    return 0


def _connect(spec: TaskSpec) -> Connection:
    tokens, buckets = task_secrets() if spec.has_secrets else Secrets({}, {})
    connection = Connection()
    for root, fields in spec.endpoints.items():
        connection.clients[root] = WebHdfs(Endpoint(*fields), tokens.get(root), known_good=True)
    if buckets:
        # Imported here, since loading the providers' libraries takes time.
        from headframe.infra.object_storage import Bucket

        connection.buckets.update({root: Bucket(root, options) for root, options in buckets.items()})
    return connection


def _map(job: ArrayJob[Any], work: Location, given: Iterable[bytes], threads: int) -> Iterator[bytes]:
    def run(line: bytes) -> Iterator[bytes]:
        number, offset, length = map(int, line.split()[-3:])
        task = unpack(work.read_bytes(offset, length), work.connection)
        yield from lines.encode(job.map_pairs([(None, task)]), number)

    if threads == 1:
        yield from chain.from_iterable(map(run, given))
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from chain.from_iterable(pool.map(list, map(run, given)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _fault(error: Exception) -> Fault:
    if isinstance(error, HeadframeError) or (isinstance(error, PermissionError) and not error.errno):
        return Fault(final=not isinstance(error, ClusterError), expected=True, text=str(error))
    return Fault(final=False, expected=False, text=traceback.format_exc())


def _heartbeat() -> None:
    """Hadoop kills a task that is silent for long. Kernels release the GIL, so this runs beside them."""
    started = time.monotonic()
    while True:
        time.sleep(HEARTBEAT_SECONDS)
        try:
            os.write(2, b"reporter:status:working for %d s\n" % (time.monotonic() - started))
        except BrokenPipeError:
            os._exit(1)  # The container's JVM is gone, and nobody will read the result.


if __name__ == "__main__":
    # Not sys.exit, which would wait for other threads' tasks after one has failed.
    os._exit(main())

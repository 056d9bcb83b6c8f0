"""Runs jobs on YARN, through Hadoop Streaming."""

import hashlib
import io
import json
import logging
import re
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from typing import Any
from urllib.parse import quote

from headframe.infra.codec import pack
from headframe.infra.hadoop import environment, lines, task, webhdfs
from headframe.infra.hadoop.failure import explain, read_faults
from headframe.infra.hadoop.plan import Plan, default_properties, job_properties, plan_job
from headframe.infra.hadoop.runner import StreamingRunner
from headframe.infra.hadoop.settings import settings_for
from headframe.infra.hadoop.site import as_text
from headframe.infra.hadoop.web import ClusterError
from headframe.infra.hadoop.yarn import Yarn
from headframe.infra.hdfs_storage import HdfsLocation
from headframe.infra.location import Location
from headframe.infra.mapreduce import ArrayJob, Config, JobResult, Pair
from headframe.schemas.errors import HeadframeError
from headframe.schemas.resources import Resources

log = logging.getLogger(__name__)

REPORT_SECONDS = 10
# One thread a task, as on the local engine: more would change the order of sums.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class HadoopEngine:
    name = "hadoop"

    def __init__(self, store: Location, resources: Resources) -> None:
        self._store = _on_hdfs(store)
        self._resources = resources
        self._settings = settings_for(store.uri)
        self._yarn = Yarn(self._settings.resource_managers())
        self._cancelled = False
        self._running: tuple[StreamingRunner, str] | None = None
        self.on_submit: Callable[[str, str], None] = lambda job_id, url: None
        """Called with each application's id and page, as soon as YARN has it."""

    def run(
        self,
        job: type[ArrayJob[Config]],
        config: Config,
        tasks: Sequence[Any],
        scratch: Location,
        reducers: int,
    ) -> JobResult:
        if not tasks:
            return JobResult([])
        self._check_cancelled()
        # An earlier try's driver may have died with its application still running.
        tag = job_tag(scratch)
        self._yarn.kill(tag)
        scratch.delete()
        # Its stragglers may still write for a moment, so each try has a folder of its own.
        folder = _on_hdfs(scratch) / uuid.uuid4().hex[:12]

        step = job(args=[]).steps()[0].description()
        plan = plan_job(len(tasks), reducers if "reducer" in step else 0, self._yarn.capacity(), self._resources)
        config_bytes = _write_work(folder, config, tasks)
        brief = task.Brief(
            f"{job.__module__}:{job.__name__}", folder.root, folder.path, config_bytes, plan.threads, webhdfs.endpoints
        )
        with _tokens(folder) as files:
            runner = StreamingRunner(
                self._settings,
                self._watcher(job.__name__, folder),
                steps=[step],
                # Streaming takes its input as a list of globs, where `?` is the one safe spelling of an odd character.
                input_paths=[folder.root + re.sub(r"[^\w/.-]", "?", f"{folder.path}/input", flags=re.ASCII)],
                output_dir=(folder / "output").uri,
                hadoop_input_format="org.apache.hadoop.mapred.lib.NLineInputFormat",
                partitioner=lines.PARTITIONER,
                cmdenv={task.BRIEF_VARIABLE: brief.encode(), **_ONE_THREAD, "PYTHONPATH": "code:libraries"},
                jobconf=self._properties(job, plan, tag, files),
            )
            self._running = runner, tag
            try:
                runner.run()
                if not runner.succeeded:
                    raise self._failure(job.__name__, runner, folder)
            except BaseException:
                self._kill()
                raise
            finally:
                self._running = None
        pairs = _read_output(folder / "output")
        scratch.delete()
        return JobResult(pairs, runner.application, runner.application and self._yarn.page(runner.application))

    def cancel(self) -> None:
        self._cancelled = True
        self._kill()

    def _kill(self) -> None:
        if running := self._running:
            runner, tag = running
            runner.stop()
            try:
                self._yarn.kill(tag)
            except HeadframeError as error:
                log.warning("%s may still be running: %s", runner.application or "The job", error)

    def _check_cancelled(self) -> None:
        if self._cancelled:
            raise HeadframeError("The run was cancelled.")

    def _watcher(self, name: str, folder: Location) -> Callable[[StreamingRunner], None]:
        reported: float | None = None

        def watch(runner: StreamingRunner) -> None:
            nonlocal reported
            self._check_cancelled()
            if not (application := runner.application):
                return
            if reported is None:
                reported = time.monotonic()
                log.info("  %s: %s", name, self._yarn.page(application))
                self.on_submit(application, self._yarn.page(application))
            elif time.monotonic() - reported > REPORT_SECONDS:
                reported = time.monotonic()
                log.info("  %s: %s", name, runner.progress or "waiting for YARN to start it")
            with suppress(ClusterError):
                if final := next((fault for fault in read_faults(folder / "faults") if fault.final), None):
                    raise HeadframeError(final.text)

        return watch

    def _failure(self, name: str, runner: StreamingRunner, folder: Location) -> HeadframeError:
        faults, output, page = read_faults(folder / "faults"), runner.log, None
        if runner.application:
            output += self._yarn.master_stderr(runner.application)
            page = self._yarn.page(runner.application)
        return explain(name, faults, output, page)

    def _properties(self, job: type, plan: Plan, tag: str, files: list[str]) -> dict[str, str]:
        properties = {
            "mapreduce.job.name": f"headframe {job.__name__}",
            **default_properties(plan, self._resources, self._settings.timeout),
            **self._settings.properties,
            **self._resources.properties,
            **job_properties(plan, self._resources),
        }
        lists = {"job.tags": [tag], "job.cache.archives": self._archives(job), "job.cache.files": files}
        for name, items in lists.items():
            if items:
                properties[f"mapreduce.{name}"] = ",".join(
                    filter(None, [str(properties.get(f"mapreduce.{name}", "")), *items])
                )
        return {name: as_text(value) for name, value in properties.items()}

    def _archives(self, job: type) -> list[str]:
        folder, code, archives = self._store / "_environments", environment.module_files(job.__module__), []
        if not self._settings.preinstalled:
            code |= environment.headframe_files()
            archives.append(_link(environment.ship_libraries(folder), "libraries"))
        if code:
            archives.append(_link(environment.ship_code(folder, code), "code"))
        return archives


def job_tag(scratch: Location) -> str:
    """The YARN tag of every try at one job."""
    return f"headframe-{hashlib.sha256(scratch.uri.encode()).hexdigest()[:24]}"


def _on_hdfs(location: Location) -> HdfsLocation:
    if not isinstance(location, HdfsLocation):
        raise HeadframeError(
            f"The hadoop engine needs a store on HDFS, and {location} is a local folder. "
            "Pass --store hdfs://..., such as the one that `headframe cluster start` prints."
        )
    if "${" in location.uri:
        raise HeadframeError(f"Hadoop would take the '${{' in {location} for a variable. Choose another folder.")
    return location


def _write_work(folder: Location, config: Any, tasks: Sequence[Any]) -> int:
    """Write the config and the tasks as one file, and an input line for each task. Return the config's size."""
    with (folder / "work").create() as file:
        sizes = [file.write(pack(value)) for value in (config, *tasks)]
    places = enumerate(zip(accumulate(sizes), sizes[1:], strict=False))
    (folder / "input").write_bytes(b"".join(b"%d %d %d\n" % (number, *place) for number, place in places))
    return sizes[0]


def _read_output(folder: Location) -> list[Pair]:
    entries = {entry.location.name: entry for entry in folder.children()}
    if "_SUCCESS" not in entries:
        raise HeadframeError(f"Hadoop reported success, but {folder} is incomplete. Run again.")
    records: list[lines.Record] = []
    for name, entry in entries.items():
        if name.startswith("part-") and entry.size:
            records += lines.decode(io.BytesIO(entry.location.read_bytes()))
    return [(record.key, record.value) for record in sorted(records, key=lambda record: record.place)]


def _link(file: HdfsLocation, name: str) -> str:
    """An entry of YARN's distributed cache, which appears under `name` in each task's folder."""
    return f"{file.root}{quote(file.path)}#{name}"


@contextmanager
def _tokens(folder: HdfsLocation) -> Iterator[list[str]]:
    """Tasks have no Kerberos ticket, so they are lent delegation tokens, in a file that only the user can read."""
    clients = {root: webhdfs.connect(root) for root, endpoint in webhdfs.endpoints.items() if endpoint.kerberos}
    tokens = {root: client.borrow_token() for root, client in clients.items()}
    try:
        if tokens:
            with (folder / task.TOKENS_FILE).create(mode="600") as file:
                file.write(json.dumps(tokens).encode())
        yield [_link(folder / task.TOKENS_FILE, task.TOKENS_FILE)] if tokens else []
    finally:
        for root, token in tokens.items():
            with suppress(HeadframeError, OSError):
                clients[root].return_token(token)

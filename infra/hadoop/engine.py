"""Runs jobs on YARN, through Hadoop Streaming."""

import hashlib
import logging
import os
from collections.abc import Callable, Sequence
from typing import Any

from headframe.infra.hadoop import environment, lines, placement, task
from headframe.infra.hadoop.failure import explain
from headframe.infra.hadoop.job_folder import InputLost, JobFolder, cache_entry
from headframe.infra.hadoop.monitor import Monitor
from headframe.infra.hadoop.plan import Plan, default_properties, job_properties, plan_job
from headframe.infra.hadoop.runner import StreamingRunner
from headframe.infra.hadoop.settings import settings_for
from headframe.infra.hadoop.site import as_text
from headframe.infra.hadoop.yarn import Yarn
from headframe.infra.hdfs_storage import HdfsLocation
from headframe.infra.location import Location
from headframe.infra.mapreduce import ArrayJob, Config, JobResult, JobSubmitted
from headframe.schemas.errors import HeadframeError
from headframe.schemas.resources import Resources

log = logging.getLogger(__name__)

# One thread a task, as on the local engine: more would change the order of sums.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# These override OpenBLAS's choice of kernels, and other kernels round differently.
_INHERITED = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class HadoopEngine:
    name = "hadoop"

    def __init__(self, store: Location, resources: Resources) -> None:
        self._store = on_hdfs(store)
        self._resources = resources
        self._settings = settings_for(store.uri, store.connection.settings)
        self._yarn = Yarn(self._settings.resource_managers())
        self._cancelled = False
        self._running: StreamingRunner | None = None
        self.on_submit: Callable[[str, str], None] = lambda job_id, url: None
        """Called with each application's id and page, as soon as YARN has it."""

    @property
    def replaying(self) -> bool:
        return False

    def run(
        self, job: type[ArrayJob[Config]], config: Config, tasks: Sequence[Any], scratch: Location, reducers: int
    ) -> JobResult:
        if not tasks:
            return JobResult([])
        try:
            return self._try(job, config, tasks, scratch, reducers, near_data=True)
        except InputLost:
            log.warning("  %s: a DataNode failed as the job began, so it starts again", job.__name__)
            return self._try(job, config, tasks, scratch, reducers, near_data=False)

    def _try(
        self, job: type, config: Any, tasks: Sequence[Any], scratch: Location, reducers: int, near_data: bool
    ) -> JobResult:
        self._check_cancelled()
        # An earlier try's machine may have died with its application still running.
        self._yarn.kill(job_tag(scratch))
        scratch.delete()
        folder = JobFolder(on_hdfs(scratch))
        tags = [job_tag(scratch), job_tag(folder.location)]

        step, capacity = job([] if reducers else ["--map-only"]).steps()[0].description(), self._yarn.capacity()
        plan = plan_job(len(tasks), reducers if "reducer" in step else 0, capacity, self._resources)
        config_bytes, task_lines = folder.write_work(config, tasks)
        groups = self._groups(tasks, plan) if near_data and capacity.nodes > 1 else []
        input_format = folder.write_input(task_lines, groups)
        endpoints = {root: client.endpoint for root, client in folder.clients.items()}
        spec = task.TaskSpec(
            f"{job.__module__}:{job.__name__}", folder.location.uri, config_bytes, plan.threads, endpoints
        )
        monitor = Monitor(job.__name__, folder, self._yarn, self.on_submit)

        def watch(runner: StreamingRunner) -> None:
            self._check_cancelled()
            folder.check_input(runner.log)
            if runner.application:
                monitor.poll(runner.application, runner.progress)
                self._submitted(runner.application, folder)

        with folder.delegation_tokens() as files:
            runner = StreamingRunner(
                self._settings,
                tags[-1],
                watch,
                steps=[step],
                input_paths=[folder.input_glob],
                output_dir=folder.output.uri,
                hadoop_input_format=input_format,
                partitioner=lines.PARTITIONER,
                cmdenv=_task_variables(spec),
                jobconf=self._properties(job, plan, tags, files),
            )
            self._launch(job.__name__, runner, folder)
        pairs, size = folder.read_output()
        scratch.delete()
        page = runner.application and self._yarn.page(runner.application)
        return JobResult(pairs, runner.shuffle_bytes, size, runner.application, page)

    def cancel(self) -> None:
        self._cancelled = True
        self._kill()

    def _submitted(self, application: str, folder: JobFolder) -> None:
        """Called while YARN has the job. An engine that does not wait raises `JobSubmitted`."""

    def _groups(self, tasks: Sequence[Any], plan: Plan) -> list[placement.Group]:
        """Empty if no task has a node to be near."""
        if plan.uber:
            return []
        datanodes = placement.find_datanodes(list(map(placement.place_of, tasks)), self._store.root)
        return placement.group_tasks(datanodes, plan.tasks_per_map) if any(datanodes) else []

    def _launch(self, name: str, runner: StreamingRunner, folder: JobFolder) -> None:
        self._running = runner
        try:
            runner.run()
            if runner.succeeded:
                return
            if not (application := runner.application):
                raise explain(name, [], runner.log)
            logs = self._yarn.master_logs(application)
            raise explain(name, folder.read_faults(), runner.log, logs, self._yarn.page(application))
        except JobSubmitted:
            raise
        except BaseException:
            self._kill()
            raise
        finally:
            self._running = None

    def _kill(self) -> None:
        if runner := self._running:
            runner.stop()
            try:
                self._yarn.kill(runner.tag)
            except HeadframeError as error:
                log.warning("%s may still be running: %s", runner.application or "The job", error)

    def _check_cancelled(self) -> None:
        if self._cancelled:
            raise HeadframeError("The run was cancelled.")

    def _properties(self, job: type, plan: Plan, tags: list[str], files: list[str]) -> dict[str, str]:
        properties = {
            "mapreduce.job.name": f"headframe {job.__name__}",
            **default_properties(plan, self._resources, self._settings.timeout),
            **self._settings.properties,
            **self._resources.properties,
            **job_properties(plan, self._resources),
        }
        lists = {
            "mapreduce.job.tags": tags,
            "mapreduce.job.cache.archives": self._archives(job),
            "mapreduce.job.cache.files": files,
        }
        for name, ours in lists.items():
            if items := [*ours, *filter(None, [properties.get(name)])]:
                properties[name] = ",".join(map(str, items))
        return {name: as_text(value) for name, value in properties.items()}

    def _archives(self, job: type) -> list[str]:
        folder, code, archives = self._store / "_environments", environment.module_files(job.__module__), []
        if not self._settings.preinstalled:
            code |= environment.headframe_files()
            archives.append(cache_entry(environment.ship_libraries(folder), "libraries"))
        if code:
            archives.append(cache_entry(environment.ship_code(folder, code), "code"))
        return archives


def job_tag(folder: Location) -> str:
    """The YARN tag of the applications that work in or below a folder."""
    return f"headframe-{hashlib.sha256(folder.uri.encode()).hexdigest()[:24]}"


def _task_variables(spec: task.TaskSpec) -> dict[str, str]:
    # Streaming splits its variables at spaces, and OpenBLAS takes only single words.
    inherited = {name: value for name in _INHERITED if (value := os.environ.get(name, "")).isalnum()}
    return {task.SPEC_VARIABLE: spec.encode(), "PYTHONPATH": "code:libraries", **_ONE_THREAD, **inherited}


def on_hdfs(location: Location) -> HdfsLocation:
    if not isinstance(location, HdfsLocation):
        raise HeadframeError(
            f"The hadoop engine needs a store on HDFS, and {location} is a local folder. "
            "Pass --store hdfs://..., such as the one that `headframe cluster start` prints."
        )
    if "${" in location.uri:
        raise HeadframeError(f"Hadoop would take the '${{' in {location} for a variable. Choose another folder.")
    return location

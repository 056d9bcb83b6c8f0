"""Runs jobs on YARN, through Hadoop Streaming."""

import hashlib
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from headframe.infra.hadoop import environment, lines, placement, task
from headframe.infra.hadoop.credentials import job_credentials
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

_CONTAINERS = ("yarn.app.mapreduce.am", "mapreduce.map", "mapreduce.reduce")
# One thread a task, as on the local engine: more would change the order of sums.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# YARN's default check counts address space, which Arrow's allocator would reserve a gigabyte at a time.
_LITTLE_ADDRESS_SPACE = {"MIMALLOC_ARENA_RESERVE": "128MiB"}
# These override OpenBLAS's choice of kernels, and other kernels round differently.
_BLAS_KERNELS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_INHERITED = (*_BLAS_KERNELS, "AWS_EC2_METADATA_DISABLED")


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
        plan = plan_job(
            len(tasks), reducers if "reducer" in step else 0, capacity, self._resources, self._settings.site
        )
        config_bytes, task_lines = folder.write_work(config, tasks)
        # An erasure-coded file is spread over several nodes, so no map can be put beside it.
        can_place = near_data and capacity.nodes > 1 and not folder.is_erasure_coded
        input_format = folder.write_input(task_lines, self._groups(tasks, plan) if can_place else [])
        endpoints, files = folder.share_access()
        properties = self._properties(job, plan, tags, files, folder.work_status["owner"])
        credentials = job_credentials(folder.clients, folder.buckets, self._settings)
        name = f"{job.__module__}:{job.__name__}"
        spec = task.TaskSpec(name, folder.location.uri, config_bytes, plan.threads, endpoints, bool(credentials))
        monitor = Monitor(job.__name__, folder, self._yarn, self.on_submit)

        def watch(runner: StreamingRunner) -> None:
            self._check_cancelled()
            folder.check_input(runner.log)
            if runner.application:
                monitor.poll(runner.application, runner.progress)
                self._submitted(runner.application, folder)

        runner = StreamingRunner(
            self._settings,
            tags[-1],
            watch,
            credentials,
            steps=[step],
            input_paths=[folder.input_glob],
            output_dir=folder.output.uri,
            hadoop_input_format=input_format,
            partitioner=lines.PARTITIONER,
            cmdenv=_task_variables(spec),
            jobconf=properties,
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
        """The tasks, grouped by the DataNode that holds their data. Empty if none can be placed."""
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
            # The client also fails if it misses the job's end, and then finds no history server.
            if self._has_succeeded(application):
                return
            logs = self._yarn.master_logs(application)
            raise explain(name, folder.read_faults(), runner.log, logs, self._yarn.page(application))
        except JobSubmitted:
            raise
        except BaseException:
            self._kill()
            raise
        finally:
            self._running = None

    def _has_succeeded(self, application: str) -> bool:
        with suppress(HeadframeError):
            return self._yarn.application(application)["finalStatus"] == "SUCCEEDED"
        return False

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

    def _properties(self, job: type, plan: Plan, tags: list[str], files: list[str], user: str) -> dict[str, str]:
        properties = {
            "mapreduce.job.name": f"headframe {job.__name__}",
            # On Java 25, some of a container's threads lose the job's user, and would act as the NodeManager's.
            **{f"{container}.env.HADOOP_USER_NAME": user for container in _CONTAINERS},
            **default_properties(plan, self._resources, self._settings.timeout, self._settings.site),
            **self._settings.properties,
            **self._resources.properties,
            **job_properties(plan, self._resources),
        }
        lists = {
            "mapreduce.job.tags": tags,
            "mapreduce.job.cache.archives": self._archives(job, user),
            "mapreduce.job.cache.files": files,
        }
        for name, ours in lists.items():
            if items := [*ours, *filter(None, [properties.get(name, self._settings.site.get(name))])]:
                properties[name] = ",".join(map(str, items))
        return {name: as_text(value) for name, value in properties.items()}

    def _archives(self, job: type, user: str) -> list[str]:
        shipped = environment.ship(self._store, user, job.__module__, self._settings)
        return [cache_entry(file, name) for name, file in shipped.items()]


def job_tag(folder: Location) -> str:
    """The YARN tag of the applications that work in or below a folder."""
    return f"headframe-{hashlib.sha256(folder.uri.encode()).hexdigest()[:24]}"


def _task_variables(spec: task.TaskSpec) -> dict[str, str]:
    # Streaming splits its variables at spaces, and OpenBLAS takes only single words.
    inherited = {name: value for name in _INHERITED if (value := os.environ.get(name, "")).isalnum()}
    return {
        task.SPEC_VARIABLE: spec.encode(),
        "PYTHONPATH": "code:libraries",
        **_ONE_THREAD,
        **_LITTLE_ADDRESS_SPACE,
        **inherited,
    }


def on_hdfs(location: Location) -> HdfsLocation:
    if not isinstance(location, HdfsLocation):
        raise HeadframeError(
            f"The hadoop engine needs a store on HDFS, and {location} is not on HDFS. "
            "Pass --store hdfs://..., such as the one that `headframe cluster start` prints."
        )
    if "${" in location.uri:
        raise HeadframeError(f"Hadoop would take the '${{' in {location} for a variable. Choose another folder.")
    return location

"""How a job's tasks are laid over containers, and the Hadoop properties that say so."""

import math
import re
from typing import NamedTuple

from headframe.infra.hadoop import lines
from headframe.infra.hadoop.site import Properties
from headframe.infra.hadoop.yarn import Capacity
from headframe.schemas.resources import Resources

MAX_TASKS_PER_MAP = 32
"""Tasks share a container to save starting a JVM and Python for each, but a retry repeats them all."""
MAX_UBER_CORES = 4
MASTER_MB = 1536
MAX_CONTAINER_MB = 8192
"""Hadoop's default for yarn.scheduler.maximum-allocation-mb."""
# YARN's default check counts address space, of which Java reserves a gigabyte for classes. No collector is named,
# since Java refuses to start if the site names another.
_SMALL_JVM = "-XX:CompressedClassSpaceSize=128m -XX:ParallelGCThreads=2 -XX:TieredStopAtLevel=1 -XX:-UsePerfData"
_HEAP_OPTION = re.compile(r"-Xm[snx]\S+|-XX:(Max)?NewSize=\S+")


class Plan(NamedTuple):
    tasks_per_map: int
    reducers: int
    threads: int
    uber: bool
    """Whether the whole job runs inside its application master."""


def plan_job(tasks: int, reducers: int, capacity: Capacity, resources: Resources, site: Properties) -> Plan:
    """A single task, or a few on a cluster of one small node, gains nothing from containers of its own."""
    is_small = capacity.nodes == 1 and capacity.cores <= MAX_UBER_CORES and tasks <= MAX_TASKS_PER_MAP
    largest = site.get("yarn.scheduler.maximum-allocation-mb", "")
    container_mb = min(capacity.memory_mb // capacity.nodes, int(largest) if largest.isdecimal() else MAX_CONTAINER_MB)
    room = (container_mb - MASTER_MB) // resources.memory_mb
    if resources.uber and room > 0 and (tasks == 1 or is_small):
        return Plan(tasks, min(reducers, 1), min(tasks, capacity.cores, room), uber=True)
    return Plan(min(math.ceil(tasks / capacity.cores), MAX_TASKS_PER_MAP), reducers, 1, uber=False)


def job_properties(plan: Plan, resources: Resources) -> dict[str, object]:
    """What the job's result depends on. Users' properties do not override these."""
    return {
        **lines.SORTING,
        "mapreduce.input.lineinputformat.linespermap": plan.tasks_per_map,
        # A file of lines is one map's, whole.
        "mapreduce.input.fileinputformat.split.minsize": 1 << 30,
        "mapreduce.job.reduces": plan.reducers,
        "mapreduce.job.ubertask.enable": plan.uber,
        "mapreduce.output.fileoutputformat.compress": False,
        "mapreduce.map.failures.maxpercent": 0,
        "mapreduce.reduce.failures.maxpercent": 0,
        "stream.non.zero.exit.is.failure": True,
        **({"mapreduce.job.queuename": resources.queue} if resources.queue else {}),
    }


def default_properties(plan: Plan, resources: Resources, timeout: float, site: Properties) -> dict[str, object]:
    timeout_ms, for_tasks = int(timeout * 1000), site.get("mapred.child.java.opts", "")
    return {
        # The JVMs only pass lines along, and leave most of the container to Python.
        "mapreduce.map.memory.mb": resources.memory_mb,
        "mapreduce.reduce.memory.mb": resources.memory_mb,
        "mapreduce.map.java.opts": _java_options(site.get("mapreduce.map.java.opts", for_tasks), 256),
        "mapreduce.reduce.java.opts": _java_options(site.get("mapreduce.reduce.java.opts", for_tasks), 256),
        "mapreduce.task.io.sort.mb": 32,
        "yarn.app.mapreduce.am.resource.mb": MASTER_MB + plan.uber * plan.threads * resources.memory_mb,
        "yarn.app.mapreduce.am.command-opts": _java_options(site.get("yarn.app.mapreduce.am.command-opts", ""), 768),
        "mapreduce.map.speculative": False,
        "mapreduce.reduce.speculative": False,
        "mapreduce.job.reduce.slowstart.completedmaps": 1,
        "mapreduce.fileoutputcommitter.algorithm.version": 1,
        # Hadoop polls once a second at each of these points, which is most of a short job.
        "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 100,
        "yarn.client.application-client-protocol.poll-interval-ms": 50,
        "mapreduce.client.progressmonitor.pollinterval": 100,
        # Left alone, the client waits a quarter of an hour for a server that is down, and for ever for a hung one.
        "yarn.resourcemanager.connect.max-wait.ms": timeout_ms,
        "yarn.resourcemanager.connect.retry-interval.ms": 10_000,
        "yarn.client.failover-sleep-base-ms": 1000,
        "yarn.client.failover-sleep-max-ms": 1000,
        "yarn.client.nodemanager-connect.max-wait-ms": timeout_ms,
        "ipc.client.rpc-timeout.ms": timeout_ms,
        "ipc.client.connect.max.retries.on.timeouts": 2,
    }


def _java_options(site_options: str, heap_mb: int) -> str:
    """The site's options may name its trust store or Kerberos configuration, so only the heap's size is replaced."""
    return f"{_HEAP_OPTION.sub('', site_options)} -Xmx{heap_mb}m {_SMALL_JVM}".strip()

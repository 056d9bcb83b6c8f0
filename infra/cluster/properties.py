"""The Hadoop settings of a small cluster, shared by `headframe cluster` and docker-compose.yml."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from headframe.infra.hadoop.site import write_site

SHARED = {
    "fs.permissions.umask-mode": "007",
    "dfs.namenode.safemode.extension": 0,
    # Give up on a dead DataNode or NodeManager in half a minute, not ten.
    "dfs.heartbeat.interval": "1s",
    "dfs.namenode.heartbeat.recheck-interval": 10_000,
    "yarn.nm.liveness-monitor.expiry-interval-ms": 30_000,
    "yarn.client.nodemanager-connect.max-wait-ms": 30_000,
    # With few DataNodes there is no spare to put in a broken pipeline.
    "dfs.client.block.write.replace-datanode-on-failure.policy": "NEVER",
    # Closing a file waits this long for the NameNode to hear of its last block: 400 ms by default.
    "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 10,
    "dfs.client.block.write.locateFollowingBlock.retries": 11,
    # A web page open in the user's browser must not be able to write files or start jobs.
    "dfs.webhdfs.rest-csrf.enabled": True,
    "yarn.resourcemanager.webapp.rest-csrf.enabled": True,
    "yarn.webapp.enable-rest-app-submissions": False,
    "mapreduce.framework.name": "yarn",
    "mapreduce.client.submit.file.replication": 2,
    "yarn.app.mapreduce.am.staging-dir": "/user",
    "yarn.nodemanager.aux-services": "mapreduce_shuffle",
    "yarn.nodemanager.aux-services.mapreduce_shuffle.class": "org.apache.hadoop.mapred.ShuffleHandler",
    # NumPy and Arrow reserve far more address space than they use.
    "yarn.nodemanager.vmem-check-enabled": False,
    # Left true, YARN trusts cgroups, which are not set up, to limit memory, and checks nothing itself.
    "yarn.nodemanager.resource.memory.enforced": False,
    "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 99.9,
    "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
    "yarn.resourcemanager.max-completed-applications": 200,
    "yarn.scheduler.minimum-allocation-mb": 256,
    "yarn.scheduler.capacity.root.queues": "default",
    "yarn.scheduler.capacity.root.default.capacity": 100,
    "yarn.scheduler.capacity.maximum-am-resource-percent": 0.6,
    "yarn.scheduler.capacity.node-locality-delay": -1,
}


def write_conf(folder: Path, own: Mapping[str, object]) -> None:
    """Write a HADOOP_CONF_DIR: the shared settings, and a deployment's own addresses and paths."""
    folder.mkdir(parents=True, exist_ok=True)
    write_site(folder, {**SHARED, **own})
    shutil.copyfile(Path(__file__).with_name("log4j.properties"), folder / "log4j.properties")

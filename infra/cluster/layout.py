"""The files that make a folder a Hadoop installation for one machine: `conf/` and `bin/hadoop`."""

import shlex
from pathlib import Path

import psutil

from headframe.infra.cluster.jvm import Jvm
from headframe.infra.cluster.properties import write_conf
from headframe.infra.processes import HOST
from headframe.infra.threads import cores

PORTS = {
    "namenode": "dfs.namenode.rpc-address",
    "webhdfs": "dfs.namenode.http-address",
    "resourcemanager": "yarn.resourcemanager.address",
    "yarn": "yarn.resourcemanager.webapp.address",
    "scheduler": "yarn.resourcemanager.scheduler.address",
    "tracker": "yarn.resourcemanager.resource-tracker.address",
    "admin": "yarn.resourcemanager.admin.address",
}
_ANY_PORT = (
    "dfs.datanode.address",
    "dfs.datanode.http.address",
    "dfs.datanode.ipc.address",
    "yarn.nodemanager.address",
    "yarn.nodemanager.localizer.address",
    "yarn.nodemanager.webapp.address",
)
_CONTAINER_OPTIONS = (
    "yarn.app.mapreduce.am.admin-command-opts",
    "mapreduce.admin.map.child.java.opts",
    "mapreduce.admin.reduce.child.java.opts",
)

_LAUNCHER = """\
#!/bin/sh
# Hadoop's launcher for this cluster: version, fs, dfsadmin, yarn, jar, or the name of a class.
case $1 in
  version) main=org.apache.hadoop.util.VersionInfo ;;
  fs) main=org.apache.hadoop.fs.FsShell ;;
  dfsadmin) main=org.apache.hadoop.hdfs.tools.DFSAdmin ;;
  yarn) main=org.apache.hadoop.yarn.client.cli.ApplicationCLI ;;
  jar) main=org.apache.hadoop.util.RunJar ;;
  *) main=$1 ;;
esac
shift
export JAVA_HOME={java_home} HADOOP_HOME={folder} HADOOP_CONF_DIR={folder}/conf
exec "$JAVA_HOME/bin/java" @{folder}/conf/java.args $HADOOP_OPTS $HADOOP_CLIENT_OPTS "$main" "$@"
"""


def install(folder: Path, jvm: Jvm, ports: dict[str, int], nodes: int) -> None:
    write_conf(folder / "conf", _properties(folder, ports, nodes))
    (folder / "conf" / "java.args").write_text(jvm.arguments(folder / "conf"))
    # HDFS will not start without folders for its web pages, which its jar lacks. WebHDFS needs no pages.
    for pages in ("hdfs", "datanode", "static"):
        (folder / "conf" / "webapps" / pages).mkdir(parents=True, exist_ok=True)

    streaming = folder / "hadoop-streaming.jar"
    streaming.unlink(missing_ok=True)
    streaming.symlink_to(next(jar for jar in jvm.jars if jar.name.startswith("hadoop-streaming")))

    launcher = folder / "bin" / "hadoop"
    launcher.parent.mkdir(exist_ok=True)
    launcher.write_text(_LAUNCHER.format(java_home=shlex.quote(str(jvm.java.parents[1])), folder=folder))
    launcher.chmod(0o700)


def _properties(folder: Path, ports: dict[str, int], nodes: int) -> dict[str, object]:
    memory_mb = max(int(psutil.virtual_memory().total * 0.75 / nodes) >> 20, 4096)
    return {
        **{name: f"{HOST}:{ports[service]}" for service, name in PORTS.items()},
        **dict.fromkeys(_ANY_PORT, f"{HOST}:0"),
        "fs.defaultFS": f"hdfs://{HOST}:{ports['namenode']}",
        "hadoop.tmp.dir": folder / "data",
        "dfs.replication": min(nodes, 2),
        "dfs.datanode.hostname": HOST,
        "yarn.resourcemanager.hostname": HOST,
        "yarn.nodemanager.hostname": HOST,
        "yarn.nodemanager.resource.memory-mb": memory_mb,
        "yarn.nodemanager.resource.cpu-vcores": max(cores() // nodes, 1),
        "yarn.scheduler.maximum-allocation-mb": memory_mb,
        "yarn.scheduler.include-port-in-node-name": True,
        "mapreduce.shuffle.port": 0,
        "mapreduce.jobhistory.address": "",
        **dict.fromkeys(_CONTAINER_OPTIONS, f"@{folder}/conf/java.args"),
        # Hadoop binds an application master to every interface, so its callers are limited instead.
        "hadoop.security.authorization": True,
        "security.service.authorization.default.hosts": "127.0.0.0/8",
    }

"""The files that make a folder a Hadoop installation for one machine: `conf/` and `bin/hadoop`."""

import os
import shlex
from pathlib import Path

import psutil

from headframe.infra.cluster.jars import find_jars, find_java
from headframe.infra.cluster.properties import write_conf
from headframe.infra.local_engine import cores

HOST = "127.0.0.1"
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
_OPENED = ("io", "lang", "lang.reflect", "math", "net", "text", "util", "util.concurrent", "util.zip")
JAVA_OPTIONS = (
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    *(f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in _OPENED),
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
export JAVA_HOME={java_home} HADOOP_HOME={folder} HADOOP_CONF_DIR={folder}/conf CLASSPATH={classpath}
exec "$JAVA_HOME/bin/java" {options} $HADOOP_OPTS "$main" "$@"
"""


def install(folder: Path, ports: dict[str, int], nodes: int) -> None:
    java, jars = find_java(), find_jars()
    classpath = [*map(str, jars), str(folder / "conf")]
    write_conf(folder / "conf", _properties(folder, ports, nodes, classpath))
    # HDFS will not start without folders for its web pages, which its jar lacks. WebHDFS needs no pages.
    for pages in ("hdfs", "datanode", "static"):
        (folder / "conf" / "webapps" / pages).mkdir(parents=True, exist_ok=True)

    streaming = folder / "hadoop-streaming.jar"
    streaming.unlink(missing_ok=True)
    streaming.symlink_to(next(jar for jar in jars if jar.name.startswith("hadoop-streaming")))

    launcher = folder / "bin" / "hadoop"
    launcher.parent.mkdir(exist_ok=True)
    launcher.write_text(
        _LAUNCHER.format(
            java_home=shlex.quote(str(java.parents[1])),
            folder=shlex.quote(str(folder)),
            classpath=shlex.quote(os.pathsep.join(classpath)),
            options=shlex.join(JAVA_OPTIONS),
        )
    )
    launcher.chmod(0o700)


def _properties(folder: Path, ports: dict[str, int], nodes: int, classpath: list[str]) -> dict[str, object]:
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
        "mapreduce.application.classpath": ",".join(classpath),
        # Hadoop binds an application master to every interface, so its callers are limited instead.
        "hadoop.security.authorization": True,
        "security.service.authorization.default.hosts": "127.0.0.0/8",
    }

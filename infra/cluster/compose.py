"""Writes the HADOOP_CONF_DIR of docker-compose.yml's images: `python -m headframe.infra.cluster.compose FOLDER`."""

import sys
from pathlib import Path

from headframe.infra.cluster.properties import write_conf

COMPOSE = {
    "fs.defaultFS": "hdfs://namenode:8020",
    "hadoop.tmp.dir": "/data",
    "dfs.replication": 1,
    "dfs.namenode.rpc-bind-host": "0.0.0.0",
    "dfs.datanode.hostname": "datanode",
    # A container's address changes when it is made again, and has no reverse name.
    "dfs.client.use.datanode.hostname": True,
    "dfs.namenode.datanode.registration.ip-hostname-check": False,
    "yarn.resourcemanager.hostname": "resourcemanager",
    "yarn.resourcemanager.bind-host": "0.0.0.0",
    "yarn.nodemanager.resource.memory-mb": 8192,
    "yarn.nodemanager.resource.cpu-vcores": 2,
    "yarn.nodemanager.log-dirs": "/data/logs",
    **dict.fromkeys(
        ("yarn.app.mapreduce.am.env", "mapreduce.map.env", "mapreduce.reduce.env"), "HADOOP_MAPRED_HOME=/opt/hadoop"
    ),
}

if __name__ == "__main__":
    write_conf(Path(sys.argv[1]), COMPOSE)

"""One of Hadoop's servers, as a process that outlives the command that started it."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from headframe.infra.processes import Process, spawn

_MAIN = {
    "namenode": "org.apache.hadoop.hdfs.server.namenode.NameNode",
    "datanode": "org.apache.hadoop.hdfs.server.datanode.DataNode",
    "resourcemanager": "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager",
    "nodemanager": "org.apache.hadoop.yarn.server.nodemanager.NodeManager",
}
STOP_SECONDS = 10


@dataclass(frozen=True)
class Daemon:
    folder: Path
    """The cluster's folder."""
    name: str
    """Its kind, numbered where there may be several: `namenode`, `datanode-1`."""

    @property
    def log(self) -> Path:
        return self.folder / "logs" / f"{self.name}.log"

    @property
    def data(self) -> Path:
        return self.folder / "data" / self.name

    def process(self) -> psutil.Process | None:
        """None unless it is running. The variable tells it from another process that reuses its id."""
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            process = psutil.Process(int(self._pid_file.read_text()))
            if process.environ().get("HEADFRAME_DAEMON") == str(self.data):
                return process
        return None

    def ports(self) -> set[int]:
        """The ports that it listens on."""
        with suppress(psutil.Error):
            if process := self.process():
                return {link.laddr.port for link in process.net_connections() if link.status == psutil.CONN_LISTEN}
        return set()

    def start(self, *arguments: str) -> Process:
        self.log.parent.mkdir(exist_ok=True)
        self.data.mkdir(parents=True, exist_ok=True)
        own_folders = [f"-Dhadoop.tmp.dir={self.data}", f"-Dyarn.nodemanager.log-dirs={self.log.with_suffix('')}"]
        # Containers inherit from a NodeManager, so it is given none of the user's secrets.
        environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        environment |= {"LANG": "C.UTF-8", "HADOOP_OPTS": "-Xms64m -Xmx1g", "HEADFRAME_DAEMON": str(self.data)}
        command = [str(self.folder / "bin" / "hadoop"), _MAIN[self.name.partition("-")[0]], *own_folders, *arguments]
        process = spawn(command, self.log, "ab", cwd=self.folder, env=environment)
        self._pid_file.write_text(str(process.pid))
        return process

    def stop(self) -> None:
        if process := self.process():
            with suppress(psutil.NoSuchProcess):
                # A NodeManager keeps nothing worth a slow shutdown, but its containers must go with it.
                family = [process, *process.children(recursive=True)]
                if not self.name.startswith("nodemanager"):
                    process.terminate()
                    psutil.wait_procs([process], STOP_SECONDS)
                for member in family:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
        self._pid_file.unlink(missing_ok=True)

    @property
    def _pid_file(self) -> Path:
        return self.folder / f"{self.name}.pid"

"""Starting, watching and stopping the one-machine cluster."""

import fcntl
import json
import logging
import os
import random
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from headframe.infra.cluster.daemon import Daemon
from headframe.infra.cluster.jvm import Jvm, find_jvm
from headframe.infra.cluster.layout import PORTS, install
from headframe.infra.cluster.other_users import refuse_if_shared
from headframe.infra.folders import cluster_link, state_folder
from headframe.infra.processes import HOST, Process, attempts, get_json, is_free
from headframe.schemas.errors import HeadframeError

log = logging.getLogger(__name__)

MAX_NODES = 8
START_SECONDS = 300
# Below the ports that the system lends to outgoing connections, so that ours are still free after a restart.
PORT_RANGE = range(20_000, 32_000)


class Cluster:
    """All its state is in one folder. Its files and its ports, and so its URIs, survive a restart."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = Path(folder or os.environ.get("HEADFRAME_CLUSTER_DIR") or state_folder() / "cluster").resolve()

    @property
    def store(self) -> str:
        return f"hdfs://{HOST}:{self._saved['ports']['namenode']}/headframe"

    def url(self, service: str) -> str:
        """The web address of `webhdfs` or `yarn`."""
        return f"http://{HOST}:{self._saved['ports'][service]}"

    def daemons(self) -> list[Daemon]:
        """Empty if the cluster was never started."""
        numbers = range(1, self._saved.get("nodes", 0) + 1)
        workers = [f"{kind}-{number}" for kind in ("datanode", "nodemanager") for number in numbers]
        return [Daemon(self.folder, name) for name in ("namenode", "resourcemanager", *workers) if workers]

    def running(self) -> bool:
        return bool(self._saved) and all(daemon.process() for daemon in self.daemons())

    def start(self, nodes: int | None = None, trust_other_users: bool = False) -> None:
        """Start whichever daemons are not running, and wait until the cluster can take a job."""
        if not (trust_other_users or self.running()):
            refuse_if_shared()
        with self._locked():
            fresh = not any(daemon.process() for daemon in self.daemons())
            self._check_nodes(nodes, fresh)
            try:
                if jvm := fresh and find_jvm():
                    self._prepare(jvm, nodes or self._saved.get("nodes", 1))
                self._wait({daemon: daemon.start() for daemon in self.daemons() if not daemon.process()})
                if jvm:
                    jvm.share_classes(self.folder)
            except BaseException:
                if fresh:
                    self._stop()
                raise

    def stop(self) -> None:
        if self._saved:
            with self._locked():
                self._stop()

    def destroy(self) -> None:
        """Stop, and delete every file in its HDFS."""
        if self._saved:
            self.stop()
            for link in self._links():
                link.unlink(missing_ok=True)
            shutil.rmtree(self.folder)

    def _stop(self) -> None:
        for daemon in reversed(self.daemons()):
            daemon.stop()

    def _check_nodes(self, nodes: int | None, fresh: bool) -> None:
        before = self._saved.get("nodes")
        if nodes is None or nodes == before:
            return
        if not 1 <= nodes <= MAX_NODES:
            raise HeadframeError(f"One machine can run 1 to {MAX_NODES} nodes, not {nodes}.")
        if before and nodes < before:
            raise HeadframeError(
                f"The cluster in {self.folder} keeps its files on {before} nodes, and would lose some with {nodes}. "
                "Set HEADFRAME_CLUSTER_DIR to start another."
            )
        if not fresh:
            raise HeadframeError("The cluster is running with fewer nodes. Run `headframe cluster stop` first.")

    def _prepare(self, jvm: Jvm, nodes: int) -> None:
        ports = self._saved.get("ports") or dict(zip(PORTS, _free_ports(len(PORTS)), strict=True))
        if taken := [port for port in ports.values() if not is_free(port)]:
            raise HeadframeError(f"Another program is using the cluster's port {taken[0]}. Stop it, and start again.")
        install(self.folder, jvm, ports, nodes)
        (self.folder / "cluster.json").write_text(json.dumps({"nodes": nodes, "ports": ports}))
        for link in self._links():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(self.folder)
        log.info("Starting HDFS and YARN in %s", self.folder)
        namenode = Daemon(self.folder, "namenode")
        if not any(namenode.data.glob("dfs/name/current/*")) and namenode.start("-format", "-nonInteractive").wait():
            raise _failure(namenode)

    def _wait(self, started: dict[Daemon, Process]) -> None:
        for _ in attempts(START_SECONDS, 0.25):
            if self._ready():
                return
            for daemon, process in started.items():
                if process.poll() is not None:
                    raise _failure(daemon)
        raise HeadframeError(f"The cluster was not ready in {START_SECONDS} s. See {self.folder / 'logs'}.")

    def _ready(self) -> bool:
        """Whether HDFS takes writes, and every worker that is running has reported in."""
        try:
            namenode = get_json(f"{self.url('webhdfs')}/jmx?qry=Hadoop:service=NameNode,name=NameNodeInfo")["beans"][0]
            managers = get_json(f"{self.url('yarn')}/ws/v1/cluster/nodes?states=RUNNING")
            reported = {node["xferaddr"] for node in json.loads(namenode["LiveNodes"]).values()}
            reported |= {node["id"] for node in managers["nodes"]["node"]}
        except (OSError, LookupError, TypeError):
            return False
        ports = {int(address.rpartition(":")[2]) for address in reported}
        return not namenode["Safemode"] and all(daemon.ports() & ports for daemon in self.daemons()[2:])

    def _links(self) -> list[Path]:
        return [cluster_link(self._saved["ports"][service]) for service in ("namenode", "webhdfs")]

    @property
    def _saved(self) -> dict[str, Any]:
        file = self.folder / "cluster.json"
        return json.loads(file.read_text()) if file.exists() else {}

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if not re.fullmatch(r"[\w/.@+-]+", str(self.folder)):
            raise HeadframeError(
                f"Hadoop puts its folder's path into shell commands unquoted, so it cannot run in {self.folder}. "
                "Point HEADFRAME_CLUSTER_DIR at a path without spaces or punctuation."
            )
        lock = self.folder / "cluster.lock"
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(self.folder.iterdir()) and not lock.exists():
            raise HeadframeError(f"{self.folder} holds other files. Point HEADFRAME_CLUSTER_DIR at an empty folder.")
        self.folder.chmod(0o700)
        with lock.open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


def _failure(daemon: Daemon) -> HeadframeError:
    lines = [line for line in daemon.log.read_text(errors="replace").splitlines() if not line.startswith("\t")]
    tail = "\n".join(line[:300] for line in lines[-8:])
    return HeadframeError(f"The {daemon.name} did not start; Hadoop needs Java 25. The end of {daemon.log}:\n{tail}")


def _free_ports(count: int) -> list[int]:
    shuffled = random.SystemRandom().sample(PORT_RANGE, len(PORT_RANGE))
    return list(islice((port for port in shuffled if is_free(port) and not cluster_link(port).exists()), count))

"""A cluster whose two nodes have addresses of their own, as two machines would. Run it in a new network namespace.

It prints, for each task of a job, the host that holds its data and the host that ran it.
"""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from headframe.core.splits import Piece, Split
from headframe.infra import processes
from headframe.infra.cluster import Cluster, cluster, layout
from headframe.infra.hadoop.settings import ClusterSettings
from headframe.infra.hadoop.yarn import Yarn
from headframe.infra.location import Connection
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from tests.hadoop_fixtures import run_job, wait_for
from tests.infra.sample_jobs import Host

FIRST, SECOND = "192.0.2.1", "192.0.2.2"
TASKS = 12


@contextmanager
def second_host():
    """Yields the command that enters it."""
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as holder:
        wait_for(lambda: Path(f"/proc/{holder.pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink())
        enter = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        subprocess.run(f"ip link add one type veth peer name two netns {holder.pid}".split(), check=True)
        for prefix, link, address in (([], "one", FIRST), (enter, "two", SECOND)):
            script = f"link set lo up\naddress add {address}/24 dev {link}\nlink set {link} up\n"
            subprocess.run([*prefix, "ip", "-batch", "-"], input=script, text=True, check=True)
        yield " ".join(enter)


class TwoHosts(Cluster):
    def settings(self):
        tools = {"hadoop_bin": self.folder / "bin/hadoop", "streaming_jar": self.folder / "hadoop-streaming.jar"}
        return ClusterSettings(conf_dir=self.folder / "conf", task_python=sys.executable, preinstalled=True, **tools)

    def _ready(self):
        """The usual check cannot see the second host's ports."""
        try:
            nodes = Yarn(self.settings().resource_managers()).capacity().nodes
        except HeadframeError:
            return False
        report = subprocess.run([self.folder / "bin/hadoop", "dfsadmin", "-report"], capture_output=True, text=True)
        return nodes == 2 and "Live datanodes (2)" in report.stdout


@contextmanager
def two_hosts(folder):
    usual, own = layout._properties, f"${{env.NODE_HOST:-{FIRST}}}"
    changes = {
        **dict.fromkeys(layout._ANY_PORT, f"{own}:0"),
        **dict.fromkeys(("dfs.datanode.hostname", "yarn.nodemanager.hostname"), own),
        "dfs.namenode.datanode.registration.ip-hostname-check": False,
        "dfs.replication": 1,
        "hadoop.security.authorization": False,
        "yarn.nodemanager.resource.cpu-vcores": 2,
        "yarn.scheduler.include-port-in-node-name": False,
        "yarn.scheduler.capacity.node-locality-delay": 40,  # Hadoop's default.
    }
    with second_host() as enter:
        move = f'case $HEADFRAME_DAEMON$NODE_HOST in *-2) NODE_HOST={SECOND} exec {enter} "$0" "$@" ;; esac\ncase $1'
        with (
            patch.multiple(layout, HOST=FIRST, _LAUNCHER=layout._LAUNCHER.replace("case $1", move)),
            patch.object(layout, "_properties", lambda *arguments: usual(*arguments) | changes),
            patch.object(cluster, "HOST", FIRST),
            patch.object(processes, "HOST", FIRST),
        ):
            hosts = TwoHosts(folder)
            try:
                hosts.start(nodes=2)
                yield locate(hosts.store, Connection(hosts.settings()))
            finally:
                hosts.destroy()


def main(folder):
    with two_hosts(folder) as store:
        files = [store / str(number) for number in range(TASKS)]
        store.make_folder()
        for host, file in zip([FIRST, SECOND, SECOND] * TASKS, files, strict=False):
            elsewhere = {FIRST: SECOND, SECOND: FIRST}[host]
            url = store.client._create(file.path, excludedatanodes=elsewhere).headers["location"]
            store.client._request("PUT", url, data=b"rows").raise_for_status()
        holders = [store.client.datanode_of(file.path, 0).partition(":")[0] for file in files]
        tasks = [Split(index, [Piece(file, 0, 0, 1)]) for index, file in enumerate(files)]
        runners = [host for _, host in run_job(store, Host, None, tasks).pairs]
        print(json.dumps([holders, runners]))


if __name__ == "__main__":
    main(sys.argv[1])

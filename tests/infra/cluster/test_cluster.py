import ipaddress
import json
import os

import psutil
import pytest

from headframe.cli import main
from headframe.infra.cluster import Cluster
from headframe.infra.cluster.jars import find_jars
from headframe.infra.hadoop.site import read_site
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from tests.hadoop_fixtures import require_hadoop, run_job
from tests.infra.sample_jobs import Gather


def command(capsys, *arguments):
    code = main(["cluster", *arguments])
    printed = capsys.readouterr()
    return code, printed.out + printed.err * bool(code)


@pytest.mark.hadoop
def test_starting_a_running_cluster_changes_nothing(hadoop_cluster, monkeypatch, capsys):
    monkeypatch.setenv("HEADFRAME_CLUSTER_DIR", str(hadoop_cluster.folder))
    before = command(capsys, "status", "--json")

    assert json.loads(command(capsys, "start", "--json")[1]) == {"store": hadoop_cluster.store}
    assert command(capsys, "status", "--json") == before
    assert json.loads(before[1])["running"]
    assert "running with fewer nodes" in command(capsys, "start", "--nodes", "8")[1]


@pytest.mark.hadoop
def test_only_the_shuffle_listens_beyond_loopback(hadoop_cluster):
    """Hadoop has no setting for its address. It serves only requests signed with a job's key."""
    for daemon in hadoop_cluster.daemons():
        hosts = [link.laddr.ip for link in daemon.process().net_connections() if link.status == psutil.CONN_LISTEN]
        exposed = [host for host in hosts if not ipaddress.ip_address(host).is_loopback]
        assert hosts and len(exposed) == daemon.name.startswith("nodemanager")
    assert hadoop_cluster.folder.stat().st_mode & 0o077 == 0


def test_a_cluster_that_never_ran(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HEADFRAME_CLUSTER_DIR", str(tmp_path / "cluster"))
    assert command(capsys, "status") == (1, "The cluster is not running. Start it with `headframe cluster start`.\n")
    assert command(capsys, "stop") == (0, "")
    assert not any(tmp_path.iterdir())


def test_stop_spares_a_stranger_with_an_old_process_id(tmp_path):
    (tmp_path / "cluster.lock").touch()
    (tmp_path / "cluster.json").write_text('{"nodes": 1}')
    (tmp_path / "namenode.pid").write_text(str(os.getpid()))
    assert [daemon.process() for daemon in Cluster(tmp_path).daemons()] == [None] * 4


@pytest.mark.parametrize(
    ("folder", "nodes", "variables", "message"),
    [
        ("new", 0, {}, "1 to 8 nodes, not 0"),
        ("a b", 1, {}, "without spaces"),
        (".", 1, {}, "holds other files"),
        ("new", 1, {"JAVA_HOME": "/no/such"}, "needs Java 25"),
        ("new", 1, {"JAVA_HOME": ".", "HADOOP_HOME": "/no/such"}, "has no share/hadoop"),
        ("new", 1, {"JAVA_HOME": ".", "HADOOP_HOME": "", "PATH": "", "XDG_CACHE_HOME": "cache"}, "needs Maven"),
    ],
)
def test_why_a_cluster_cannot_start(tmp_path, monkeypatch, folder, nodes, variables, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "java").touch(0o700)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(HeadframeError, match=message):
        Cluster(folder).start(nodes, trust_other_users=True)


@pytest.mark.hadoop
@pytest.mark.long
def test_an_installed_hadoop_runs_jobs_and_keeps_its_files_over_a_restart(tmp_path, monkeypatch, capsys):
    require_hadoop()
    for jar in find_jars():
        folder = tmp_path / "home/share/hadoop" / ("tools/lib" if "streaming" in jar.name else "common/lib")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / jar.name).unlink(missing_ok=True)
        (folder / jar.name).symlink_to(jar)
    for name, folder in {"HADOOP_HOME": "home", "XDG_CACHE_HOME": "cache", "HEADFRAME_CLUSTER_DIR": "cluster"}.items():
        monkeypatch.setenv(name, str(tmp_path / folder))
    try:
        store = json.loads(command(capsys, "start", "--json")[1])["store"]
        (locate(store) / "file").write_bytes(b"kept")
        processes = [daemon.process() for daemon in Cluster().daemons()]
        assert command(capsys, "stop")[0] == 0
        assert psutil.wait_procs(processes, 10)[1] == []
        with pytest.raises(HeadframeError, match=r"YARN does not answer.*headframe cluster start"):
            run_job(store, Gather, None, [[]])

        assert json.loads(command(capsys, "start", "--json", "--nodes", "2")[1]) == {"store": store}
        assert read_site(Cluster().folder / "conf")["dfs.replication"] == "2"
        assert (locate(store) / "file").read_bytes() == b"kept"
        assert run_job(store, Gather, None, [[("a", 1)], [("a", 2)]]).pairs == [("a", [1, 2])]
        assert "would lose some with 1" in command(capsys, "start", "--nodes", "1")[1]
    finally:
        Cluster().destroy()

"""Hadoop 3.5.0 with pairs of NameNodes and ResourceManagers, a mount table, and an erasure-coded store.

The site also names its own garbage collector, writes no `_SUCCESS`, and keeps its mount table in an included file.
"""

import shutil
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from headframe.infra.engines import open_engine
from headframe.infra.storage import locate
from headframe.schemas.resources import Resources
from tests.hadoop_fixtures import run_job, wait_for, yarn_of
from tests.infra.sample_jobs import Echo, Held
from tests.sites import checks
from tests.sites.site import ADMIN_OPTIONS, UNVERIFIED, Site, free_address, resource_manager
from tests.sites.tools import newest_release

pytestmark = [pytest.mark.hadoop, pytest.mark.long]

MEMBERS = ("one", "two")
POLICY = "XOR-2-1-1024k"
INCLUDE = '<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="mounts.xml"/></configuration>'


class Pairs(Site):
    def configure(self):
        super().configure()
        core = self.conf / "core-site.xml"
        core.write_text(core.read_text().replace("</configuration>", INCLUDE))

    def stand_by(self, kind, member):
        key = {"namenode": "dfs.ha.namenode.id", "resourcemanager": "yarn.resourcemanager.ha.id"}[kind]
        self.start(f"{kind}-{member}", f"-D{key}={member}")

    def activate(self, kind, member):
        ready = "Starting standby checkpoint thread" if kind == "namenode" else "IPC Server listener on"
        self.await_log(f"{kind}-{member}", ready)
        self.hadoop("haadmin" if kind == "namenode" else "rmadmin", "-transitionToActive", "--forceactive", member)
        self.active[kind] = member

    def fail_over(self, kind):
        """The one that crashed comes back, and stands by."""
        old = self.active[kind]
        self.crash(f"{kind}-{old}")
        (self.home / f"{kind}-{old}.log").unlink()
        self.activate(kind, MEMBERS[1 - MEMBERS.index(old)])
        self.stand_by(kind, old)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    release = newest_release()
    site = Pairs(tmp_path_factory.mktemp("pairs"), release)
    site.active = {}
    site.variables["HEADFRAME_PREINSTALLED"] = "true"
    site.other_files["mounts.xml"] = {
        "fs.viewfs.mounttable.all.link./projects": "hdfs://pair/data",
        "fs.viewfs.mounttable.all.link./tmp": "hdfs://pair/tmp",
    }
    for name in [*resource_manager(), "dfs.namenode.http-address", "dfs.namenode.https-address"]:
        del site.properties[name]
    site.properties |= {
        "fs.defaultFS": "hdfs://pair",
        "dfs.nameservices": "pair",
        "dfs.ha.namenodes.pair": ",".join(MEMBERS),
        **{f"dfs.namenode.{kind}-address.pair.{each}": free_address() for kind in ("rpc", "http") for each in MEMBERS},
        "dfs.namenode.shared.edits.dir": (site.home / "data/edits").as_uri(),
        "dfs.client.failover.proxy.provider.pair": (
            "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
        ),
        # The policy needs all three DataNodes, however busy one is.
        "dfs.namenode.redundancy.considerLoad": False,
        "yarn.resourcemanager.ha.enabled": True,
        "yarn.resourcemanager.ha.rm-ids": ",".join(MEMBERS),
        "yarn.resourcemanager.ha.automatic-failover.enabled": False,
        "yarn.resourcemanager.recovery.enabled": True,
        "yarn.resourcemanager.connect.retry-interval.ms": 2000,
        "yarn.resourcemanager.fs.state-store.uri": (site.home / "data/applications").as_uri(),
        **{f"yarn.resourcemanager.hostname.{each}": "localhost" for each in MEMBERS},
        **resource_manager(".one"),
        **resource_manager(".two"),
        **dict.fromkeys(ADMIN_OPTIONS, f"-XX:+UseG1GC {UNVERIFIED}"),
        "mapreduce.fileoutputcommitter.marksuccessfuljobs": False,
    }
    with site.running():
        site.format("namenode-one", "-Ddfs.ha.namenode.id=one")
        shutil.copytree(site.home / "data/namenode-one", site.home / "data/namenode-two")
        for member in MEMBERS:
            site.stand_by("namenode", member), site.stand_by("resourcemanager", member)
        for name in ("datanode-1", "datanode-2", "datanode-3", "nodemanager-1", "nodemanager-2"):
            site.start(name)
        # The second of each, so that the first address that a client tries stands by.
        site.activate("namenode", "two"), site.activate("resourcemanager", "two")
        site.open_to_users()
        site.hadoop("ec", "-enablePolicy", "-policy", POLICY)
        site.hadoop("ec", "-setPolicy", "-path", "/data", "-policy", POLICY)
        wait_for(lambda: yarn_of(site.root).capacity().nodes == 2)
        yield site


def mounted_folder():
    return locate(f"viewfs://all/projects/{uuid.uuid4().hex[:8]}")


def test_doctor_passes(site):
    code, printed = checks.doctor("--store", "viewfs://all/projects/store")
    assert code == 0 and "erasure-coded" in printed, printed


def test_both_fail_over_while_a_job_runs(site):
    folder = mounted_folder()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_job, folder, Held, folder, [1, 10])
        try:
            wait_for(lambda: (running.done() and running.result()) or len((folder / "started").children()) >= 2)
            site.fail_over("namenode"), site.fail_over("resourcemanager")
        finally:
            (folder / "go").write_bytes(b"")
        assert running.result().pairs == [("sum", 11)]


def test_a_job_that_begins_while_no_resourcemanager_is_active(site):
    folder, old = mounted_folder(), site.active["resourcemanager"]
    other = MEMBERS[1 - MEMBERS.index(old)]
    site.await_log(f"resourcemanager-{other}", "IPC Server listener on")
    site.crash(f"resourcemanager-{old}")
    late = threading.Timer(3, site.activate, ("resourcemanager", other))
    late.start()
    try:
        assert open_engine("hadoop", folder, Resources()).run(Echo, "key", [1], folder / "job", 0).pairs == [("key", 1)]
    finally:
        late.join()


@pytest.mark.timeout(2400)
def test_life_cycles(site, tmp_path):
    checks.check_life_cycles(mounted_folder(), tmp_path)

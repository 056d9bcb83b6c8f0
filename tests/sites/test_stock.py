"""Hadoop 3.3.6 on Java 8, with YARN's check of virtual memory, HttpFS, and nodes that have Python and nothing more."""

import getpass
import json
import socket
import sys
import tarfile
import threading

import pytest

import headframe
from headframe.infra import parquet
from headframe.infra.hadoop import environment
from headframe.infra.hadoop.job_folder import JobFolder
from headframe.infra.hadoop.settings import ClusterSettings
from headframe.registry import Registry
from headframe.schemas.errors import HeadframeError
from tests.hadoop_fixtures import locate_with, run_job
from tests.infra.failing import check_every_call_failing_once
from tests.infra.sample_jobs import Echo, Whereabouts
from tests.sites import checks
from tests.sites.site import Site
from tests.sites.tools import conda, release_on_java_8, run
from tests.support import train

pytestmark = pytest.mark.hadoop


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("stock"), release_on_java_8("3.3.6"))
    run(sys.executable, "-m", "venv", "--without-pip", site.home / "python")
    site.variables["HEADFRAME_TASK_PYTHON"] = site.home / "python/bin/python"
    site.properties["dfs.ls.limit"] = 5
    # Left true, YARN trusts cgroups, which are not set up, and kills no container whatever its checks find.
    site.properties["yarn.nodemanager.resource.memory.enforced"] = False
    with site.running():
        site.format()
        for name in ("namenode", "datanode", "httpfs", "resourcemanager", "nodemanager"):
            site.start(name)
        site.open_to_users()
        site.await_gateway()
        yield site


@pytest.fixture(params=["webhdfs", "httpfs"])
def folder(site, request):
    return site.folder(**({"webhdfs": f"http://{site.gateway}"} if request.param == "httpfs" else {}))


@pytest.fixture
def gateway(site):
    return site.folder(webhdfs=f"http://{site.gateway}")


@pytest.fixture
def shared(site):
    """Through HttpFS. The tests that run jobs share its store, so that the libraries are shipped once."""
    return locate_with(f"{site.root}/data/ada@team+1", webhdfs=f"http://{site.gateway}")


def test_a_run_and_its_scores(shared, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
    checks.check_life_cycle(shared, tmp_path, "curve", "first")


@pytest.mark.long
@pytest.mark.timeout(2400)
def test_life_cycles(shared, tmp_path):
    checks.check_life_cycles(shared, tmp_path)


@pytest.mark.long
def test_doctor_passes(site, shared, monkeypatch):
    monkeypatch.setenv("HEADFRAME_WEBHDFS", f"http://{site.gateway}")
    code, printed = checks.doctor("--store", shared / "store")
    assert code == 0 and "behind this gateway" in printed, printed


@pytest.mark.long
def test_doctor_finds_a_master_that_is_too_small_for_yarns_check(shared, tmp_path):
    small = {"yarn.app.mapreduce.am.resource.mb": 1024, "yarn.app.mapreduce.am.command-opts": "-Xmx3g"}
    parquet.write_file(shared / "rows.parquet", checks.data_for("chi"))
    job = {"name": "job", "algorithm": "chi", "source": {"path": f"{shared}/rows.parquet", "target": "side"}}
    job["hadoop"] = {"properties": small | {"mapreduce.am.max-attempts": 1}}
    (tmp_path / "job.yaml").write_text(json.dumps(job))
    code, printed = checks.doctor(tmp_path / "job.yaml", "--store", shared / "store")
    assert code == 1 and "ok    source" in printed and "for the address space" in printed, printed


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_nodes_with_no_python_run_a_packed_environment(site, tmp_path, monkeypatch):
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    prefix, archive = conda(f"python={version}"), tmp_path / "packed.tar"
    run(conda("conda-pack") / "bin/conda-pack", "--prefix", prefix, "--output", archive)
    with tarfile.open(archive, "a", dereference=True) as packed:
        for name, file in environment._library_files(environment._libraries()).items():
            packed.add(file, f"lib/python{version}/site-packages/{name}")
    monkeypatch.setenv("HEADFRAME_TASK_PYTHON", "/no/such/python")
    monkeypatch.setenv("HEADFRAME_PACKED_ENVIRONMENT", str(archive))
    files = dict(run_job(site.folder(), Whereabouts, None, [0]).pairs)["files"]
    archive.unlink()
    assert "/environment-" in files[0] and "/code-" in files[1]


@pytest.mark.long
def test_a_job_runs_for_a_proxy_user(site):
    folder = site.folder(user=getpass.getuser(), proxy_user="carol", preinstalled=True, task_python=sys.executable)
    assert run_job(folder, Echo, "key", [1]).pairs == [("key", 1)]
    assert folder.status()["owner"] == "carol"


@pytest.mark.long
def test_a_job_can_be_stopped(site):
    checks.check_cancelling(site.folder(preinstalled=True, task_python=sys.executable))


def test_a_user_who_may_not_act_for_another(folder):
    theirs = locate_with(folder, webhdfs=folder.client.url, proxy_user="carol")
    with pytest.raises(PermissionError, match="unset HADOOP_PROXY_USER"):
        theirs.write_bytes(b"")


@pytest.mark.long
def test_every_partition_is_read(gateway, tmp_path):
    checks.check_every_partition_is_read(gateway, tmp_path)


def test_a_listing_of_many_pages(folder):
    names = sorted([" first", *map(str, range(7)), "a ", "b+", "c%20", "é"])
    for name in names:
        (folder / name).make_folder()
    assert [entry.location.name for entry in folder.children()] == names


@pytest.mark.parametrize("inside", ["", "/part"], ids=["file", "folder"])
def test_one_rename_wins(gateway, inside):
    checks.check_one_rename_wins(gateway, inside)


@pytest.mark.long
def test_racing_promotions(gateway, tmp_path):
    checks.check_racing_promotions(gateway, tmp_path)


@pytest.mark.long
@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
def test_runs_finish_though_every_call_to_httpfs_fails_once(site, gateway, tmp_path, after, monkeypatch):
    check_every_call_failing_once(gateway, tmp_path, monkeypatch, after, webhdfs=f"http://{site.gateway}")


def test_a_write_succeeds_though_another_writer_sets_it_aside_as_it_arrives(gateway, monkeypatch):
    target, move = gateway / "table", gateway.client.move
    (gateway / "theirs").write_bytes(b"theirs")
    finishing = threading.Timer(1, move, [(gateway / "theirs").path, target.path, True])

    def overtaken(*arguments):
        is_vouched = move(*arguments)
        move(target.path, (gateway / ".aside.tmp").path, False)
        finishing.start()
        return is_vouched

    monkeypatch.setattr(gateway.client, "move", overtaken)
    target.write_bytes(b"ours")
    finishing.join()
    assert target.read_bytes() == b"theirs"


@pytest.mark.long
def test_a_champion_whose_pointer_was_set_aside_by_a_writer_that_died(gateway, tmp_path):
    result = train(tmp_path, "curve", checks.data_for("curve"), store=gateway, **checks.ALGORITHMS["curve"])
    (gateway / "job/champion.parquet").rename(gateway / "job/.aside.tmp")
    assert Registry(gateway / "job").champion().name == result.version


def test_another_clusters_uri_is_not_taken_for_this_one(site, tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    namenode, port = f"http://{site.properties['dfs.namenode.http-address']}", site.root.rpartition(":")[2]
    for root in (site.root, f"hdfs://127.0.0.1:{port}", "hdfs://"):
        assert locate_with(f"{root}/data", webhdfs=namenode).exists()
    for root, server in [
        ("localhost:1", namenode),
        (f"127.0.0.2:{port}", namenode),
        ("127.0.0.2", f"http://{site.gateway}"),
    ]:
        with pytest.raises(HeadframeError, match=f"does not describe hdfs://{root}"):
            locate_with(f"hdfs://{root}/data", webhdfs=server).exists()


def test_files_follow_the_sites_umask(folder):
    (folder / "deep" / "file").write_bytes(b"")
    assert [each.status()["permission"] for each in (folder, folder / "deep", folder / "deep/file")] == [
        "755",
        "755",
        "644",
    ]


@pytest.mark.parametrize(("folder", "rights"), [("webhdfs", "rwx"), ("httpfs", "r-x")], indirect=["folder"])
@pytest.mark.long
def test_a_user_named_by_an_acl(site, folder, tmp_path, rights):
    """Even one who may write the store cannot write the tasks' code, or see into a job's folder."""
    folder.make_folder()
    entries = f"user:hive:{rights},other::---"
    folder.client._modify_acl_entries(folder.path, aclspec=f"{entries},default:{entries.replace(',', ',default:')}")
    result = train(tmp_path, "curve", checks.data_for("curve"), store=folder, **checks.ALGORITHMS["curve"])
    headframe.score("job", tmp_path / "data.parquet", f"{folder}/scores", store=folder)
    [code] = environment.ship(folder, "alice", Echo.__module__, ClusterSettings(preinstalled=True)).values()
    job = JobFolder(folder / "scratch")
    job.write_work(None, [1])

    hive = locate_with(folder, user="hive")
    assert checks.pointer_of(hive) == result.version
    assert checks.model_tables(result, hive.connection) == checks.model_tables(result) != {}
    assert len(parquet.read_table(hive / "scores")) == 300
    theirs = hive / "_environments" / code.name
    stranger = locate_with(folder, user="stranger")
    for action in (
        lambda: theirs.write_bytes(b""),
        theirs.delete,
        (hive / "scratch" / job.location.name).children,
        stranger.children,
    ):
        with pytest.raises(PermissionError):
            action()


@pytest.mark.long
def test_an_output_folder_keeps_its_acl_quota_and_storage_policy(site, gateway, tmp_path):
    output = locate_with(gateway / "scores")
    output.make_folder()
    output.client._modify_acl_entries(output.path, aclspec="user:hive:r-x,default:user:hive:r-x")
    output.client._request(
        "PUT",
        f"{output.client.url}/webhdfs/v1{output.path}",
        params={"op": "SETSTORAGEPOLICY", "storagepolicy": "ONE_SSD"},
    ).raise_for_status()
    site.hadoop("dfsadmin", "-setQuota", "100", output.path)
    train(tmp_path, "curve", checks.data_for("curve"), store=gateway / "store", **checks.ALGORITHMS["curve"])

    def settings():
        status = output.status()
        return (
            status["fileId"],
            status["storagePolicy"],
            output.client.acl_status(output.path),
            output.client.content(output.path)["quota"],
        )

    before = settings()
    for files in (2, 1):
        for number in range(files):
            parquet.write_file(gateway / f"in-{files}" / f"{number}.parquet", checks.data_for("curve"))
        headframe.score("job", f"{gateway}/in-{files}", output.uri, store=gateway / "store", overwrite=True)
        assert len(parquet.read_table(output)) == 300 * files
        assert settings() == before and before[1] and before[3] == 100
        assert "user:hive:r-x" in output.client.acl_status(f"{output.path}/part-000000.parquet")["entries"]

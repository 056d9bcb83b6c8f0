import re
import socket

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headframe
from examples import pumps
from headframe.infra import parquet
from headframe.infra.codec import pack, unpack
from headframe.infra.hadoop.settings import Endpoint
from headframe.infra.hadoop.webhdfs import WebHdfs
from headframe.infra.hdfs_storage import HdfsLocation
from headframe.infra.location import Connection
from headframe.infra.remote_file import WHOLE_FILE_BYTES
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from tests.hadoop_fixtures import hadoop, locate_with
from tests.support import train

pytestmark = pytest.mark.hadoop


@pytest.fixture
def folder(hadoop_store):
    return locate(hadoop_store)


@pytest.fixture
def silent_address():
    """Takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


def names(folder):
    return [entry.location.name for entry in folder.children()]


def test_nothing_there(folder):
    assert (folder.stat(), folder.children()) == (None, [])
    folder.delete()
    for action in (folder.open, folder.read_bytes, lambda: folder.rename(folder.parent / "elsewhere")):
        with pytest.raises(FileNotFoundError, match=re.escape(folder.uri)):
            action()


@pytest.mark.parametrize("name", ["a b", 'it\'s "so"', "50%25+1", "{a,b}*?[c]", "$(x);&=", "#LATEST", "données 表"])
def test_odd_names_stay_names(folder, name):
    (folder / name / name).write_bytes(b"data")
    (folder / name / name).rename(folder / name / f"{name}2")

    [entry] = folder.files()
    assert (entry.location, entry.size) == (folder / name / f"{name}2", 4)
    assert unpack(pack(entry.location)).read_bytes() == b"data"


def test_a_file_is_replaced_whole_or_not_at_all(folder):
    (folder / "file").write_bytes(b"")
    assert (folder / "file").open().read() == b""
    (folder / "file").write_bytes(b"old")
    with pytest.raises(ZeroDivisionError), (folder / "file").create() as file:
        file.write(b"new")
        raise ZeroDivisionError
    assert ((folder / "file").read_bytes(), names(folder)) == (b"old", ["file"])


@pytest.mark.parametrize("inside", ["", "/part"], ids=["file", "folder"])
def test_rename_never_replaces_or_nests(folder, inside):
    for name in "ab":
        (folder / f"{name}{inside}").write_bytes(name.encode())
    with pytest.raises(FileExistsError):
        (folder / "a").rename(folder / "b")
    (folder / "a").rename(folder / "new" / "c")
    assert [entry.location.read_bytes() for entry in folder.files()] == [b"b", b"a"]


def test_a_large_file_is_read_by_ranges(folder):
    numbers = np.random.default_rng(0).random((2, 700_000))
    table = pa.table({"a": numbers[0], "b": numbers[1]})
    parquet.write_file(folder / "large", table)
    assert (folder / "large").stat().size > WHOLE_FILE_BYTES

    with (folder / "large").open() as file:
        assert pq.ParquetFile(file).read(["b"]) == table.select(["b"])


def test_a_file_that_shrinks_while_it_is_read(folder):
    (folder / "large").write_bytes(bytes(WHOLE_FILE_BYTES + 1))
    with (folder / "large").open() as file:
        (folder / "large").write_bytes(b"short")
        with pytest.raises(HeadframeError, match="changed while it was read"):
            file.read(100)


def test_webhdfs_uris_reach_the_same_files(folder, hadoop_cluster):
    (folder / "file").write_bytes(b"data")
    assert (
        locate(hadoop_cluster.url("webhdfs").replace("http", "webhdfs") + folder.path + "/file").read_bytes() == b"data"
    )


def test_other_users_are_kept_out(folder):
    (folder / "deep" / "file").write_bytes(b"data")
    modes = [each.status()["permission"] for each in (folder, folder / "deep", folder / "deep/file")]
    assert modes == ["770", "770", "660"]

    theirs = locate_with(folder, user="stranger") / "deep" / "file"
    for action in (theirs.stat, theirs.read_bytes, lambda: theirs.write_bytes(b"")):
        with pytest.raises(PermissionError, match=r"user=stranger.*set HADOOP_USER_NAME"):
            action()


@pytest.mark.parametrize("quota", ["-setQuota", "-setSpaceQuota"])
def test_a_full_quota_loses_nothing(folder, hadoop_cluster, quota):
    (folder / "file").write_bytes(b"old")
    hadoop(hadoop_cluster, "dfsadmin", quota, "2", folder.path)
    with pytest.raises(HeadframeError, match=r"quota is used up.*have the quota raised"):
        (folder / "file").write_bytes(b"new")
    assert ((folder / "file").read_bytes(), names(folder)) == (b"old", ["file"])


def test_a_hung_namenode_times_out_without_showing_the_token(silent_address):
    client = WebHdfs(Endpoint((f"http://{silent_address}",), "user", False, 0.2), token="s3cret")
    with pytest.raises(HeadframeError, match=f"HDFS does not answer at http://{silent_address}") as raised:
        HdfsLocation("hdfs://", "/file", Connection(clients={"hdfs://": client})).stat()
    assert "s3cret" not in str(raised.value)
    assert raised.value.__context__ is None


def test_the_second_namenode_is_tried(folder, hadoop_cluster, silent_address):
    (folder / "file").write_bytes(b"data")
    both = f"http://{silent_address};{hadoop_cluster.url('webhdfs')}"
    assert locate_with(f"hdfs://{folder.path}/file", webhdfs=both, timeout=3).read_bytes() == b"data"


def test_an_address_that_is_not_webhdfs(hadoop_cluster):
    with pytest.raises(HeadframeError, match="does not answer as WebHDFS"):
        locate(hadoop_cluster.url("yarn").replace("http", "webhdfs")).stat()


def test_a_password_in_a_uri_is_refused_and_not_repeated():
    with pytest.raises(HeadframeError, match="takes no user or password") as raised:
        locate("hdfs://ada:s3cret@namenode/store")
    assert "s3cret" not in str(raised.value)


def test_a_run_and_its_scoring_reach_hdfs_by_the_stores_settings_alone(folder, hadoop_cluster, tmp_path):
    """Without them, a URI that names no NameNode is an error."""
    root = locate_with(f"hdfs://{folder.path}", webhdfs=hadoop_cluster.url("webhdfs"))
    parquet.write_file(root / "in" / "pumps.parquet", pumps.readings(300))
    settings = {"store": root / "store", "source": {"target": "kilowatts"}, "params": {"family": "linear"}}
    for _staged_before in (False, True):
        train(tmp_path, "curve", f"{root}/in/*.parquet", **settings)
    assert headframe.score("job", f"{root}/in", f"{root}/scores", store=root / "store").rows == 300

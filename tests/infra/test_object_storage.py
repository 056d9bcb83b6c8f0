"""Against MinIO on this machine, which checks signatures."""

import os
import secrets
import subprocess
import uuid
from contextlib import suppress

import pyarrow.csv
import pytest
import requests

import headframe
from examples import pumps
from headframe.infra import parquet
from headframe.infra.cluster.cluster import _free_ports
from headframe.infra.hadoop.site import write_site
from headframe.infra.remote_file import WHOLE_FILE_BYTES
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from tests.hadoop_fixtures import wait_for
from tests.sites import checks
from tests.sites.tools import conda
from tests.support import ALL_ON_CLUSTER, train

KEY = secrets.token_hex(12)
CURVE = checks.ALGORITHMS["curve"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, [port] = tmp_path_factory.mktemp("minio"), _free_ports(1)
    (folder / "data/lake").mkdir(parents=True)
    variables = {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": KEY, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command = [conda("minio-server") / "bin/minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", "data"]

    def answers():
        assert minio.poll() is None
        with suppress(OSError):
            return requests.get(f"http://127.0.0.1:{port}/minio/health/cluster", proxies={"http": ""}, timeout=5).ok

    with subprocess.Popen(command, cwd=folder, env={"HOME": folder, "PATH": os.defpath, **variables}) as minio:
        try:
            wait_for(answers)
            yield f"127.0.0.1:{port}"
        finally:
            minio.kill()


@pytest.fixture(autouse=True)
def nothing_of_this_machine(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))


@pytest.fixture
def folder(server, monkeypatch):
    given = {"ENDPOINT_URL": f"http://{server}", "ACCESS_KEY_ID": "tester", "SECRET_ACCESS_KEY": KEY}
    for name, value in given.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    return locate(f"s3a://lake/{uuid.uuid4().hex[:8]}")


def test_files_and_folders(folder):
    assert (folder.stat(), folder.children()) == (None, [])
    with pytest.raises(FileNotFoundError):
        folder.read_bytes()
    (folder / "a" / "large.gz").write_bytes(bytes(WHOLE_FILE_BYTES) + b"end")
    with pytest.raises(ZeroDivisionError), (folder / "a" / "large.gz").create():
        raise ZeroDivisionError
    [entry] = folder.files()
    assert entry == entry.location.stat()
    with entry.location.open() as file:
        file.seek(WHOLE_FILE_BYTES)
        assert file.read(10) == b"end"
    (folder / "a").delete()
    assert list(folder.files()) == []


def test_every_partition_is_read_and_scores_are_replaced(folder, tmp_path):
    rows = pumps.readings(50 * len(checks.ODD_NAMES))
    for number, name in enumerate(checks.ODD_NAMES):
        with (folder / "rows" / name / "rows.csv").create() as file:
            pyarrow.csv.write_csv(rows.slice(50 * number, 50), file)
    train(tmp_path, "curve", f"{folder}/rows/*/*.csv", **CURVE)
    for path, count in [("rows", len(rows)), ("rows/a+b", 50)]:
        headframe.score("job", f"{folder}/{path}", f"{folder}/scores", store=tmp_path / "store", overwrite=True)
        assert len(parquet.read_table(folder / "scores")) == count
    assert [entry.location.name for entry in (folder / "scores").children()] == [
        "_HEADFRAME_SCORES",
        "part-000000.parquet",
    ]
    with pytest.raises(HeadframeError, match="is not the output of"):
        headframe.score("job", f"{folder}/rows", f"{folder}/rows", store=tmp_path / "store", overwrite=True)


def test_the_sites_own_settings_are_used_and_a_wrong_key_is_named(server, tmp_path):
    site = {
        "fs.s3a.bucket.lake.endpoint": server,
        "fs.s3a.connection.ssl.enabled": False,
        "fs.s3a.access.key": "tester",
    }
    write_site(tmp_path, site | {"fs.s3a.secret.key": KEY})
    locate("s3://lake/file").write_bytes(b"data")
    write_site(tmp_path, site | {"fs.s3a.secret.key": "s3cret"})
    with pytest.raises(PermissionError, match="credentials") as raised:
        locate("s3://lake/file").read_bytes()
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("store", ["s3a://lake/store", "gs://lake/store", "abfs://lake@a.dfs.core.windows.net/store"])
def test_a_store_is_refused(tmp_path, store):
    with pytest.raises(HeadframeError, match="need atomic renames"):
        train(tmp_path, "curve", pumps.readings(50), store=store, **CURVE)


@pytest.mark.parametrize(
    "uri", ["s3a://id:s3cret@lake/a", "abfs://id:s3cret@a.dfs.core.windows.net/a", "abfs://lake/a"]
)
def test_a_key_in_a_uri_is_refused_and_not_repeated(uri):
    with pytest.raises(HeadframeError, match="with no key in it") as raised:
        locate(uri)
    assert "s3cret" not in str(raised.value)


@pytest.mark.hadoop
@pytest.mark.long
def test_tasks_get_the_drivers_keys(folder, hadoop_store, tmp_path):
    parquet.write_file(folder / "rows.parquet", pumps.readings(300))
    store = locate(hadoop_store)
    train(tmp_path, "curve", f"{folder}/rows.parquet", store=store, engine="hadoop", hadoop=ALL_ON_CLUSTER, **CURVE)
    headframe.score("job", f"{folder}/rows.parquet", f"{folder}/scores", store=store, engine="hadoop")
    assert parquet.read_table(folder / "scores") == headframe.load("job", store=store).predict(pumps.readings(300))
    assert not any(KEY.encode() in entry.location.read_bytes() for entry in store.files())

"""A cluster that demands Kerberos, with an MIT KDC of its own.

Only map-only jobs can run: a secure shuffle needs Hadoop's native library, which Maven does not have.
"""

import importlib.util
import shutil
import socket
import subprocess

import pytest

import headframe
from examples import poker
from headframe.infra import parquet
from headframe.infra.cluster import Cluster, jvm, layout
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from tests.hadoop_fixtures import require_hadoop, wait_for, yarn_of
from tests.support import require, train

pytestmark = [pytest.mark.hadoop, pytest.mark.long]

SERVER = "hadoop/localhost@TEST"
KRB5_CONF = """
[libdefaults]
default_realm = TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
[kdcdefaults]
kdc_listen = 127.0.0.1:{port}
kdc_tcp_listen = 127.0.0.1:{port}
[realms]
TEST = {{
  kdc = 127.0.0.1:{port}
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
}}
"""


def call(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


@pytest.fixture
def keytab(tmp_path, monkeypatch):
    """The keys of the servers and of a user, who holds a ticket."""
    has_kerberos = shutil.which("krb5kdc") and importlib.util.find_spec("requests_kerberos")
    require(has_kerberos, "needs MIT Kerberos's servers and the `kerberos` extra")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        (tmp_path / "krb5.conf").write_text(KRB5_CONF.format(port=probe.getsockname()[1], folder=tmp_path))
    for name, file in {"KRB5_CONFIG": "krb5.conf", "KRB5_KDC_PROFILE": "krb5.conf", "KRB5CCNAME": "ticket"}.items():
        monkeypatch.setenv(name, str(tmp_path / file))
    assert call("kdb5_util", "create", "-s", "-P", "master")
    for principal in (SERVER, "HTTP/127.0.0.1", "HTTP/localhost", "alice"):
        assert call("kadmin.local", "addprinc", "-randkey", principal)
        assert call("kadmin.local", "ktadd", "-k", tmp_path / "keytab", principal)
    with subprocess.Popen(["krb5kdc", "-n"]) as kdc:
        try:
            wait_for(lambda: call("kinit", "-k", "-t", tmp_path / "keytab", "alice"), 20)
            yield tmp_path / "keytab"
        finally:
            kdc.terminate()


class SecureCluster(Cluster):
    def _ready(self):
        """The usual check holds no ticket."""
        try:
            yarn_of(self.store).capacity()
            (locate(self.store) / "ready").write_bytes(b"yes")
        except HeadframeError:
            return False
        return True


@pytest.fixture
def store(keytab, tmp_path, monkeypatch):
    require_hadoop()
    secure = {
        "hadoop.security.authentication": "kerberos",
        "hadoop.http.authentication.type": "kerberos",
        "hadoop.http.authentication.kerberos.principal": "*",
        "hadoop.http.authentication.kerberos.keytab": keytab,
        "dfs.block.access.token.enable": True,
        "dfs.permissions.enabled": False,
        # DataNodes otherwise insist on ports below 1024, or on TLS.
        "ignore.secure.ports.for.testing": True,
        **{f"dfs.{daemon}.kerberos.principal": SERVER for daemon in ("namenode", "datanode")},
        **{f"dfs.{daemon}.keytab.file": keytab for daemon in ("namenode", "datanode")},
        **{f"yarn.{daemon}.principal": SERVER for daemon in ("resourcemanager", "nodemanager")},
        **{f"yarn.{daemon}.keytab": keytab for daemon in ("resourcemanager", "nodemanager")},
    }
    usual = layout._properties
    monkeypatch.setattr(layout, "_properties", lambda *arguments: usual(*arguments) | secure)
    monkeypatch.setattr(jvm, "_OPTIONS", (*jvm._OPTIONS, f"-Djava.security.krb5.conf={tmp_path / 'krb5.conf'}"))
    cluster = SecureCluster(tmp_path / "cluster")
    try:
        cluster.start()
        yield cluster.store
    finally:
        cluster.destroy()


def test_a_ticket_is_enough_and_without_one_the_remedy_is_named(store, tmp_path):
    hands, remote = poker.deal(2000, best=poker.PAIR), locate(store)
    train(tmp_path, "chi", hands, store=store, source={"target": "hand"}, params={"select": False})
    (remote / "hands.parquet").upload(tmp_path / "data.parquet")
    headframe.score("job", f"{store}/hands.parquet", f"{store}/scores", store=store, engine="hadoop")
    expected = headframe.load("job", store=store).predict(hands)["prediction"]
    assert parquet.read_table(remote / "scores")["prediction"] == expected

    assert call("kdestroy")
    with pytest.raises(HeadframeError, match="kinit"):
        locate(store).children()

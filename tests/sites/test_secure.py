"""Hadoop 3.3.6 with Kerberos, TLS from a private authority, and tokens that soon expire unless they are renewed."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from headframe.infra.hadoop.deferring import DeferringEngine
from headframe.infra.hadoop.webhdfs import WebHdfs
from headframe.infra.mapreduce import JobSubmitted
from headframe.schemas.errors import HeadframeError
from headframe.schemas.resources import Resources
from tests.hadoop_fixtures import locate_with, wait_for, yarn_of
from tests.infra.sample_jobs import LateRead
from tests.sites import checks
from tests.sites.kerberos import make_certificates, realm
from tests.sites.site import Site
from tests.sites.tools import release_on_java_8

pytestmark = [pytest.mark.hadoop, pytest.mark.long]

RENEWAL_SECONDS = 30


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("secure")
    release, keytab = release_on_java_8("3.3.6"), home / "keytab"
    kerberos_option = f"-Djava.security.krb5.conf={home}/krb5.conf"
    site = Site(home, release._replace(java_options=kerberos_option))
    site.admin = {"KRB5CCNAME": f"{home}/admin-ticket"}
    del site.variables["HADOOP_USER_NAME"]
    site.variables |= {"HEADFRAME_PREINSTALLED": "true", "HEADFRAME_CA_BUNDLE": home / "authority.pem"}
    site.other_files |= make_certificates(home, release.java_home)
    site.other_files["httpfs-site.xml"] |= {
        "httpfs.ssl.enabled": True,
        **dict.fromkeys(("httpfs.authentication.type", "httpfs.hadoop.authentication.type"), "kerberos"),
        "httpfs.authentication.kerberos.principal": "HTTP/localhost@TEST",
        "httpfs.hadoop.authentication.kerberos.principal": "hadoop/localhost@TEST",
        **{f"httpfs.{side}authentication.kerberos.keytab": keytab for side in ("", "hadoop.")},
        "httpfs.authentication.delegation-token.renew-interval.sec": RENEWAL_SECONDS,
    }
    site.properties |= {
        "hadoop.security.authentication": "kerberos",
        "hadoop.http.authentication.type": "kerberos",
        "hadoop.http.authentication.kerberos.principal": "HTTP/localhost@TEST",
        "hadoop.http.authentication.kerberos.keytab": keytab,
        **{f"hadoop.proxyuser.hadoop.{what}": "*" for what in ("hosts", "users")},
        **dict.fromkeys(("dfs.http.policy", "yarn.http.policy"), "HTTPS_ONLY"),
        "dfs.block.access.token.enable": True,
        "dfs.data.transfer.protection": "authentication",
        "dfs.namenode.delegation.token.renew-interval": RENEWAL_SECONDS * 1000,
        **{f"dfs.{daemon}.kerberos.principal": "hadoop/localhost@TEST" for daemon in ("namenode", "datanode")},
        **{f"dfs.{daemon}.keytab.file": keytab for daemon in ("namenode", "datanode")},
        **{f"yarn.{daemon}.principal": "hadoop/localhost@TEST" for daemon in ("resourcemanager", "nodemanager")},
        **{f"yarn.{daemon}.keytab": keytab for daemon in ("resourcemanager", "nodemanager")},
        # Containers cannot start without it, so Headframe's own options must not take its place.
        "yarn.app.mapreduce.am.command-opts": f"-Xms1g -Xmx1g {kerberos_option}",
        "mapred.child.java.opts": kerberos_option,
        # A small node, on which most jobs run within their master.
        "yarn.nodemanager.resource.cpu-vcores": 4,
    }
    with pytest.MonkeyPatch.context() as patch, realm(home, patch), site.running():
        site.format()
        for name in ("namenode", "datanode", "httpfs", "resourcemanager", "nodemanager"):
            site.start(name)
        site.open_to_users()
        site.await_gateway("https")
        yield site


def test_doctor_passes_with_a_shuffle_between_containers(site):
    code, printed = checks.doctor("--store", site.folder())
    assert code == 0, printed


@pytest.mark.timeout(2400)
def test_life_cycles(site, tmp_path):
    checks.check_life_cycles(site.folder(), tmp_path)


def test_yarn_renews_tokens_with_no_driver_and_cancels_them_and_nobody_can_read_them(site):
    def outlive_renewal(folder):
        (folder / "file").write_bytes(b"still readable")
        work = (LateRead, folder / "file", [RENEWAL_SECONDS + 5], folder / "scratch", 0)
        engine = DeferringEngine(folder, Resources())
        with pytest.raises(JobSubmitted):
            engine.run(*work)
        yarn, application = yarn_of(folder), engine.submissions[0].application
        stored = [entry.location.read_bytes() for entry in folder.files()]
        wait_for(lambda: yarn.application(application)["finalStatus"] != "UNDEFINED")
        found = dict(DeferringEngine(folder, Resources(), engine.submissions).run(*work).pairs)
        assert found["content"] == b"still readable"

        assert not any(found["token"].encode() in content for content in stored)
        spent = WebHdfs(folder.client.endpoint, found["token"])
        with pytest.raises(HeadframeError, match="no longer accepts the job's token"):
            wait_for(lambda: time.sleep(1) or not spent.call("", lambda: spent.file_status("/")), RENEWAL_SECONDS // 2)

    with ThreadPoolExecutor() as pool:
        list(pool.map(outlive_renewal, [site.folder(), site.folder(webhdfs=f"https://{site.gateway}")]))


def test_a_job_can_be_stopped(site):
    """By default YARN's web service asks for no ticket, and so refuses to."""
    checks.check_cancelling(site.folder())


def test_doctor_names_an_authority_that_is_not_trusted(site, monkeypatch):
    monkeypatch.delenv("HEADFRAME_CA_BUNDLE")
    code, printed = checks.doctor("--store", f"{site.root}/data")
    assert code == 1 and printed.count("Set HEADFRAME_CA_BUNDLE") == 2, printed


def test_the_usual_variable_names_the_authority_too(site, monkeypatch):
    monkeypatch.delenv("HEADFRAME_CA_BUNDLE")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(site.home / "authority.pem"))
    assert locate_with(f"{site.root}/data").exists()


def test_without_a_ticket_the_remedy_is_named(site, monkeypatch):
    monkeypatch.setenv("KRB5CCNAME", str(site.home / "no-ticket"))
    code, printed = checks.doctor("--store", f"{site.root}/data")
    assert code == 1 and "run `kinit`" in printed, printed

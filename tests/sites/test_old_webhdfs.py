"""HDFS 3.1.1, whose WebHDFS decodes a path twice (HDFS-14423)."""

import pytest

import headframe
from headframe.infra.hadoop.webhdfs import WebHdfs
from headframe.schemas.errors import HeadframeError
from tests.sites import checks
from tests.sites.site import Site
from tests.sites.tools import release_on_java_8
from tests.support import train

pytestmark = [pytest.mark.hadoop, pytest.mark.long]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("old"), release_on_java_8("3.1.1", yarn=False)).running() as site:
        site.format()
        site.start("namenode"), site.start("datanode")
        site.open_to_users()
        yield site


def test_every_partition_is_read(site, tmp_path):
    checks.check_every_partition_is_read(site.folder(), tmp_path)


def test_promotion_and_rollback(site, tmp_path):
    store = site.folder()
    checks.check_racing_promotions(store, tmp_path)
    assert checks.pointer_of(store) != headframe.rollback("job", store=store) == checks.pointer_of(store)


def test_doctor_passes_the_store(site):
    assert checks.doctor("--store", site.folder())[1].startswith("ok    store")


def test_a_fault_in_names_that_we_do_not_know_of_fails_the_run_and_the_doctor(site, tmp_path, monkeypatch):
    folder = site.folder()
    for name in ("plain", "a+b"):
        (folder / "rows" / name / "rows.csv").write_bytes(b"x,y\n1,2\n")
    monkeypatch.setattr(WebHdfs, "_for_get", lambda self, path: path)
    with pytest.raises(HeadframeError, match=r"HDFS lists .*/a\+b, but cannot find it"):
        train(tmp_path, "curve", f"{folder}/rows", source={"target": "y"})
    assert checks.doctor("--store", folder)[1].startswith("FAIL  store")

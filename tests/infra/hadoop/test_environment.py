import pytest

from headframe.infra.hadoop import environment
from headframe.infra.hadoop.failure import explain
from headframe.infra.hadoop.settings import ClusterSettings
from headframe.infra.hadoop.task import Fault
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from tests.hadoop_fixtures import locate_with
from tests.infra.sample_jobs import Echo

OLD_GLIBC = "ImportError: /lib64/libm.so.6: version `GLIBC_2.27' not found (required by libraries/numpy/_core/a.so)"


def ship_code(store):
    store.make_folder()
    user = store.client.endpoint.user
    return environment.ship(store, user, Echo.__module__, ClusterSettings(preinstalled=True))["code"]


def test_a_library_from_conda_is_not_shipped(tmp_path, monkeypatch):
    info = tmp_path / "numpy-2.0.dist-info"
    info.mkdir()
    files = {"METADATA": "Name: numpy\nVersion: 2.0\n", "INSTALLER": "conda", "RECORD": "numpy/_core/a.so,,\n"}
    for name, text in files.items():
        (info / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(HeadframeError, match=r"numpy was installed by conda.*HEADFRAME_PACKED_ENVIRONMENT"):
        environment._libraries()


@pytest.mark.parametrize(("faults", "logs"), [([Fault(False, False, OLD_GLIBC)], ""), ([], OLD_GLIBC)])
def test_an_older_glibc_is_named(faults, logs):
    assert "HEADFRAME_PACKED_ENVIRONMENT" in str(explain("Job", faults, "subprocess failed with code 1", logs))
    assert "system is older" in str(explain("Job", faults, "subprocess failed with code 1", logs))


@pytest.mark.hadoop
def test_an_archive_that_others_could_have_changed_is_shipped_again(hadoop_store):
    store = locate(hadoop_store)
    archive = ship_code(store)
    shipped = archive.read_bytes()
    archive.write_bytes(b"changed")
    store.client.set_mode(archive.parent.path, 0o770)

    assert ship_code(store).read_bytes() == shipped
    assert [each.status()["permission"] for each in (archive.parent, archive)] == ["700", "600"]


@pytest.mark.hadoop
def test_users_who_share_a_store_do_not_share_code(hadoop_store):
    store = locate(hadoop_store)
    first = ship_code(store)
    store.client.set_mode(store.path, 0o777)
    store.client._set_owner(first.parent.path, owner="someone")
    assert ship_code(locate_with(store)).parent.name == f"_environments-{store.client.endpoint.user}"

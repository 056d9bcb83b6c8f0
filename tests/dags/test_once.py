import re
import tempfile

import pytest

from headframe.cli import main
from headframe.infra.cluster import Cluster
from headframe.registry import Registry
from headframe.store import job_home
from tests.hadoop_fixtures import require_hadoop

pytestmark = pytest.mark.airflow


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "baskets.dat").write_text("tea,jam\ntea,jam,bread\ntea\nbread,jam\n" * 10)
    (tmp_path / "shop.yaml").write_text(
        "{name: shop, algorithm: apriori, source: {path: baskets.dat}, params: {min_support: 0.2}}"
    )
    return tmp_path


@pytest.mark.long
def test_every_job_runs_past_its_skipped_phases_and_leaves_no_work(jobs, store, capfd, monkeypatch):
    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", f"sqlite:///{jobs}/theirs.db")
    assert main(["up", "--once", str(jobs), "--store", str(store)]) == 0

    printed = capfd.readouterr()
    assert "shop: start stage validate oaa_mine oaa_count rules measure evaluate gate publish promote" in printed.err
    assert f"promoted: {Registry(job_home('shop', store)).champion().folder}/report.html" in printed.err
    assert str(store) in printed.out
    assert not list((store / "shop" / "_work").iterdir())
    assert not list(jobs.glob("headframe-airflow-*")) and not (jobs / "theirs.db").exists()


@pytest.mark.long
def test_a_failed_task_fails_the_command(jobs, store, capfd):
    (jobs / "baskets.dat").unlink()
    assert main(["up", "--once", str(jobs), "--store", str(store)]) == 1
    assert re.search(r"error in stage: .*baskets\.dat", capfd.readouterr().err)
    assert not Registry(job_home("shop", store)).versions()


def test_a_broken_file_fails_the_command(jobs, store, capfd):
    (jobs / "shop.yaml").write_text("name: shop")
    assert main(["up", "--once", str(jobs), "--store", str(store)]) == 1
    assert "shop.yaml is broken: algorithm is required" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["nowhere"], "nowhere is not a folder"), (["--hadoop", "--store", "here"], "needs a store on HDFS")],
)
def test_bad_arguments(arguments, message, capfd):
    assert main(["up", *arguments]) == 1
    assert message in capfd.readouterr().err


@pytest.mark.long
@pytest.mark.hadoop
def test_hadoop_starts_a_cluster_and_stops_it(jobs, capfd, monkeypatch):
    require_hadoop()
    monkeypatch.setenv("HEADFRAME_CLUSTER_DIR", str(jobs / "cluster"))
    try:
        assert main(["up", "--once", "--hadoop", str(jobs)]) == 0
        assert f"promoted: {Cluster().store}/shop/versions/" in capfd.readouterr().err
        assert not any(daemon.process() for daemon in Cluster().daemons())
    finally:
        Cluster().destroy()

"""docker-compose.yml is checked as far as it can be without a Docker engine."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest

from headframe.infra.cluster.properties import SHARED
from headframe.infra.hadoop.settings import ClusterSettings
from tests.sites.compose import TOOLS, prepare
from tests.sites.tools import conda
from tests.support import ROOT, require


@pytest.fixture(scope="module")
def services():
    plugin = ["docker", "compose"]
    has_plugin = shutil.which("docker") and subprocess.run([*plugin, "version"], capture_output=True).returncode == 0
    command = plugin if has_plugin else [shutil.which("docker-compose") or conda(*TOOLS) / "bin/docker-compose"]
    config = subprocess.run([*command, "config", "--format", "json"], cwd=ROOT, capture_output=True, text=True)
    assert (config.returncode, config.stderr) == (0, "")
    return json.loads(config.stdout)["services"]


def test_ports_are_published_on_loopback_only(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_every_lasting_service_has_a_health_check(services):
    unchecked = {name for name, service in services.items() if "healthcheck" not in service}
    assert unchecked == {"secrets", "examples", "airflow-migrate"}


def test_nodemanagers_can_be_scaled(services):
    assert not services["nodemanager"].keys() & {"container_name", "hostname", "ports", "volumes"}


def test_secrets_are_random_kept_and_all_that_the_services_read(services, tmp_path):
    make_secrets = runpy.run_path(ROOT / "infra/docker/make_secrets.py")["make_secrets"]

    def made_in(folder):
        folder.mkdir(exist_ok=True)
        make_secrets(folder)
        return {file.name: file.read_text() for file in folder.iterdir()}

    first = made_in(tmp_path / "first")
    assert made_in(tmp_path / "first") == first
    assert not set(made_in(tmp_path / "second").values()) & set(first.values())
    read = {
        value.rpartition("/secrets/")[2]
        for service in services.values()
        for name, value in service.get("environment", {}).items()
        if any(word in name for word in ("PASSWORD", "SECRET", "KEY", "ALCHEMY"))
    }
    assert read == {*first, "airflow-users.json"}


def test_the_images_configuration_is_the_shared_one_and_names_the_services(services, tmp_path):
    subprocess.run([sys.executable, "-m", "headframe.infra.cluster.compose", tmp_path], check=True)
    settings = ClusterSettings(conf_dir=tmp_path)
    store = json.loads(services["airflow-api"]["environment"]["AIRFLOW_CONN_HEADFRAME"])["extra"]["store"]

    assert store.startswith(settings.site["fs.defaultFS"])
    assert settings.namenodes("hdfs://").urls == (f"http://{services['namenode']['hostname']}:9870",)
    assert settings.resource_managers().urls == (f"http://{services['resourcemanager']['hostname']}:8088",)
    assert SHARED.keys() - settings.site.keys() == {name for name in SHARED if ".capacity." in name}


def test_the_dockerfile_passes_the_linter():
    require(shutil.which("dockerfile-utils"), "dockerfile-utils (npm) is not installed")
    lint = subprocess.run(
        ["dockerfile-utils", "lint", ROOT / "infra/docker/Dockerfile"], capture_output=True, text=True
    )
    assert (lint.returncode, lint.stdout) == (0, "")


def test_platforms_are_stated_and_the_images_install_the_pinned_versions(services):
    assert {service.get("platform") for service in services.values()} == {"linux/amd64"}
    dockerfile = (ROOT / "infra/docker/Dockerfile").read_text()
    assert re.findall(r"pip install (?:.*(--constraint) )?", dockerfile) == ["--constraint"] * 2
    assert "!constraints.txt" in (ROOT / "infra/docker/Dockerfile.dockerignore").read_text().split()
    [airflow] = re.findall(r"FROM apache/airflow:([\d.]+)", dockerfile)
    assert f"apache-airflow=={airflow}" in (ROOT / "constraints.txt").read_text().split()


@pytest.mark.hadoop
@pytest.mark.long
@pytest.mark.timeout(1500)
def test_the_services_run_as_processes_and_train_an_example_on_yarn(services, tmp_path):
    can_isolate = os.geteuid() == 0 and all(map(shutil.which, ("ip", "unshare", "curl")))
    require(can_isolate, "needs root, for Linux's namespaces, and `ip` and `curl`")
    prepare(tmp_path, services)
    # Everything within ends when its first process does.
    isolated = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    command = [*isolated, sys.executable, "-m", "tests.sites.compose", tmp_path]
    outcome = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)
    assert outcome["run"] == "success"
    assert outcome["applications"] and set(outcome["applications"]) == {"SUCCEEDED"}
    assert outcome["champion"].startswith("hdfs://namenode:8020/headframe/pumps/versions/")

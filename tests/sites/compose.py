"""docker-compose.yml's services as processes, with no container engine. Run it in new network and process namespaces.

Commands, variables, volumes, order and health checks come from the file, and more variables from the Dockerfile.
What the images would bring is stood in for: Hadoop's jars, this Python's Airflow, and PostgreSQL from conda-forge.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from string import Template

import requests

from headframe.infra import parquet
from headframe.infra.processes import spawn
from tests.hadoop_fixtures import locate_with, wait_for
from tests.sites.site import install
from tests.sites.tools import conda, fetched, newest_release, run
from tests.support import ROOT

TOOLS = ("bubblewrap", "postgresql=17", "docker-compose")
# What the entry point of PostgreSQL's image does with its variables.
POSTGRES = """
export PGDATA=/var/lib/postgresql/data
initdb --username "$POSTGRES_USER" --pwfile "$POSTGRES_PASSWORD_FILE" --auth-host scram-sha-256 --encoding UTF8 &&
echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres &&
exec postgres -k ''
"""


def prepare(folder, services):
    """Fetch and lay out all that needs the network."""
    release = newest_release()
    install(folder / "hadoop", release, "/opt/hadoop")
    run(sys.executable, "-m", "headframe.infra.cluster.compose", folder / "conf")
    uv = [Path(sys.executable).with_name("uv"), "pip", "install", "--python", sys.executable]
    driver = fetched(f"psycopg-{sys.implementation.cache_tag}", lambda to: run(*uv, "--target", to, "psycopg[binary]"))
    run(sys.executable, "-m", "venv", "--without-pip", folder / "bare")
    (folder / "hosts").write_text("".join(f"127.0.0.1 {name}\n" for name in ["localhost", *services]))
    (folder / "passwd").write_text("hadoop:x:1000:0::/data:/bin/sh\n")
    paths = {"tools": conda(*TOOLS), "java": release.java_home, "driver": driver}
    (folder / "plan.json").write_text(json.dumps({"services": services, **paths}, default=str))


def image_variables(target, path):
    stage = (ROOT / "infra/docker/Dockerfile").read_text().replace("\\\n", "").partition(f" AS {target}\n")[2]
    lines = re.findall(r"^ENV (.*)", stage.partition("\nFROM ")[0], re.MULTILINE)
    pairs = (pair.split("=", 1) for line in lines for pair in shlex.split(line))
    return {"PATH": path} | {name: Template(value).substitute(PATH=path) for name, value in pairs}


def mirror(folder, mounts):
    """bubblewrap's options to show all of a folder, but leave room for these mount points."""
    for path in sorted(folder.iterdir()):
        if path in mounts or path in (Path("/proc"), Path("/dev")):
            continue
        if any(mount.is_relative_to(path) for mount in mounts):
            yield from mirror(path, mounts)
        else:
            yield from ["--symlink", path.readlink(), path] if path.is_symlink() else ["--bind", path, path]


class Service:
    def __init__(self, folder, name, plan):
        self.name, self.spec, self.log = name, plan["services"][name], folder / f"{name}.log"
        target, self.entrypoint = self.spec.get("build", {}).get("target"), []
        mounts, options = {"/etc/hosts": folder / "hosts"}, ["--chdir", self.spec.get("working_dir", "/")]
        if target:
            mounts |= {"/opt/hadoop": folder / "hadoop", "/etc/hadoop": folder / "conf", "/opt/java": plan["java"]}
            python = Path(sys.executable).parent if target == "airflow" else folder / "bare/bin"
            self.variables = image_variables(target, f"{python}:{os.defpath}") | {"HOME": str(folder)}
        if target == "airflow":
            self.entrypoint = ["airflow"]
            self.variables |= {"AIRFLOW_HOME": "/opt/airflow", "PYTHONPATH": plan["driver"]}
            mounts |= {"/opt/airflow": folder / name, "/opt/airflow/dags/jobs.py": ROOT / "dags/headframe_jobs.py"}
        elif target == "hadoop":
            mounts |= {"/data": folder / name, "/etc/passwd": folder / "passwd"}
            options += ["--unshare-user", "--uid", "1000"]
        else:
            self.entrypoint, self.variables = ["sh", "-c", POSTGRES], {"PATH": f"{plan['tools']}/bin:{os.defpath}"}
            options += ["--unshare-user", "--uid", "65534"]  # PostgreSQL will not run as root.
        self.variables |= self.spec.get("environment", {})
        read_only = set()
        for volume in self.spec.get("volumes", []):
            mounts[volume["target"]] = folder / "volumes" / volume["source"]
            read_only |= {volume["target"]} if volume.get("read_only") else set()
        self.sandbox = [f"{plan['tools']}/bin/bwrap", *mirror(Path("/"), set(map(Path, mounts)))]
        for inside, source in mounts.items():
            if not Path(source).exists():
                source.mkdir(parents=True)
            self.sandbox += ["--ro-bind" if inside in read_only else "--bind", source, inside]
        self.sandbox += ["--dev", "/dev", "--proc", "/proc", *options]
        self.sandbox += ["--unshare-uts", "--hostname", self.spec.get("hostname", name)]

    def run(self):
        """Return once it is healthy, or has ended well if it has no health check."""
        command = [*(self.spec.get("entrypoint") or self.entrypoint), *(self.spec.get("command") or [])]
        process = spawn([*self.sandbox, *command], self.log, env=self.variables)
        if "healthcheck" not in self.spec:
            assert process.wait() == 0, f"{self.name}: {self.log.read_text()[-3000:]}"
            return
        kind, *check = self.spec["healthcheck"]["test"]
        assert kind == "CMD"

        def is_healthy():
            time.sleep(10 if check[0] == "airflow" else 1)
            assert process.poll() is None, f"{self.name}: {self.log.read_text()[-3000:]}"
            return not subprocess.run([*self.sandbox, *check], env=self.variables, capture_output=True).returncode

        wait_for(is_healthy, 400)


def start_all(folder):
    plan = json.loads((folder / "plan.json").read_text())
    services, started = {name: Service(folder, name, plan) for name in plan["services"]}, {}

    def start(service):
        for name in service.spec.get("depends_on", {}):
            wait_for(lambda name=name: started.get(name)).result()
        service.run()

    with ThreadPoolExecutor(len(services)) as pool:
        started.update({name: pool.submit(start, service) for name, service in services.items()})
        for each in started.values():
            each.result()


def train(folder):
    """As someone who follows the file's own instructions."""
    web = requests.Session()
    web.trust_env = False
    [(user, password)] = json.loads((folder / "volumes/secrets/airflow-users.json").read_text()).items()
    token = web.post("http://127.0.0.1:8080/auth/token", json={"username": user, "password": password}).json()
    web.headers["Authorization"] = f"Bearer {token['access_token']}"
    dag = "http://127.0.0.1:8080/api/v2/dags/pumps"
    wait_for(lambda: time.sleep(2) or web.patch(dag, json={"is_paused": False}).ok, 400)
    web.post(f"{dag}/dagRuns", json={"dag_run_id": "first", "logical_date": None}).raise_for_status()

    def ending():
        time.sleep(3)
        with suppress(requests.ConnectionError):
            return {web.get(f"{dag}/dagRuns/first").json()["state"]} & {"success", "failed"}

    [state] = wait_for(ending, 1000)
    applications = web.get("http://127.0.0.1:8088/ws/v1/cluster/apps").json()["apps"] or {}
    pointer = locate_with(
        "hdfs://namenode:8020/headframe/pumps/champion.parquet", user="hadoop", conf_dir=folder / "conf"
    )
    return {
        "run": state,
        "applications": [each["finalStatus"] for each in applications.get("app", [])],
        "champion": parquet.read_file(pointer)["path"][0].as_py() if pointer.exists() else "",
    }


if __name__ == "__main__":
    run("ip", "link", "set", "lo", "up")
    # `unshare --mount-proc` has given this process mounts of its own.
    run("mount", "--bind", Path(sys.argv[1]) / "hosts", "/etc/hosts")
    start_all(Path(sys.argv[1]))
    print(json.dumps(train(Path(sys.argv[1]))))

"""`headframe up`."""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from headframe.cli.options import Commands, add_command, add_store
from headframe.schemas.errors import HeadframeError


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "up", up)
    parser.add_argument("jobs", nargs="?", default=".", type=Path, metavar="JOBS_DIR", help="default: this folder")
    parser.add_argument(
        "--hadoop", action="store_true", help="train on the cluster of --store, or else start one on this machine"
    )
    parser.add_argument("--once", action="store_true", help="run each job's DAG once, with no server, and exit")
    parser.add_argument("--port", type=int, default=8080, help="default: 8080")
    parser.add_argument(
        "--home", type=Path, default=".headframe/airflow", help="for Airflow's own files (default: %(default)s)"
    )
    add_store(parser)


def up(options: argparse.Namespace) -> int:
    """Start Airflow and its UI on this machine, with a folder's job files loaded."""
    if not options.jobs.is_dir():
        raise HeadframeError(f"{options.jobs} is not a folder. Give the folder that holds your job files.")
    with _dag_variables(options) as variables:
        return _once(options, variables) if options.once else _serve(options, variables)


def _serve(options: argparse.Namespace, variables: dict[str, str]) -> int:
    from headframe.local_airflow import USER, LocalAirflow

    airflow = LocalAirflow(options.home, options.port, variables)
    print("Starting Airflow...", file=sys.stderr)
    with airflow.serve():
        print(f"Airflow   {airflow.url}")
        print(f"User      {USER}")
        print(f"Password  {airflow.password()}")
        print(f"Jobs      {variables['HEADFRAME_JOBS']}")
        print(f"Store     {variables['HEADFRAME_STORE']}")
        print("Ctrl-C stops it.", flush=True)
        with suppress(KeyboardInterrupt):
            while True:
                airflow.check()
                time.sleep(1)
        print("Stopping...", file=sys.stderr)
    return 0


def _once(options: argparse.Namespace, variables: dict[str, str]) -> int:
    from headframe.local_airflow import LocalAirflow

    # Never the lasting home, where these runs' asset events would later start real ones.
    airflow = LocalAirflow(Path(tempfile.mkdtemp(prefix="headframe-airflow-")), options.port, variables)
    if airflow.run_once():
        raise HeadframeError(f"Not every job ran. Airflow's log is {airflow.log('once')}.")
    shutil.rmtree(airflow.home)
    print(f"The models, metrics and reports are in {variables['HEADFRAME_STORE']}")
    return 0


@contextmanager
def _dag_variables(options: argparse.Namespace) -> Iterator[dict[str, str]]:
    """What dags/headframe_jobs.py reads from its environment."""
    from headframe.store import open_store

    with ExitStack() as started:
        store = options.store
        if options.hadoop and not store:
            from headframe.infra.cluster import Cluster

            cluster = Cluster()
            if not any(daemon.process() for daemon in cluster.daemons()):
                started.callback(cluster.stop)
            cluster.start()
            store = cluster.store
        store = open_store(store).uri
        variables = {"HEADFRAME_JOBS": str(options.jobs.absolute()), "HEADFRAME_STORE": store}
        if options.hadoop:
            if "://" not in store:
                raise HeadframeError("--hadoop needs a store on HDFS. Leave out --store, or give an hdfs:// URI.")
            connection = json.dumps({"conn_type": "headframe", "extra": {"store": store}})
            variables |= {"HEADFRAME_CONNECTION": "headframe", "AIRFLOW_CONN_HEADFRAME": connection}
        yield variables

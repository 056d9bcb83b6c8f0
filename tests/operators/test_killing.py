"""However Airflow stops a task, its YARN application stops too."""

import os
import signal

import psutil
import pytest

from headframe.infra.hadoop.settings import settings_for
from headframe.infra.hadoop.yarn import Yarn
from tests.operators.session import wait_for, write_chi_job

pytestmark = [pytest.mark.airflow, pytest.mark.hadoop]


@pytest.fixture
def stall(airflow, cluster_connection, tmp_path):
    """Starts a run with these task options, and gives it with the id of its YARN application."""

    def start(options=""):
        write_chi_job(tmp_path / "job.yaml", "unread.csv")
        airflow.add_dag_file(
            cluster_connection,
            f"""
            # An Airflow DAG.
            from datetime import timedelta
            from tests.operators.stalling import stalling_dag

            dag = stalling_dag("{cluster_connection}", "{tmp_path}", "{cluster_connection}", {options})
            """,
        )
        run = airflow.trigger(cluster_connection)
        return run, wait_for("the link to YARN", lambda: application_of(run))

    return start


@pytest.fixture
def state_of(hadoop_store):
    yarn = Yarn(settings_for(hadoop_store).resource_managers())
    return lambda application: yarn.application(application)["state"]


def application_of(run):
    return (run.link("stage", "YARN application") or "").rpartition("/")[2]


def mark_failed(run):
    run.airflow.call("PATCH", f"{run.path}/taskInstances/stage", new_state="failed")


@pytest.mark.long
def test_mark_failed(stall, state_of):
    run, application = stall()
    assert state_of(application) != "KILLED"
    mark_failed(run)
    wait_for("YARN to kill it", lambda: state_of(application) == "KILLED", 90)


@pytest.mark.long
def test_timeout(stall, state_of):
    run, application = stall("execution_timeout=timedelta(seconds=45)")
    assert "AirflowTaskTimeout" in run.ends_in("failed").log()
    assert state_of(application) == "KILLED"


@pytest.mark.long
def test_the_retry_of_a_dead_worker_kills_the_first_application_before_it_submits(stall, state_of, tmp_path):
    run, first = stall("retries=1, retry_delay=1")
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
    wait_for("the retry", lambda: application_of(run) not in ("", first))
    second = application_of(run)
    assert (state_of(first), state_of(second) == "KILLED") == ("KILLED", False)
    mark_failed(run)
    wait_for("YARN to kill it", lambda: state_of(second) == "KILLED", 90)


@pytest.mark.long
def test_a_deferred_task_frees_its_worker_outlives_its_triggerer_and_kills_its_job_when_failed(
    stall, state_of, airflow, tmp_path
):
    run, application = stall("deferrable=True")
    wait_for("the task to defer", lambda: run.tasks("state")["stage"] == "deferred")
    wait_for("the worker to go", lambda: not psutil.pid_exists(int((tmp_path / "pid").read_text())), 60)

    def watchers():
        return run.log().count(f"Waiting for {application}")

    wait_for("the trigger", watchers)
    airflow.stop_server("triggerer")
    wait_for("the next triggerer", lambda: watchers() > 1)
    assert (run.tasks("state")["stage"], state_of(application)) == ("deferred", "RUNNING")
    mark_failed(run)
    wait_for("YARN to kill it", lambda: state_of(application) == "KILLED", 90)


@pytest.mark.long
def test_a_deferred_task_times_out(stall, state_of):
    run, application = stall("deferrable=True, execution_timeout=timedelta(seconds=45)")
    run.ends_in("failed")
    wait_for("YARN to kill it", lambda: state_of(application) == "KILLED", 90)

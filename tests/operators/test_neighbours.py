"""Beside other teams' DAGs, and while job files change."""

import json
import sqlite3

import pytest

import headframe
from tests.operators.session import THREE_LINES, wait_for, write_chi_job, write_curve_job, write_line

pytestmark = pytest.mark.airflow

NEIGHBOURS = """
from airflow.sdk import DAG, Asset, task

with DAG("producer"):
    @task(outlets=[Asset("orders", uri="file://{folder}/orders", group="lake", extra={{"team": "sales"}})])
    def export():
        pass

    export()

with DAG("quality"):
    @task
    def check():
        import great_expectations as gx

        sources = gx.get_context(mode="ephemeral").data_sources
        database = sources.add_sqlite("db", connection_string="sqlite:///{folder}/shop.db")
        batch = database.add_table_asset("orders", "orders").add_batch_definition_whole_table("all").get_batch()
        return batch.validate(gx.expectations.ExpectColumnMaxToBeBetween(column="n", max_value=5)).result

    check()
"""


@pytest.mark.long
def test_a_producer_and_a_user_of_gx_on_sql_work_as_before_and_the_producers_date_is_ours(airflow, tmp_path):
    sqlite3.connect(tmp_path / "shop.db").executescript("create table orders as select 7 as n")
    write_line(tmp_path / "2020-03-02.csv")
    schedule = {"assets": [f"file://{tmp_path}/orders"], "timezone": "Asia/Tokyo"}
    write_curve_job(airflow.jobs / "consumer.yaml", tmp_path / "{{ ds }}.csv", schedule=schedule, score={})
    airflow.add_dag_file("neighbours", NEIGHBOURS.format(folder=tmp_path))
    airflow.unpause("consumer")

    airflow.trigger("producer", logical_date="2020-03-01T20:00:00Z").ends_in("success")
    checked = airflow.trigger("quality")
    assert airflow.nth_run("consumer", 1).ends_in("success").result()["promoted"]
    assert "2020-03-02" in airflow.nth_run("consumer.score", 1).ends_in("success").result("score")["path"]
    assert checked.ends_in("success").result("check") == {"observed_value": 7}
    [asset] = airflow.call("GET", "assets?uri_pattern=orders")["assets"]
    assert (asset["name"], asset["group"], asset["extra"]) == ("orders", "lake", {"team": "sales"})


@pytest.mark.long
def test_the_connection_form_has_our_fields(airflow):
    hooks = airflow.web.get(f"{airflow.url}/ui/connections/hook_meta").json()
    [ours] = [hook for hook in hooks if hook["hook_name"] == "Headframe"]
    assert {"store", "yarn"} <= ours["extra_fields"].keys()
    assert ours["standard_fields"]["login"]["title"] == "Hadoop user"


@pytest.mark.long
@pytest.mark.parametrize("edit", ["broken", "another algorithm"])
def test_a_run_keeps_its_settings_whatever_becomes_of_its_job_file(airflow, tmp_path, edit):
    name = edit.replace(" ", "_")
    write_line(tmp_path / "line.csv")
    job = write_curve_job(tmp_path / f"{name}.yaml", "line.csv")
    airflow.add_dag_file(
        name,
        f"""
        # An Airflow DAG file whose `validate` waits to be let go.
        import os, time
        from headframe.dags import load_dags

        def pause(context):
            while context["ti"].task_id == "validate" and not os.path.exists("{tmp_path}/go"):
                time.sleep(0.2)

        globals().update(load_dags("{tmp_path}", default_args={{"pre_execute": pause}}))
        """,
    )
    run = airflow.trigger(name)
    wait_for("validate", lambda: run.tasks("state").get("validate") == "running")
    if edit == "broken":
        job.write_text("{{{")
        wait_for("the fault", lambda: airflow.request("GET", f"dags/_broken_{name}_yaml").ok)
    else:
        write_chi_job(job, "line.csv")
        wait_for("the new graph", lambda: "classify" in run.tasks("state"))
    (tmp_path / "go").touch()
    assert run.ends_in("success").result()["promoted"]
    assert airflow.registry(name).champion().manifest["job"]["algorithm"] == "curve"
    job.unlink()
    wait_for("the fault to go", lambda: not airflow.call("GET", "dags?tags=broken")["dags"])


@pytest.mark.long
def test_a_backfill_of_scoring_reads_its_own_day_in_the_jobs_zone(airflow, tmp_path):
    write_line(tmp_path / "line.csv")
    write_line(tmp_path / "2020-01-01.csv", rows=30)
    scoring = {"path": "{{ ds }}.csv", "schedule": "0 1 1 1 *"}
    job = write_curve_job(tmp_path / "daily.yaml", "line.csv", schedule={"timezone": "Asia/Tokyo"}, score=scoring)
    headframe.run(job, store=airflow.store)
    airflow.add_dag_file("daily", THREE_LINES.replace(', conn_id="{conn_id}"', "").format(folder=tmp_path))
    airflow.unpause("daily.score")
    dates = {"from_date": "2019-12-31T00:00:00Z", "to_date": "2020-01-01T00:00:00Z"}
    airflow.call("POST", "backfills", dag_id="daily.score", **dates)
    kinds = [run["run_type"] for run in airflow.runs("daily.score")]
    assert airflow.nth_run("daily.score", kinds.index("backfill") + 1).ends_in("success").result("score")["rows"] == 30


@pytest.mark.long
def test_two_teams_cannot_share_one_jobs_folder(airflow, tmp_path):
    for team in ("north", "south"):
        (tmp_path / team).mkdir()
        write_curve_job(tmp_path / team / "sales.yaml", "absent.csv")
        options = f"{json.dumps(str(tmp_path / team))}, prefix='{team}.'"
        airflow.add_dag_file(team, THREE_LINES.replace('"{folder}", conn_id="{conn_id}"', options))
    assert airflow.trigger("north.sales").ends_in("failed").tasks("state")["start"] == "success"
    assert "belongs to the DAG north.sales" in airflow.trigger("south.sales").ends_in("failed").report()

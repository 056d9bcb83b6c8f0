"""In an Airflow that defers by default, keeps XComs in files, and reports lineage."""

import json
import secrets

import pytest

import headframe
from headframe.infra.storage import locate
from headframe.registry import Registry
from tests.operators.session import THREE_LINES, running_airflow, write_curve_job, write_line

pytestmark = [pytest.mark.airflow, pytest.mark.hadoop, pytest.mark.long]

SETTINGS = """
[api]
secret_key = {secret}
[api_auth]
jwt_secret = {secret}
[core]
xcom_backend = airflow.providers.common.io.xcom.backend.XComObjectStorageBackend
[common.io]
xcom_objectstorage_path = file://{folder}/xcom
xcom_objectstorage_threshold = 0
[operators]
default_deferrable = True
[openlineage]
transport = {{"type": "file", "log_file_path": "{folder}/lineage.jsonl", "append": true}}
"""


@pytest.fixture
def airflow(tmp_path):
    (tmp_path / ".headframe/airflow").mkdir(parents=True)
    (tmp_path / ".headframe/airflow/airflow.cfg").write_text(
        SETTINGS.format(folder=tmp_path, secret=secrets.token_hex(32))
    )
    with running_airflow(tmp_path) as airflow:
        yield airflow


@pytest.mark.timeout(1200)
def test_a_deferred_run_trains_the_local_model_scores_and_is_shown_and_reported(
    airflow, cluster_connection, hadoop_store, tmp_path
):
    write_line(tmp_path / "line.csv")
    (data := locate(hadoop_store) / "line.csv").write_bytes((tmp_path / "line.csv").read_bytes())
    job = write_curve_job(tmp_path / "line.yaml", data.uri, score={})
    airflow.add_dag_file("line", THREE_LINES.format(folder=tmp_path, conn_id=cluster_connection))

    run = airflow.trigger("line").ends_in("success")
    scoring = airflow.nth_run("line.score", 1).ends_in("success")
    assert all("Waiting for application_" in each.log() for each in (run, scoring))
    champion = Registry(locate(hadoop_store) / "line").resolve()
    assert champion.manifest["metrics"] == headframe.run(job, store=tmp_path / "local").metrics
    assert all(step["seconds"] > 2 for step in champion.manifest["steps"] if step["name"] == "fit")
    assert "Scored 400 rows" in scoring.report() and "Passed the gate" in run.report()
    assert champion.name in airflow.page("line/models").text and list((tmp_path / "xcom").iterdir())

    events = map(json.loads, (tmp_path / "lineage.jsonl").read_text().splitlines())
    ends = {event["job"]["name"]: event for event in events if event["eventType"] == "COMPLETE"}
    for task, output in [("line.publish", "line"), ("line.score.score", "line/scores")]:
        read, written = (
            [each["namespace"] + each["name"] for each in ends[task][key]] for key in ("inputs", "outputs")
        )
        assert data.uri in read and written == [f"{hadoop_store}/{output}"]

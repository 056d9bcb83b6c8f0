"""The scoring DAG, under the real scheduler and on a real cluster."""

import pyarrow as pa
import pytest

import headframe
from headframe.infra import parquet
from headframe.infra.storage import locate
from headframe.operators.account import announce
from tests.operators.session import MARKUP, THREE_LINES, write_chi_job, write_points

pytestmark = [pytest.mark.airflow, pytest.mark.hadoop]


@pytest.mark.long
def test_an_empty_feature_fails_the_task_until_the_form_accepts_it(airflow, cluster_connection, hadoop_store, tmp_path):
    home, new = locate(hadoop_store) / "guarded", locate(hadoop_store) / "new.parquet"
    parquet.write_file(new, pa.table({MARKUP: [0.2, 0.7] * 50, "y": pa.nulls(100, pa.float64())}))
    write_points(tmp_path / "points.csv")
    job = write_chi_job(tmp_path / "guarded.yaml", "points.csv", score={"path": new.uri})
    announce(home, headframe.run(job, store=hadoop_store).version)  # Or the watcher would start a run of its own.
    airflow.add_dag_file("guarded", THREE_LINES.format(folder=tmp_path, conn_id=cluster_connection))

    stopped = airflow.trigger("guarded.score").ends_in("failed")
    assert "'y' is missing in 100% of rows" in stopped.log() and stopped.link("score", "YARN application")
    assert not list((home / "scores").files())

    accepted = airflow.trigger("guarded.score", {"drift.accept": True}).ends_in("success")
    scored = accepted.result("score")
    assert len(parquet.read_table(locate(scored["path"]))) == 100
    assert "'y' is missing" in accepted.get()["note"]
    findings = parquet.read_file(locate(scored["findings"])).to_pylist()
    assert ("missing_gained", "y") in [(row["rule"], row["column"]) for row in findings if not row["success"]]
    assert parquet.read_table(home / "scoring/runs")["outcome"].to_pylist() == ["stopped", "accepted"]

"""Under the real scheduler, on the local engine."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime

import duckdb
import psutil
import pyarrow.parquet as pq
import pytest
import requests

import headframe
from headframe.cli import main
from tests.operators.session import MARKUP, THREE_LINES, wait_for, write_chi_job, write_points
from tests.registry.drivers import line_job

pytestmark = pytest.mark.airflow


@pytest.fixture(scope="module")
def nightly(airflow):
    """A job file dropped into the folder, its first champion, and a run on good data."""
    write_points(airflow.jobs / "points.csv")
    write_points(airflow.jobs / "new.csv", rows=50)
    job = write_chi_job(airflow.jobs / "nightly.yaml", "points.csv", score={"path": "new.csv"})
    first = headframe.run(job, store=airflow.store).version
    airflow.nth_run("nightly.score", 1).ends_in("success")  # Of that champion, which no task announced.
    return first, airflow.trigger("nightly", {"params.labels": 5}).ends_in("success")


def versions_that_scored(run):
    return duckdb.sql(f"select version, count(*) from '{run.result('score')['path']}/*.parquet' group by 1").fetchall()


def test_good_data_promotes_noise_does_not_rollback_restores_and_the_asset_starts_scoring(airflow, nightly):
    (first, good), registry = nightly, airflow.registry("nightly")
    second = good.result()["version"]
    assert registry.champion().name == second
    assert registry.champion().manifest["job"]["params"]["labels"] == 5
    assert good.tasks("state")["select"] == "skipped"
    assert versions_that_scored(airflow.nth_run("nightly.score", 2).ends_in("success")) == [(second, 50)]

    write_points(airflow.jobs / "points.csv", noise=0.45)
    noisy = airflow.trigger("nightly").ends_in("success")
    third = noisy.result()["version"]
    assert [version.name for version in registry.versions()] == [first, second, third]
    assert registry.champion().name == second
    assert (good.tasks("state")["not_promoted"], noisy.tasks("state")["not_promoted"]) == ("skipped", "failed")
    assert noisy.tasks("state")["promote"] == "skipped"
    assert noisy.get()["note"].startswith(f"**Refused {third}.** Its auc")
    assert not (registry.home / "_work").children()

    reason = "{{ 7 * 7 }} $(id) '\""
    rollback = airflow.trigger("nightly.champion", {"action": "rollback", "reason": reason}).ends_in("success")
    assert registry.champion().name == first
    assert next(registry.history.newest_first()).reason.endswith(f"by admin. {reason}")
    # The next scoring run, since the refusal started none.
    assert versions_that_scored(airflow.nth_run("nightly.score", 3).ends_in("success")) == [(first, 50)]

    airflow.trigger("nightly.champion", {"action": "promote", "version": third}).ends_in("success")
    assert registry.champion().name == third
    assert rollback.clear("change").ends_in("success").tasks("state") == {"change": "skipped"}
    assert registry.champion().name == third


def test_pages_need_a_login_and_show_markup_as_text(airflow, nightly):
    _, run = nightly
    stranger = requests.Session()
    stranger.trust_env = False
    for path in (run.link("publish", "Report"), "/headframe/nightly/models"):
        assert stranger.get(airflow.url + path).status_code == 401
        assert stranger.get(airflow.url + path, cookies={"_token": "expired"}).status_code in (401, 403)
        page = airflow.web.get(airflow.url + path)
        assert run.result()["version"] in page.text
        assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert page.headers["Cache-Control"] == "no-store"
    forged = airflow.web.post(f"{airflow.url}/headframe/nightly.champion/change", data={"action": "rollback"})
    assert forged.status_code == 403

    missing = airflow.web.get(f"{airflow.url}/headframe/nightly/report", params={"version": f"../{MARKUP}"})
    assert missing.status_code == 404
    assert "There is no report of ../&lt;img" in missing.text


VIEWERS_TOKEN = """
from airflow.api_fastapi.app import create_auth_manager
from airflow.api_fastapi.auth.managers.simple.user import SimpleAuthManagerUser

print(create_auth_manager().generate_jwt(SimpleAuthManagerUser(username="guest", role="viewer")))
"""


def test_a_viewer_sees_the_models_but_cannot_change_them(airflow, nightly):
    home = os.environ | {"AIRFLOW_HOME": str(airflow.home)}
    token = subprocess.check_output([sys.executable, "-c", VIEWERS_TOKEN], env=home, text=True).split()[-1]
    pages, viewer = f"{airflow.url}/headframe", {"Authorization": f"Bearer {token}"}
    assert "/confirm?" in airflow.page("nightly/models").text
    seen = airflow.web.get(f"{pages}/nightly/models", headers=viewer)
    assert seen.ok and nightly[0] in seen.text and "/confirm?" not in seen.text
    assert airflow.web.get(f"{pages}/nightly.champion/confirm?action=hold", headers=viewer).status_code == 403
    refused = airflow.web.post(f"{pages}/nightly.champion/change", headers=viewer)
    assert refused.status_code == 403 and "own page" not in refused.text


def test_a_form_cannot_reach_outside_the_store(airflow, nightly):
    refused = airflow.request("POST", "dags/nightly/dagRuns", logical_date=None, conf={"params.fusion": "{{ 1 }}"})
    assert refused.status_code == 400
    elsewhere = airflow.trigger("nightly", {"source.path": "new.csv"})
    escape = airflow.trigger("nightly.champion", {"action": "promote", "version": "../../other"})
    assert "A run cannot set 'source.path'" in elsewhere.ends_in("failed").log()
    assert "'../../other' is not a usable name" in escape.ends_in("failed").log()


@pytest.mark.long
def test_a_backfill_reads_its_own_day_resumes_when_cleared_and_notifies_of_its_refusal(airflow, tmp_path):
    for day in ("2020-01-01", "2020-06-01"):
        write_points(tmp_path / f"{day}.csv")
    job = write_chi_job(tmp_path / "dated.yaml", "{{ ds }}.csv", schedule="0 0 1 1 *")
    champion = headframe.run(job, store=airflow.store, data_time=datetime(2020, 6, 1, tzinfo=UTC)).version
    airflow.add_dag_file(
        "dated",
        f"""
        # An Airflow DAG file whose `weigh` fails the first time.
        from datetime import datetime
        from pathlib import Path
        from headframe.dags import load_dags

        def stumble(context):
            assert (context["ti"].task_id, context["ti"].try_number) != ("weigh", 1)

        def notify(context):
            Path("{tmp_path}/refusal").write_text(context["reason"])

        # Ended, so that unpausing it starts no scheduled run ahead of the backfill.
        options = dict(end_date=datetime(2020, 12, 31), default_args={{"pre_execute": stumble}})
        globals().update(load_dags("{tmp_path}", on_refusal=notify, **options))
        """,
    )
    airflow.unpause("dated")
    airflow.call("POST", "backfills", dag_id="dated", from_date="2020-01-01T00:00:00Z", to_date="2020-01-02T00:00:00Z")
    run = airflow.nth_run("dated", 1).ends_in("failed")

    write_chi_job(job, "{{ ds }}.csv", schedule="0 0 1 1 *", seed=7)
    run.clear("weigh").ends_in("success")
    tries = run.tasks("try_number")
    assert [tries[task] for task in ("start", "stage", "build", "weigh")] == [1, 1, 1, 2]
    manifest = airflow.registry("dated").resolve(run.result()["version"]).manifest
    assert (manifest["files"][0]["path"], manifest["job"]["seed"]) == (f"{tmp_path}/2020-01-01.csv", 0)
    assert airflow.registry("dated").champion().name == champion
    assert "older than the champion's" in (tmp_path / "refusal").read_text()


@pytest.mark.long
def test_a_held_champion_stays_goes_stale_with_a_notification_and_is_released(airflow, tmp_path):
    data, told = tmp_path / "line.parquet", tmp_path / "told"
    job = line_job(tmp_path, promote={"stale_after": 1}) | {"name": "kept"}
    (tmp_path / "kept.yaml").write_text(json.dumps(job))
    first, registry = headframe.run(job, store=airflow.store).version, airflow.registry("kept")
    airflow.add_dag_file(
        "kept",
        f"""
        # An Airflow DAG file that is told of a stale champion.
        from headframe.dags import load_dags

        def notify(context):
            with open("{told}", "a") as file:
                print(repr(context["reason"]), file=file)

        globals().update(load_dags("{tmp_path}", on_stale=notify))
        """,
    )
    airflow.trigger("kept.champion", {"action": "promote", "version": first, "hold": True}).ends_in("success")
    note = airflow.trigger("kept").ends_in("success").get()["note"]
    assert note.startswith("**Held") and "pinned" in note and registry.champion().name == first
    assert "unreplaced for 1 run." in told.read_text()

    pq.write_table(pq.read_table(data)[:50], data)
    assert "rows_lost" in airflow.trigger("kept").ends_in("failed").get()["note"]
    wait_for("the second notification", lambda: "unreplaced for 2 runs" in told.read_text(), seconds=60)

    airflow.trigger("kept.champion", {"action": "release"}).ends_in("success")
    assert not registry.history.latest().pinned


@pytest.mark.long
def test_operators_serve_a_dag_of_ones_own_and_a_loop_shows_its_iterations(airflow, tmp_path):
    (tmp_path / "baskets.dat").write_text("tea,jam\ntea,jam,bread\ntea\nbread,jam\n" * 10)
    job = {"name": "shop", "algorithm": "apriori", "source": {"path": "baskets.dat"}, "params": {"min_support": 0.4}}
    (tmp_path / "shop.yaml").write_text(json.dumps(job))
    airflow.add_dag_file(
        "own",
        f"""
        from airflow.sdk import DAG
        from headframe.operators.scoring import ScoreOperator
        from headframe.operators.training import train

        with DAG("own"):
            job = "{tmp_path}/shop.yaml"
            train(job, overrides={{"params.method": "k_phase"}}) >> ScoreOperator(task_id="score", job_file=job)
        """,
    )
    run = airflow.trigger("own", {"anything": "else"}).ends_in("success")
    steps = [step["name"] for step in airflow.registry("shop").champion().manifest["steps"]]
    iterations = [step for step in steps if step.startswith("k_phase-")]
    assert list(run.result("shop.k_phase")["iterations"]) == iterations and len(iterations) > 1
    assert f"::group::k_phase, iteration {len(iterations)}" in run.log()
    assert run.result("score")["rows"] == 40


def test_a_bad_connection_is_explained_without_its_secrets(airflow, tmp_path):
    extra = json.dumps({"store": str(tmp_path), "yarn": "http://me:tr0ub4dor@127.0.0.1"})
    airflow.call("POST", "connections", connection_id="careless", conn_type="generic", extra=extra)
    write_chi_job(tmp_path / "careless.yaml", "points.csv")
    airflow.add_dag_file("careless", THREE_LINES.format(folder=tmp_path, conn_id="careless"))
    log = airflow.trigger("careless.champion").ends_in("failed").log()
    assert "The connection 'careless', extra.yarn: give http://HOST:PORT" in log
    assert "tr0ub4dor" not in log


@pytest.mark.long
def test_a_broken_file_shows_until_it_is_mended(airflow):
    def broken():
        return [dag["dag_display_name"] for dag in airflow.call("GET", "dags?tags=broken")["dags"]]

    write_chi_job(airflow.jobs / "typo.yaml", "points.csv", sead=1)
    assert wait_for("the fault", broken) == ["typo.yaml is broken: unknown key 'sead'. Did you mean 'seed'?"]
    airflow.nth_run("_broken_typo_yaml", 1).ends_in("failed")
    write_chi_job(airflow.jobs / "typo.yaml", "points.csv", seed=1)
    airflow.unpause("typo")
    wait_for("the fault to go", lambda: not broken())


def test_it_listens_on_loopback_alone_and_keeps_its_files_private(airflow):
    listening = set()
    for process in airflow.process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            listening |= {socket.laddr.ip for socket in process.net_connections() if socket.status == "LISTEN"}
    assert listening == {"127.0.0.1"}
    assert not airflow.home.stat().st_mode & 0o077


def test_a_second_up_is_refused(airflow, tmp_path, capfd):
    assert main(["up", "--home", str(airflow.home), "--port", airflow.url.rpartition(":")[2]]) == 1
    assert "Another `headframe up` uses" in capfd.readouterr().err
    assert main(["up", "--home", str(tmp_path), "--port", airflow.url.rpartition(":")[2]]) == 1
    assert "is taken" in capfd.readouterr().err

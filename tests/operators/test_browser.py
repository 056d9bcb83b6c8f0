"""In Chromium, on real HDFS and YARN."""

import re
import shutil

import duckdb
import pytest
from playwright.sync_api import expect, sync_playwright

import headframe
from headframe.infra.storage import locate
from tests.operators.session import MARKUP, THREE_LINES, write_chi_job, write_points
from tests.support import require

pytestmark = [pytest.mark.airflow, pytest.mark.hadoop]

PATIENCE_MS = 120_000


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require(chromium, "Chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1800, "height": 1000}, locale="en-US")
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield page
        browser.close()


def rules_in(folder):
    return duckdb.sql(f"select * exclude (version) from '{folder}/model/rules/*.parquet'").fetchall()


def test_a_run_from_the_form_succeeds_on_hadoop_with_the_local_model_and_its_report_opens(
    page, airflow, cluster_connection, hadoop_cluster, tmp_path
):
    write_points(tmp_path / "points.csv")
    job = write_chi_job(tmp_path / "points.yaml", "points.csv", splits=2)
    airflow.add_dag_file("points", THREE_LINES.format(folder=tmp_path, conn_id=cluster_connection))
    airflow.unpause("points")

    page.goto(airflow.url)
    page.fill("input[name=username]", airflow.user)
    page.fill("input[name=password]", airflow.password)
    page.click("button[type=submit]")
    page.get_by_role("link", name="Dags").first.wait_for()
    page.goto(f"{airflow.url}/dags/points")
    page.get_by_test_id("trigger-dag-button").click()
    page.fill("input[name='element_params.labels']", "4")
    page.keyboard.press("Tab")
    page.get_by_test_id("trigger-dag-submit").click()
    page.wait_for_url("**/runs/**")
    # Rather than have the UI poll for minutes, on cores that the cluster needs.
    run_page = page.url
    page.goto("about:blank")
    run = airflow.nth_run("points", 1).ends_in("success")

    page.goto(run_page)
    expect(page.get_by_test_id("header-card")).to_contain_text("Success")
    page.locator("a[href$='/plugin/report']").click()
    report = page.frame_locator("iframe[title=Report]")
    expect(report.locator("body")).to_contain_text(run.result()["version"])
    expect(report.locator("body")).to_contain_text(MARKUP)
    assert report.locator("img[src=x]").count() == 0

    assert re.fullmatch(
        rf"{hadoop_cluster.url('yarn')}/cluster/app/application_\w+", run.link("build", "YARN application")
    )
    assert "tr0ub4dor" not in run.log()

    # DuckDB has no HDFS client, so it reads a copy.
    copy = tmp_path / "copy" / "model" / "rules"
    copy.mkdir(parents=True)
    for file in (locate(run.result()["path"]) / "model/rules").files():
        (copy / file.location.name).write_bytes(file.location.read_bytes())
    local = headframe.run(job, store=tmp_path / "store", overrides={"params.labels": 4})
    assert rules_in(tmp_path / "copy") == rules_in(local.path)
    assert len(rules_in(local.path)) > 3 * 3  # More than the default three labels allow.

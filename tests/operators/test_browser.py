"""In Chromium."""

import re

import duckdb
import pytest
from playwright.sync_api import expect

import headframe
from headframe.infra.storage import locate
from tests.operators.browser import open_tab, submit_form
from tests.operators.session import MARKUP, THREE_LINES, write_chi_job, write_curve_job, write_line, write_points

pytestmark = pytest.mark.airflow


def rules_in(folder):
    return duckdb.sql(f"select * exclude (version) from '{folder}/model/rules/*.parquet'").fetchall()


@pytest.mark.hadoop
@pytest.mark.long
def test_a_run_from_the_form_succeeds_on_hadoop_with_the_local_model_and_its_report_opens(
    page, airflow, cluster_connection, hadoop_cluster, tmp_path
):
    write_points(tmp_path / "points.csv")
    job = write_chi_job(tmp_path / "points.yaml", "points.csv", splits=2)
    airflow.add_dag_file("points", THREE_LINES.format(folder=tmp_path, conn_id=cluster_connection))
    airflow.unpause("points")

    run_page = submit_form(page, airflow, "points", {"params.labels": "4"})
    run = airflow.nth_run("points", 1).ends_in("success")

    page.goto(run_page)
    report = open_tab(page, "Report")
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


@pytest.mark.long
def test_the_form_names_what_it_cannot_take_in_the_runs_report_tab(page, airflow):
    write_curve_job(airflow.jobs / "typed.yaml", "unread.csv")
    airflow.unpause("typed")
    for typed, message in [
        ({"params.confidence": "60"}, "params.confidence: Input should be less than 1, not 60"),
        ({"params.confidence": "0,3"}, "params.confidence: write 0,3 with a point"),
        ({"evaluate.folds": "5"}, "evaluate.holdout and evaluate.folds are both set"),
    ]:
        page.goto(submit_form(page, airflow, "typed", typed))
        report = open_tab(page, "Report").locator("body")
        expect(report).to_contain_text("Failed in start")
        expect(report).to_contain_text(message)


@pytest.mark.long
def test_a_failed_run_shows_file_line_and_value_only_in_its_report_and_succeeds_once_mended(page, airflow):
    data, rule = airflow.jobs / "people.csv", {"column": "email", "regex": "^[a-z]+[0-9]+$"}
    rows = [f"{n},{2 * n + n % 3},user{n}" for n in range(200)]
    data.write_text("\n".join(["x,y,email", "", *rows[:9], "9,18,jo@example.com", *rows[10:]]))
    expected = [{"expect_column_values_to_match_regex": rule}]
    write_curve_job(airflow.jobs / "people.yaml", data, expect=expected, schedule={"retries": 2})

    run = airflow.trigger("people").ends_in("failed")
    page.goto(f"{airflow.url}/dags/people/runs/{run.run_id}")
    report = open_tab(page, "Report").locator("body")
    expect(report).to_contain_text("Stopped by validation")
    expect(report).to_contain_text(f"'jo@example.com' in line 12 of {data}")
    page.goto("about:blank")
    assert f"in line 12 of {data}" in run.log() and "Left out 'email'" in run.log()
    assert "jo@example" not in run.log() + str(run.get()["note"])
    assert run.tasks("try_number")["validate"] == 1

    data.write_text("\n".join(["x,y,email", *rows]))
    assert "Passed the gate" in run.clear("validate").ends_in("success").report()


@pytest.mark.long
def test_the_models_page_shows_versions_of_the_command_and_changes_the_champion(page, airflow):
    job, registry = write_curve_job(airflow.jobs / "priced.yaml", "prices.csv"), airflow.registry("priced")
    versions = []
    for seed, noise in enumerate([0.2, 0.1]):
        write_line(airflow.jobs / "prices.csv", seed, noise)
        versions.append(headframe.run(job, store=airflow.store, overrides={"seed": seed}).version)
    headframe.score("priced", airflow.jobs / "prices.csv", airflow.jobs / "scored", store=airflow.store)
    first, second = versions
    airflow.unpause("priced")
    page.goto(f"{airflow.url}/dags/priced")
    models = open_tab(page, "Models")
    champion = models.locator("#champion")
    expect(champion).to_contain_text(second)
    expect(models.locator("#scores")).to_contain_text("400")
    expect(models.locator(".compared tr", has_text="seed")).to_have_text(re.compile(r"seed\s*1\s*0"))

    def confirm(button, reason=""):
        models.get_by_role("link", name=button, exact=True).click()
        models.get_by_label("Reason").fill(reason)
        models.get_by_role("button", name=button).click()

    confirm("Roll back", MARKUP)
    expect(champion).to_contain_text(first)
    expect(models.locator("body")).to_contain_text(f". {MARKUP}")
    confirm("Hold")
    expect(champion).to_contain_text("on hold")
    confirm("Release")
    expect(champion.get_by_role("link", name="Hold")).to_be_visible()
    assert not registry.history.latest().pinned
    confirm("Promote")
    expect(champion).to_contain_text(second)

    # Someone else acts while the confirmation is open.
    models.get_by_role("link", name="Roll back").click()
    expect(models.get_by_role("button", name="Roll back")).to_be_visible()
    headframe.promote("priced", first, store=airflow.store)
    models.get_by_role("button", name="Roll back").click()
    expect(models.locator("body")).to_contain_text(f"the champion has become {first}")
    assert registry.champion().name == first

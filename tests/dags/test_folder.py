import json
import os
import subprocess
import sys

import pytest

from headframe.jobs import load_job
from headframe.mr_tasks import ALGORITHMS, find_algorithm
from tests.support import ROOT

pytestmark = pytest.mark.airflow

SOURCE = {"path": "data.csv", "target": "y"}
SCHEDULES = {
    "cron": {"cron": "0 3 * * *", "timezone": "Europe/Oslo", "retries": 3, "timeout_minutes": 90},
    "asset": "hdfs://namenode/events",
    "both": {"cron": "@daily", "assets": ["chi.champion"]},
}


def parse(jobs, home, **variables):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("AIRFLOW")}
    command = [sys.executable, "-m", "tests.dags.describe", str(jobs)]
    environment = {**inherited, "AIRFLOW_HOME": str(home), **variables}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def write_job(folder, name, algorithm="chi", **settings):
    job = {"name": name, "algorithm": algorithm, "source": SOURCE, **settings}
    if algorithm == "apriori":
        job |= {"source": {"path": "baskets.dat"}, "params": {"min_support": 0.01}}
    (folder / f"{name}.yaml").write_text(json.dumps(job))


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """Twenty job files, one of them broken."""
    folder = tmp_path_factory.mktemp("jobs")
    for algorithm in ALGORITHMS:
        write_job(folder, algorithm, algorithm)
    for name, schedule in SCHEDULES.items():
        write_job(folder, name, schedule=schedule)
    while (count := len(list(folder.iterdir()))) < 19:
        write_job(folder, f"job{count}", params={"labels": 5})
    write_job(folder, "faulty", shedule="@daily")
    return folder


@pytest.fixture(scope="module")
def parsed(jobs, tmp_path_factory):
    return parse(jobs, tmp_path_factory.mktemp("airflow"))


def test_every_example_loads(tmp_path):
    names = [load_job(file).name for file in (ROOT / "examples").glob("*.yaml")]
    assert len(names) >= len(ALGORITHMS)
    expected = {name + suffix for name in names for suffix in ("", ".score", ".champion")}
    assert parse(ROOT / "examples", tmp_path)["dags"].keys() == expected


def test_a_broken_file_hides_no_other_and_names_its_fault(parsed):
    assert len(parsed["dags"]) == 19 * 3 + 1
    title = "faulty.yaml is broken: unknown key 'shedule'. Did you mean 'schedule'?"
    assert parsed["dags"]["_broken_faulty_yaml"]["title"] == title


def test_faults_that_only_a_dag_has(tmp_path):
    write_job(tmp_path, "a")
    write_job(tmp_path, "a.score")
    write_job(tmp_path, "dated", source={**SOURCE, "path": "{{ today }}.csv"})
    (tmp_path / "b (copy).yml").write_text((tmp_path / "a.yaml").read_text())
    titles = "\n".join(dag["title"] for dag in parse(tmp_path, tmp_path / "airflow")["dags"].values())
    assert "a.score.yaml is broken: a.yaml has a DAG named a.score too" in titles
    assert "b (copy).yml is broken: a.yaml has a DAG named a too" in titles
    assert "dated.yaml is broken: Cannot work out {{ today }}" in titles


@pytest.mark.parametrize(("original", "copy"), [("pumps", "pumps copy"), ("model", "Copy of model"), ("new", "b")])
def test_a_copy_never_takes_over_the_dags_though_the_original_is_edited_later(tmp_path, original, copy):
    job = {"name": "pumps", "algorithm": "chi", "source": SOURCE}
    (tmp_path / f"{original}.yaml").write_text(json.dumps(job))
    if original not in copy:  # Nothing but the memory of this parse tells which came first.
        parse(tmp_path, tmp_path / "airflow")
    (tmp_path / f"{copy}.yaml").write_text(json.dumps(job | {"seed": 1}))
    (tmp_path / f"{original}.yaml").write_text(json.dumps(job | {"seed": 2}))
    dags = parse(tmp_path, tmp_path / "airflow")["dags"]
    assert dags["pumps"]["form"]["seed"]["value"] == "2"
    assert f"{copy}.yaml is broken: {original}.yaml has a DAG named pumps too" in str(dags)


def test_a_task_finds_itself_on_a_worker_that_never_saw_its_job_file_whole(tmp_path):
    (tmp_path / "model.yaml").write_text("name: pumps\nalgorithm: [")
    starting = {"_AIRFLOW_PARSING_CONTEXT_DAG_ID": "pumps", "_AIRFLOW_PARSING_CONTEXT_TASK_ID": "refine"}
    assert "refine" in parse(tmp_path, tmp_path / "airflow", **starting)["dags"]["pumps"]["tasks"]


def test_a_prefix_and_the_schedules_placement_reach_dags_assets_and_tasks(tmp_path):
    schedule = {"pool": "cluster", "queue": "edge", "owner": "risk", "tags": ["tier1"], "timezone": "Asia/Tokyo"}
    write_job(tmp_path, "churn", schedule=schedule, score={"schedule": "@daily"})
    dags = parse(tmp_path, tmp_path / "airflow", PREFIX="risk.")["dags"]
    assert [dag["placement"] for dag in dags.values()] == [
        [pool, "edge", "risk", True] for pool in ("cluster", "cluster", "default_pool")
    ]
    assert all(word in dags["risk.churn.score"]["timetable"][1] for word in ("risk.churn.champion", "Asia/Tokyo"))


def test_parsing_imports_nothing_heavy(parsed):
    assert not {"numpy", "numba", "pyarrow", "pandas", "great_expectations", "mrjob"} & set(parsed["modules"])


def test_a_starting_task_builds_only_its_own_dag(jobs, tmp_path):
    assert list(parse(jobs, tmp_path, _AIRFLOW_PARSING_CONTEXT_DAG_ID="chi.score")["dags"]) == ["chi.score"]


def test_each_step_is_a_task(parsed):
    assert " ".join(parsed["dags"]["apriori"]["tasks"]) == (
        "start stage validate one_phase k_phase oaa_mine oaa_count rules "
        "measure evaluate gate publish promote finish not_promoted"
    )


@pytest.mark.parametrize(
    ("dag_id", "kind", "mentions"),
    [
        ("chi", "NullTimetable", []),
        ("cron", "CronTriggerTimetable", ["0 3 * * *", "Europe/Oslo"]),
        ("asset", "AssetTriggeredTimetable", ["hdfs://namenode/events"]),
        ("both", "AssetOrTimeSchedule", ["0 0 * * *", "chi.champion"]),
        ("cron.score", "AssetTriggeredTimetable", ["cron.champion"]),
    ],
)
def test_schedules(parsed, dag_id, kind, mentions):
    name, settings = parsed["dags"][dag_id]["timetable"]
    assert name == kind
    assert all(mention in settings for mention in mentions)


def test_a_job_files_limits_win_over_the_dag_files_but_a_rollback_is_never_retried(parsed):
    assert parsed["dags"]["chi"]["limits"] == [1, "None"]
    assert parsed["dags"]["cron"]["limits"] == [3, "1:30:00"]
    assert parsed["dags"]["cron.champion"]["limits"] == [0, "None"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_form_has_a_described_field_for_each_parameter(parsed, algorithm):
    form = parsed["dags"][algorithm]["form"]
    assert {f"params.{name}" for name in find_algorithm(algorithm).params.model_fields} <= form.keys()
    assert all(field["description"] for field in form.values())


def test_the_form_holds_the_job_files_values_and_the_models_bounds(parsed):
    labels = parsed["dags"]["job18"]["form"]["params.labels"]
    assert labels["value"] == "5" and labels["description"].endswith("At least 2, at most 100.")

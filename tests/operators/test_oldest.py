"""What differs most between Airflow's releases, on the oldest."""

import pytest

from tests.oldest import oldest_headframe
from tests.operators import test_browser, test_killing, test_neighbours
from tests.operators.session import running_airflow

pytestmark = [pytest.mark.airflow, pytest.mark.long]

stall, state_of = test_killing.stall, test_killing.state_of


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    with running_airflow(tmp_path_factory.mktemp("oldest"), oldest_headframe()) as airflow:
        assert airflow.call("GET", "version")["version"] == "3.1.0"
        yield airflow


test_form = test_browser.test_the_form_names_what_it_cannot_take_in_the_runs_report_tab
test_models = test_browser.test_the_models_page_shows_versions_of_the_command_and_changes_the_champion
test_connection = test_neighbours.test_the_connection_form_has_our_fields
test_assets = test_neighbours.test_a_producer_and_a_user_of_gx_on_sql_work_as_before_and_the_producers_date_is_ours
test_deferring = test_killing.test_a_deferred_task_frees_its_worker_outlives_its_triggerer_and_kills_its_job_when_failed

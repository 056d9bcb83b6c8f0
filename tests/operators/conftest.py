"""One `headframe up` serves every test in this folder."""

import pytest

from tests.chromium import open_page
from tests.operators.browser import log_in
from tests.operators.session import running_airflow


@pytest.fixture(scope="package")
def airflow(tmp_path_factory):
    with running_airflow(tmp_path_factory.mktemp("up")) as airflow:
        yield airflow


@pytest.fixture
def cluster_connection(airflow, hadoop_store):
    """The id of a connection to a real cluster."""
    conn_id = hadoop_store.rpartition("/")[2]
    extra = f'{{"store": "{hadoop_store}"}}'
    airflow.call("POST", "connections", connection_id=conn_id, conn_type="headframe", password="tr0ub4dor", extra=extra)
    return conn_id


@pytest.fixture
def page(airflow):
    """A browser that is logged in."""
    with open_page(1800) as page:
        log_in(page, airflow)
        yield page

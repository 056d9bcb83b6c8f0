"""One `headframe up` serves every test in this folder."""

import pytest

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
    airflow.call("POST", "connections", connection_id=conn_id, conn_type="generic", password="tr0ub4dor", extra=extra)
    return conn_id

import pytest
from hypothesis import settings

pytest_plugins = ["tests.hadoop_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker gets every test that needs a service, so that each service starts once."""
    for item in items:
        if item.get_closest_marker("hadoop") or item.get_closest_marker("airflow"):
            item.add_marker(pytest.mark.xdist_group("services"))


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"

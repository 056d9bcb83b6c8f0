import pytest
from hypothesis import settings

pytest_plugins = ["tests.hadoop_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"

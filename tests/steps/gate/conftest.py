import pytest

from tests.steps.gate.weeks import Job, day


@pytest.fixture(scope="session")
def first_runs():
    return {}


@pytest.fixture
def algorithm():
    return "curve"


@pytest.fixture
def job(algorithm, first_runs, tmp_path, tmp_path_factory):
    """With a sound champion, trained on `day(algorithm, 0)`."""
    if algorithm not in first_runs:
        first = Job(algorithm, tmp_path_factory.mktemp(algorithm))
        assert first.run(day(algorithm, 0)).promoted
        first_runs[algorithm] = first
    return first_runs[algorithm].copy(tmp_path)

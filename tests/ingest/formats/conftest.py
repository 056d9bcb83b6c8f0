import pytest

from headframe.ingest import files


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(files, "SMALLEST_PART", 2000)

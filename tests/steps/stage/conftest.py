import pytest

from headframe.steps.stage import chunks


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a few thousand rows make many files of several row groups."""
    monkeypatch.setattr(chunks, "MAX_ROWS", 700)
    monkeypatch.setattr(chunks, "SMALLEST_ROW_GROUP", 64)

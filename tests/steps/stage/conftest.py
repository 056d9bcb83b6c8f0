import pytest

from headframe.core import splits
from headframe.steps.stage import chunks


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a few thousand rows make many files of several row groups."""
    monkeypatch.setattr(chunks, "MAX_ROWS", 700)
    monkeypatch.setattr(splits, "SMALLEST_ROW_GROUP", 64)

"""The job file's `expect` and `drift`: what the data must satisfy before it trains."""

from typing import Any

from headframe.schemas.section import Section

Expectation = dict[str, Any]


class Drift(Section):
    """How far the data may differ from the champion's training data."""

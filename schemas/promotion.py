"""The job file's `promote`: the gate that a new version passes to become champion."""

from headframe.schemas.section import Section


class Gate(Section):
    metric: str | None = None
    """The metric that decides; by default, the algorithm's own."""

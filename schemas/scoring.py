"""The job file's `score`: what Airflow scores with the champion."""

from headframe.schemas.schedule import Schedule
from headframe.schemas.section import Section


class Scoring(Section):
    path: str | None = None
    """The data to score whenever the champion changes; by default, the source."""
    output: str | None = None
    """Where each run adds a folder of predictions; by default, `scores` in the job's folder in the store."""
    schedule: Schedule | None = None
    """When else to score."""

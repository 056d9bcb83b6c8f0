"""The job file's `score`: what Airflow scores with the champion."""

from pydantic import Field

from headframe.schemas.schedule import Schedule
from headframe.schemas.source import Reading

SCORED_AT, SCORE_DATE, SCORE_RUN = "scored_at", "score_date", "score_run"
"""The columns that scheduled scores gain. The last two are in the names of their folders."""


class Scoring(Reading):
    """The reading options that it leaves out are those of the model's source."""

    path: str | None = None
    """The data to score whenever the champion changes; by default, the source."""
    output: str | None = None
    """Where each run adds a partition of predictions; by default, `scores` in the job's folder in the store."""
    schedule: Schedule | None = None
    """When else to score."""
    keep_days: int | None = Field(None, ge=1, le=36_500)
    """Remove the scores of dates more than this many days back; by default, none are removed."""

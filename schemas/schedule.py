"""The job file's `schedule` and `score`: when Airflow trains, and what it scores afterwards."""

from headframe.schemas.section import Section

Schedule = str


class Scoring(Section):
    path: str
    """The data to score after each promotion."""

"""Applying a published model, and stopping input that is unlike its training data.

published.py     a model, and `predict` for rows in memory
step.py          scoring files
sample.py        what its tasks report about their rows
guard.py         the checks for drift
partitions.py    what one partition or segment is compared with
runs.py          the record of scoring runs
output.py        making the folder of scores appear whole
scheduled.py     the dated table that Airflow scores into
"""

from headframe.steps.score.published import PublishedModel, load
from headframe.steps.score.step import Scored, score

__all__ = ["PublishedModel", "Scored", "load", "score"]

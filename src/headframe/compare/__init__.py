"""Algorithms and settings side by side, on the same staged rows. Nothing is published.

trials.py      the combinations to try, each as a job
sharing.py     running several trials at once, so that one MapReduce job serves them all
measuring.py   a model's figures on the test rows, with standard errors
champion.py    the champion on those rows
results.py     a row for each trial, best first
running.py     the steps of a comparison
"""

from headframe.compare.results import Champion, Comparison, TrialResult
from headframe.compare.running import compare

__all__ = ["Champion", "Comparison", "TrialResult", "compare"]

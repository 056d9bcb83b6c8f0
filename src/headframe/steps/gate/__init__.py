"""Whether a run's model, the challenger, may replace the champion.

row_sample.py    which of today's rows a version has met before
jobs.py          one pass that measures every model, on buckets of rows
figures.py       metrics with their standard errors, from those buckets
evidence.py      all that a verdict rests on
changes.py       whether the data has changed, and whether the change has lasted
rules.py         whether the challenger is good enough
step.py          the verdict
"""

from headframe.steps.gate.step import VERDICT, Verdict, judge, weigh

__all__ = ["VERDICT", "Verdict", "judge", "weigh"]

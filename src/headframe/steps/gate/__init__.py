"""Whether a run's model, the challenger, may replace the champion.

row_sample.py    which of today's rows a version has met before
jobs.py          one pass that measures every model, on buckets of rows
figures.py       metrics with their standard errors, from those buckets
recorded.py      what a version recorded of its data and its figures
shifts.py        whether the classes, the baskets or a column have changed
earlier.py       the earlier runs that speak of today's data
fitness.py       whether an earlier version can be measured on today's rows
evidence.py      each model's figures on each kind of row
rules.py         whether the challenger is good enough
leaks.py         whether a column has started to give the target away
newest.py        whether the rows since the last run are like that run's
falls.py         whether the champion's figure has fallen
changes.py       whether a change has lasted
step.py          the verdict
"""

from headframe.steps.gate.step import VERDICT, Verdict, judge, weigh

__all__ = ["VERDICT", "Verdict", "judge", "weigh"]

"""Stopping bad data before it trains: built-in rules, the job file's expectations, and drift from the champion.

step.py              the three suites in order, and whether the run goes on
built_in.py          the figures that the built-in rules bound
leaks.py             how much of the target one column explains
profile.py           what a version keeps of its data
missing_by.py        which columns tell where another is missing
drift.py             how two profiles differ
statistics.py        holding figures to rules
bounds.py            asking Great Expectations (GX) for that, here or in a second process
expect.py            the job file's `expect`
boundary_values.py   passing an expectation without reading rows
jobs.py              judging the rest on every row
views.py             staged rows in the source's types
decimals.py          exact decimals and long integers
summaries.py         what the tasks report
gx.py                every call of GX
"""

"""`source.where` and `source.derive`: SQL on one row at a time.

expression.py    an expression with its columns' types: plain data, saved with each version
parsing.py       which columns it names, and whether it keeps to one row (sqlglot, on the driver only)
binding.py       each column's type, from what it holds and how it is used
operands.py      a column's values in that type
database.py      DuckDB, cut off from files and the network
rows.py          all of a source's expressions, applied to a batch

DuckDB and sqlglot are imported only by a job that has SQL.
"""

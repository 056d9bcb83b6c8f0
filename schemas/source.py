"""The job file's `source`: where the data is and which columns matter."""

from pydantic import StrictInt, StrictStr

from headframe.schemas.section import Section

ColumnRef = StrictInt | StrictStr
"""A column's name, or its position from 0 (-1 is the last)."""


class Source(Section):
    path: str
    """A file, folder or glob: hdfs:// or local, relative to the job file."""
    target: ColumnRef | None = None
    """The column to predict."""
    features: list[ColumnRef] | None = None
    """The columns to learn from; by default, all but the target."""
    ignore: list[ColumnRef] = []
    """Columns to leave out."""
    header: bool | None = None
    """Whether the first row names the columns; needed only where the file leaves it ambiguous."""
    basket: ColumnRef | None = None
    """With `item`: the column naming each row's basket."""
    item: ColumnRef | None = None
    """With `basket`: the column holding each row's item."""

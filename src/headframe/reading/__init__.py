"""Any input as a stream of Arrow batches, in parts that map tasks read side by side."""

from headframe.reading.scoring import open_for_scoring
from headframe.reading.table import Table, open_table

__all__ = ["Table", "open_for_scoring", "open_table"]

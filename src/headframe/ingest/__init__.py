"""Any input as a stream of Arrow batches, in parts that map tasks read side by side."""

from headframe.ingest.scoring import open_for_scoring
from headframe.ingest.table import Table, open_table

__all__ = ["Table", "open_for_scoring", "open_table"]

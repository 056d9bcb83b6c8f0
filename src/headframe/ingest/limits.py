"""What is refused, so that a wrong file fails in seconds rather than out of memory."""

MAX_LINE_BYTES = 1 << 20
MAX_COLUMNS = 5_000
MAX_CATEGORIES = 10_000
MAX_CLASSES = 1_000
MAX_ITEMS = 2_000_000
MAX_REJECTED_ROWS = 100_000
MAX_WORKBOOK_BYTES = 50 << 20
MAX_GLOB_ALTERNATIVES = 10_000

MANY_VALUES = 1_000
"""Text with more distinct values is no category, unless the job file says so."""

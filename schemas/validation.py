"""The tables that validation publishes."""

from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

from headframe.schemas.suites import Severity

Suite = Literal["built_in", "expect", "champion", "predictions"]

SAMPLES = 5


@dataclass(frozen=True)
class Finding:
    """A row of `validation`: how one expectation fared on one column, or on the whole table."""

    suite: Suite
    rule: str
    """The name of a built-in rule or drift threshold, or the type of the job file's expectation."""
    column: str | None
    severity: Severity
    success: bool
    message: str
    expectation: str
    """The type of the expectation that judged it."""
    kwargs: str
    """That expectation's arguments, as JSON."""
    observed: float | None = None
    element_count: int | None = None
    unexpected_count: int | None = None
    sample_values: list[str] = field(default_factory=list)
    sample_rows: list[int] = field(default_factory=list)
    """Where `sample_values` are, counting the source's staged rows from 1."""

    @property
    def stops(self) -> bool:
        return not self.success and self.severity == "stop"


VALIDATION = pa.schema(
    [
        ("suite", pa.string()),
        ("rule", pa.string()),
        ("column", pa.string()),
        ("severity", pa.string()),
        ("success", pa.bool_()),
        ("message", pa.string()),
        ("expectation", pa.string()),
        ("kwargs", pa.string()),
        ("observed", pa.float64()),
        ("element_count", pa.int64()),
        ("unexpected_count", pa.int64()),
        ("sample_values", pa.list_(pa.string())),
        ("sample_rows", pa.list_(pa.int64())),
    ]
)

PROFILE = pa.schema(
    [
        ("column", pa.string()),
        ("role", pa.string()),
        ("kind", pa.string()),
        ("rows", pa.int64()),
        ("missing", pa.int64()),
        ("low", pa.float64()),
        ("high", pa.float64()),
        ("categories", pa.list_(pa.string())),
        ("edges", pa.list_(pa.float64())),
        ("counts", pa.list_(pa.int64())),
        ("missing_by", pa.list_(pa.struct([("column", pa.string()), ("shares", pa.list_(pa.float64()))]))),
    ]
)
"""A row per source column. `counts` are exact for `categories`, and of the sample for the bins around `edges`."""

DRIFT = pa.schema(
    [
        ("column", pa.string()),
        ("champion", pa.string()),
        ("change", pa.string()),
        ("missing_share", pa.float64()),
        ("champion_missing_share", pa.float64()),
        ("new_share", pa.float64()),
        ("new_categories", pa.list_(pa.string())),
        ("shift", pa.float64()),
    ]
)
"""A row per column that this run or the champion's learned from."""

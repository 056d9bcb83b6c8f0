"""The `runs` table: a row for each run, even one that was stopped or failed. It is never pruned."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import takewhile
from typing import Literal

import pyarrow as pa

from headframe.infra import parquet
from headframe.infra.location import Location

Outcome = Literal["promoted", "held", "refused", "stopped", "failed"]

RUNS = pa.schema(
    [
        ("version", pa.string()),
        ("created", pa.timestamp("us", "UTC")),
        ("data_time", pa.timestamp("us", "UTC")),
        ("outcome", pa.string()),
        ("reason", pa.string()),
        ("source_rows", pa.int64()),
        ("metric", pa.string()),
        ("value", pa.float64()),
        ("baseline", pa.float64()),
        ("champion", pa.string()),
        ("live_value", pa.float64()),
        ("live_rows", pa.int64()),
        ("unreplaced", pa.int64()),
        ("stale", pa.bool_()),
        ("data", pa.string()),
        ("inputs", pa.string()),
        ("changes", pa.list_(pa.string())),
        ("streak", pa.int64()),
    ]
)


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    version: str
    created: datetime = field(default_factory=lambda: datetime.now(UTC))
    data_time: datetime
    outcome: Outcome
    reason: str
    source_rows: int = 0
    """0 if it is not known. The table then holds null."""
    metric: str | None = None
    value: float | None = None
    baseline: float | None = None
    champion: str | None = None
    """The champion that the run met."""
    live_value: float | None = None
    """That champion's figure on the rows that arrived after it was trained."""
    live_rows: int | None = None
    unreplaced: int = 0
    """How many runs in a row, this one included, have left that champion in place."""
    stale: bool = False
    data: str | None = None
    """A digest of the data's profile. None if the run says nothing of what is arriving now, as with a backfill."""
    inputs: str | None = None
    """A digest of every row and of the settings."""
    changes: list[str] = field(default_factory=list)
    """How the data differs from the champion's, by enough to stop or hold a run."""
    streak: int = 0
    """How many runs in a row, each on other data, have shown such a change."""

    @property
    def warning(self) -> str | None:
        """What to tell the user if the champion is stale."""
        what = f"The champion, {self.champion}, has gone unreplaced" if self.champion else "There has been no champion"
        return f"{what} for {self.unreplaced} run{'s' * (self.unreplaced > 1)}." if self.stale else None


class RunLog:
    """Files are numbered, so that a clock set back cannot reorder them."""

    def __init__(self, home: Location) -> None:
        self._folder = home / "runs"

    def add(self, record: RunRecord, stale_after: int | None, counts: bool = True) -> RunRecord:
        """Fill in `unreplaced` and `stale`, and write the row. A run that is retried replaces its own.

        `counts` is false for a run that was never meant to replace the champion.
        """
        if record.outcome != "promoted":
            before = next((other for other in self.since(record.champion) if other.version != record.version), None)
            unreplaced = (before.unreplaced if before else 0) + counts
            record = replace(record, unreplaced=unreplaced, stale=counts and unreplaced >= (stale_after or math.inf))
        files, ending = self._files(), f"-{record.version}.parquet"
        number = int(files[-1].name.partition("-")[0]) + 1 if files else 1
        file = next((file for file in files if file.name.endswith(ending)), self._folder / f"{number:08d}{ending}")
        _write(file, record)
        return record

    def add_past(self, record: RunRecord) -> None:
        """A run from before the store had this table. It comes before every numbered one."""
        _write(self._folder / f"{0:08d}-{record.version}.parquet", record)

    def versions(self) -> set[str]:
        return {file.name.partition("-")[2].removesuffix(".parquet") for file in self._files()}

    def every_run(self, version: str = "") -> Iterator[RunRecord]:
        """Newest first; or one version's. A damaged row is passed over: at worst a change is held for longer."""
        for file in reversed(self._files()):
            if file.name.endswith(f"{version}.parquet") and (table := parquet.read_if_whole(file)):
                [row] = table.to_pylist()
                yield RunRecord(**row | {"source_rows": row["source_rows"] or 0})

    def newest_first(self, version: str = "") -> Iterator[RunRecord]:
        """The runs that validation stopped or the gate judged. Any other says nothing of the data."""
        return (record for record in self.every_run(version) if record.source_rows)

    def since(self, champion: str | None) -> Iterator[RunRecord]:
        """The runs that have left this champion in place, newest first."""
        return takewhile(
            lambda record: record.champion == champion and record.outcome != "promoted", self.newest_first()
        )

    def on_other_data(self, champion: str | None, data: str) -> Iterator[RunRecord]:
        """Those of them that met other data than this, and than each other. Running again on a file proves nothing."""
        seen = {data, None}
        for record in self.since(champion):
            if record.data not in seen:
                seen.add(record.data)
                yield record

    def _files(self) -> list[Location]:
        return [entry.location for entry in self._folder.children() if entry.location.name[0].isdecimal()]


def _write(file: Location, record: RunRecord) -> None:
    parquet.write_file(file, pa.Table.from_pylist([vars(record) | {"source_rows": record.source_rows or None}], RUNS))
    file.sync()

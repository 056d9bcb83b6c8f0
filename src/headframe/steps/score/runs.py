"""The `scoring` folder of a job: a row for each scoring run, and its findings."""

import hashlib
import logging
import uuid
from collections.abc import Iterator

import pyarrow as pa

from headframe.infra import parquet
from headframe.infra.location import Location
from headframe.schemas.errors import HeadframeError
from headframe.schemas.validation import PROFILE, VALIDATION, Finding
from headframe.steps.validate.profile import Row

log = logging.getLogger(__name__)

KEPT_RUNS = 1000
RECENT_RUNS = 20
"""How many earlier runs a run looks at."""

RUNS = pa.schema(
    [
        *((name, pa.string()) for name in ("run", "version", "input", "partition", "outcome", "data")),
        ("created", pa.timestamp("us", "UTC")),
        ("rows", pa.int64()),
        ("changes", pa.list_(pa.string())),
        ("predictions", pa.struct(PROFILE)),
    ]
)


class ScoringLog:
    """Files are numbered, so that a clock set back cannot reorder them, and named after their partition."""

    def __init__(self, home: Location, partition: str) -> None:
        self._runs, self._findings = home / "scoring" / "runs", home / "scoring" / "findings"
        self._tag = f"-{hashlib.sha256(partition.encode()).hexdigest()[:8]}-"
        self._names = [entry.location.name for entry in self._runs.children() if entry.location.name[:8].isdecimal()]

    def recent(self) -> Iterator[Row]:
        """The partition's runs, newest first. A damaged one is passed over."""
        for name in [name for name in reversed(self._names) if self._tag in name][:RECENT_RUNS]:
            if table := parquet.read_if_whole(self._runs / name):
                yield from table.to_pylist()

    def add(self, record: Row, findings: list[Finding]) -> str | None:
        """Return the file of findings, or None if the store is not writable, which must not prevent scoring."""
        run = f"{int(self._names[-1][:8]) + 1 if self._names else 1:08d}{self._tag}{uuid.uuid4().hex[:8]}"
        table = pa.Table.from_pylist([vars(finding) for finding in findings], VALIDATION)
        for name, value in {"run": run, "version": record["version"]}.items():
            table = table.append_column(name, pa.repeat(value, len(table)))
        try:
            parquet.write_file(file := self._findings / f"{run}.parquet", table)
            parquet.write_file(self._runs / file.name, pa.Table.from_pylist([record | {"run": run}], RUNS))
            for name in self._names[: 1 - KEPT_RUNS]:
                (self._findings / name).delete()
                (self._runs / name).delete()
        except (HeadframeError, OSError) as error:
            log.warning("This scoring run is not on record. %s", error)
            return None
        return file.uri

"""The promotion history, which is also what orders concurrent writers.

Event n is the file `history/n.parquet`. It is put there by a rename that fails if the name is taken, so of two writers
who both saw n - 1 events one succeeds, and the other looks again. Nobody holds a lock, so nobody can die holding one.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import pyarrow as pa

from headframe.infra import parquet
from headframe.infra.location import Location
from headframe.registry.workspace import scratch

Action = Literal["promoted", "refused", "overridden", "rolled_back", "expired"]

HISTORY = pa.schema(
    [
        ("sequence", pa.int64()),
        ("time", pa.timestamp("us", "UTC")),
        ("action", pa.string()),
        ("version", pa.string()),
        ("reason", pa.string()),
        ("previous", pa.string()),
        ("champion", pa.string()),
        ("lineage", pa.list_(pa.string())),
        ("expired", pa.list_(pa.string())),
    ]
)


@dataclass(frozen=True)
class Event:
    """A decision, and the whole state of the registry after it."""

    sequence: int
    time: datetime
    action: Action
    version: str
    """The version decided on."""
    reason: str
    previous: str | None
    """The champion before."""
    lineage: list[str]
    """The retained champions that rollback walks back through, the current one last."""
    expired: list[str]
    """Versions that retention has given up, and whose folders may still be there."""

    @property
    def champion(self) -> str | None:
        return self.lineage[-1] if self.lineage else None

    def then(self, action: Action, version: str, reason: str, **state: Any) -> "Event":
        """The event that follows this one."""
        return dataclasses.replace(
            self,
            sequence=self.sequence + 1,
            time=datetime.now(UTC),
            action=action,
            version=version,
            reason=reason,
            previous=self.champion,
            **state,
        )

    def crown(self, action: Action, version: str, reason: str) -> "Event":
        return self.then(action, version, reason, lineage=[*self.lineage_without(version), version])

    def lineage_without(self, version: str) -> list[str]:
        return [name for name in self.lineage if name != version]


BEGINNING = Event(0, datetime.min.replace(tzinfo=UTC), "refused", "", "", None, [], [])


class History:
    def __init__(self, home: Location) -> None:
        self._home = home
        self._folder = home / "history"

    def latest(self) -> Event:
        return next(self.newest_first(), BEGINNING)

    def newest_first(self, after: int = 0) -> Iterator[Event]:
        """Events numbered above `after`, read as they are asked for."""
        stems = (entry.location.name.removesuffix(".parquet") for entry in self._folder.children())
        numbers = sorted((int(stem) for stem in stems if stem.isdecimal()), reverse=True)
        for sequence in itertools.takewhile(lambda number: number > after, numbers):
            [row] = parquet.read_file(self._file(sequence)).to_pylist()
            yield Event(**{field.name: row[field.name] for field in dataclasses.fields(Event)})

    def append(self, decide: Callable[[Event], Event | None]) -> Event:
        """Add what `decide` makes of the latest event, asking again if another writer gets in first.

        Returns the added event, or the latest one if `decide` finds nothing to add.
        """
        while event := decide(latest := self.latest()):
            row = {**dataclasses.asdict(event), "champion": event.champion}
            with scratch(self._home, "event") as draft:
                parquet.write_file(draft, pa.Table.from_pylist([row], HISTORY))
                try:
                    draft.rename(self._file(event.sequence))
                except FileExistsError:
                    continue
            return event
        return latest

    def _file(self, sequence: int) -> Location:
        return self._folder / f"{sequence:08d}.parquet"

"""The promotion history, which is also what orders concurrent writers.

Event n is the file `history/n.parquet`. It is put there by a rename that fails if the name is taken, so of two writers
who both saw n - 1 events one succeeds, and the other looks again. Nobody holds a lock, so nobody can die holding one.
"""

import dataclasses
import itertools
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import pyarrow as pa

from headframe.infra import parquet
from headframe.infra.location import Location
from headframe.registry.workspace import scratch
from headframe.schemas.errors import HeadframeError

log = logging.getLogger(__name__)

Action = Literal["promoted", "refused", "overridden", "rolled_back", "released", "expired"]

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
        ("pinned", pa.bool_()),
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
    pinned: bool = False
    """Whether `--hold` keeps the gate from replacing the champion."""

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

    def with_champion(self, action: Action, version: str, reason: str, **state: Any) -> "Event":
        return self.then(action, version, reason, lineage=[*self.lineage_without(version), version], **state)

    def lineage_without(self, version: str) -> list[str]:
        return [name for name in self.lineage if name != version]


BEGINNING = Event(0, datetime.min.replace(tzinfo=UTC), "refused", "", "", None, [], [])
_LOST = "The record of this decision was damaged. The champion is the one that readers had."


class History:
    def __init__(self, home: Location) -> None:
        self._home = home
        self._folder = home / "history"
        self.pointer = home / "champion.parquet"

    def latest(self) -> Event:
        return next(self.newest_first(), BEGINNING)

    def first(self) -> Event | None:
        return self._read(1)

    def newest_first(self, after: int = 0) -> Iterator[Event]:
        """Events numbered above `after`, read as they are asked for. Damaged ones are passed over."""
        stems = (entry.location.name.removesuffix(".parquet") for entry in self._folder.children())
        numbers = sorted((int(stem) for stem in stems if stem.isdecimal()), reverse=True)
        for sequence in itertools.takewhile(lambda number: number > after, numbers):
            if event := self._read(sequence) or (sequence == numbers[0] and self._restore(sequence)):
                yield event
            else:
                log.warning(
                    "%s is damaged. Restore or delete it: later decisions do not need it.", self._file(sequence)
                )

    def append(self, decide: Callable[[Event], Event | None]) -> Event:
        """Add what `decide` makes of the latest event, asking again if another writer gets in first.

        Returns the added event, or the latest one if `decide` finds nothing to add.
        """
        while event := decide(latest := self.latest()):
            file = self._file(event.sequence)
            with scratch(self._home, "event") as draft:
                parquet.write_file(draft, _table(event))
                draft.sync()
                try:
                    draft.rename(file)
                except FileExistsError:
                    continue
            file.sync()
            return event
        return latest

    def pointed_at(self) -> str | None:
        """The champion that readers have. Raises `LookupError` if the pointer is damaged."""
        try:
            pointer = parquet.parse_if_whole(self.pointer.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            # Behind HttpFS it is absent while it is replaced, and stays so if its writer dies just then.
            return self.latest().champion
        if not pointer:
            raise LookupError(self.pointer.uri)
        return pointer["version"][0].as_py()

    def write_pointer(self, event: Event, path: str) -> None:
        """Tell readers who is champion. The file's metadata holds a spare copy of the event."""
        table = pa.table({"version": [event.champion], "path": [path]})
        parquet.write_file(self.pointer, table.replace_schema_metadata({"event": json.dumps(vars(event), default=str)}))
        self.pointer.sync()

    def _read(self, sequence: int) -> Event | None:
        table = parquet.read_if_whole(self._file(sequence))
        return Event(**table.drop_columns("champion").to_pylist()[0]) if table else None

    def _restore(self, sequence: int) -> Event:
        """Write the newest event again, from the pointer's copy or else as the state that readers see."""
        file, pointer = self._file(sequence), parquet.read_if_whole(self.pointer)
        spare = json.loads((pointer.schema.metadata or {}).get(b"event", "{}")) if pointer else {}
        if spare.get("sequence") == sequence:
            event = Event(**spare | {"time": datetime.fromisoformat(spare["time"])})
        else:
            last = next(filter(None, map(self._read, range(sequence - 1, 0, -1))), BEGINNING)
            champion = pointer["version"][0].as_py() if pointer else last.champion
            event = last.with_champion("overridden", champion, _LOST) if champion else last.then("refused", "", _LOST)
            event = dataclasses.replace(event, sequence=sequence)
        with suppress(HeadframeError, OSError):  # A reader may lack the right to write.
            parquet.write_file(file, _table(event))
            file.sync()
        log.warning("%s was damaged, and is restored from %s. Check it with `headframe show`.", file, self.pointer.name)
        return event

    def _file(self, sequence: int) -> Location:
        return self._folder / f"{sequence:08d}.parquet"


def _table(event: Event) -> pa.Table:
    return pa.Table.from_pylist([{**vars(event), "champion": event.champion}], HISTORY)

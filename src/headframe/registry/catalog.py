"""Finding a job's versions, and changing which is champion."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, takewhile

from headframe.infra.location import Location
from headframe.registry import workspace
from headframe.registry.current import copy_to_current
from headframe.registry.history import Event, History
from headframe.registry.past_runs import past_run
from headframe.registry.runs import RunLog
from headframe.registry.version import Version
from headframe.schemas.errors import HeadframeError, SettingError
from headframe.schemas.names import safe_name


class Registry:
    """Safe to use from any number of processes at once, any of which may be killed."""

    def __init__(self, home: Location) -> None:
        self.home = home
        self.history = History(home)
        self.runs = RunLog(home)

    def at(self, name: str) -> Version:
        """The version of this name, whether or not it exists."""
        return Version(name, self.home / "versions" / safe_name(name))

    def versions(self) -> list[Version]:
        """By name, which is by the clock when their runs began."""
        names = [entry.location.name for entry in (self.home / "versions").children() if entry.is_dir]
        return [self.at(name) for name in names if name[0].isalnum()]

    def champion(self) -> Version | None:
        # By name and not by the pointer's path, so that a store can be moved.
        with suppress(LookupError, SettingError):
            return None if (name := self.history.pointed_at()) is None else self.at(name)
        raise HeadframeError(f"{self.history.pointer} is damaged. {self._how_to_promote()}")

    def resolve(self, name: str | None = None) -> Version:
        """The named version, or else the champion. A later promotion does not change the answer."""
        found, job = self.champion() if name is None else self.at(name), self.home.name
        if found and found.folder.exists():
            return found
        if not self.versions():
            raise HeadframeError(f"{self.home.parent} holds no version of {job!r}. Check the name and --store.")
        if found:
            raise HeadframeError(f"{job!r} has no version {found.name}. `headframe versions {job}` lists those it has.")
        raise HeadframeError(f"{job!r} has no champion. {self._how_to_promote()}")

    def promote(self, name: str, reason: str | None = None, hold: bool = False) -> Event:
        """Make a version champion, whatever the gate said of it. With `hold` it stays so until `release`."""

        def decide(latest: Event) -> Event | None:
            if name in latest.expired:
                raise HeadframeError(f"Retention is removing version {name}. Choose another, and raise `keep`.")
            _ = self.resolve(name).model  # A model that does not load must not become champion.
            if latest.champion == name and (latest.pinned or not hold):
                return None
            return latest.with_champion("overridden", name, reason or "Promoted by hand.", pinned=hold or latest.pinned)

        return self.record(decide)

    def rollback(self, reason: str | None = None, hold: bool = False) -> Event:
        """Bring back the champion before this one. With `hold` it stays champion until `release`."""
        seen = self.champion()

        def decide(latest: Event) -> Event | None:
            # An attempt that died before it moved the pointer is finished, not repeated.
            if latest.action == "rolled_back" and seen and latest.previous == seen.name:
                return None
            if len(latest.lineage) < 2:
                raise HeadframeError(
                    f"{self.home.name!r} has no earlier champion to roll back to. "
                    "Choose a version with `headframe promote`."
                )
            target = self.resolve(latest.lineage[-2])
            _ = target.model
            why = reason or f"Rolled back from {latest.champion}."
            return latest.then(
                "rolled_back", target.name, why, lineage=latest.lineage[:-1], pinned=hold or latest.pinned
            )

        return self.record(decide)

    def release(self, reason: str | None = None) -> Event:
        """Let the gate decide again, after a `hold`."""

        def decide(latest: Event) -> Event | None:
            champion = self.resolve(latest.champion).name
            return (
                latest.then("released", champion, reason or "Released by hand.", pinned=False)
                if latest.pinned
                else None
            )

        return self.record(decide)

    def withdrawn(self) -> Iterator[str]:
        """The champions that were replaced by hand since the gate last promoted one."""
        for event in takewhile(lambda event: event.action != "promoted", self.history.newest_first()):
            if event.previous and event.previous != event.champion:
                yield event.previous

    def newest_decided(self) -> Iterator[str]:
        """Versions in the reverse order of the gate's decisions, which no clock can disturb."""
        return (event.version for event in self.history.newest_first() if event.action in ("promoted", "refused"))

    def record(self, decide: Callable[[Event], Event | None]) -> Event:
        """Append to the history, and bring the pointer and `current/` into line with it."""
        event = self.history.append(decide)
        self._point_at_champion()
        return event

    def catch_up(self) -> None:
        """Give `current/` and `runs/` what they lack, as in an earlier release's store or after a writer was killed."""
        self._follow_champion(lambda _, champion: copy_to_current(self.home, champion))
        # Markers before rows: a run keeps its marker until after it has written its own row.
        known = workspace.versions_in_use(self.home) | self.runs.versions()
        # The first decision gets its row last, so one look shows whether any work is left.
        if (first := self.history.first()) and first.version not in known:
            for event in self.history.newest_first():
                if event.action in ("promoted", "refused") and event.version and event.version not in known:
                    self.runs.add_past(past_run(event, self.at(event.version)))

    def retain(self, keep: int) -> None:
        """Remove all but the newest `keep` versions, the champion, its rollback target and those in use."""

        def expire_one(latest: Event) -> Event | None:
            present = [version.name for version in self.versions()]
            live = [name for name in present if name not in latest.expired]
            if len(live) <= keep:
                return None
            newest = islice((name for name in self.newest_decided() if name in live), keep)
            spared = {*newest, *latest.lineage[-2:], *workspace.versions_in_use(self.home)}
            if (oldest := next((name for name in live if name not in spared), None)) is None:
                return None
            expired = [name for name in present if name in latest.expired or name == oldest]
            reason = f"Older than the newest {keep}."
            return latest.then("expired", oldest, reason, lineage=latest.lineage_without(oldest), expired=expired)

        # Once the history calls a version expired, nobody can promote it. Only then may its folder go.
        latest = self.history.append(expire_one)
        while (following := self.history.append(expire_one)) != latest:
            latest = following
        if latest.action == "expired":
            self._point_at_champion()
        for name in latest.expired:
            self._remove(name)

    def _how_to_promote(self) -> str:
        return f"Set one with `headframe promote {self.home.name} {self.history.latest().champion or 'VERSION'}`."

    def _remove(self, name: str) -> None:
        # Markers before pointer: a slow writer keeps its marker until after it has written the pointer.
        if name in workspace.versions_in_use(self.home) or self.champion() == self.at(name):
            return
        with workspace.scratch(self.home, "expired") as trash, suppress(FileNotFoundError):
            self.at(name).folder.rename(trash)

    def _point_at_champion(self) -> None:
        def write(latest: Event, champion: Version) -> None:
            # The pointer moves last, since a killed rollback is known by it. A failed copy must not hold it back.
            try:
                copy_to_current(self.home, champion)
            finally:
                self.history.write_pointer(latest, champion.folder.uri)

        self._follow_champion(write)

    def _follow_champion(self, write: Callable[[Event, Version], None]) -> None:
        """Neither store can replace a file conditionally, so write, then check that the answer still holds.

        The marker keeps an answer that has gone stale meanwhile from naming a folder that retention has removed.
        """
        written = None
        while (latest := self.history.latest()).champion and latest != written:
            with workspace.in_use(self.home, latest.champion):
                if self.history.latest().champion == latest.champion:
                    write(latest, self.at(latest.champion))
                    written = latest

"""`_work`: who owns each thing in it, and clearing away what nobody does.

An entry named `LABEL@MACHINE@PID@TOKEN` belongs to one process, and goes as soon as that process is seen to be dead.
Everything else, such as the folder of an Airflow run that may yet be retried, goes after lying untouched for days.
"""

import hashlib
import logging
import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from headframe.infra.location import Entry, Location
from headframe.schemas.errors import HeadframeError

log = logging.getLogger(__name__)

ABANDONED_AFTER_SECONDS = 4 * 24 * 3600
"""Long enough to retry on Monday what failed on Friday."""

_CLAIM, _PIN = ".claim", ".pin"


@contextmanager
def scratch(home: Location, label: str) -> Iterator[Location]:
    """An unused name for a file or folder, which lasts no longer than the block or the process."""
    location = home / "_work" / f"{label}@{_machine()}@{os.getpid()}@{secrets.token_hex(4)}"
    try:
        yield location
    finally:
        location.delete()


@contextmanager
def claim(home: Location, version: str) -> Iterator[None]:
    """Run a version from start to end in this process. Its work goes with the block, or with the process."""
    sweep(home)
    with scratch(home, version + _CLAIM) as marker:
        marker.write_bytes(b"")
        try:
            yield
        finally:
            (home / "_work" / version).delete()


@contextmanager
def in_use(home: Location, version: str) -> Iterator[None]:
    """Keep retention from removing a version's folder."""
    with scratch(home, version + _PIN) as marker:
        marker.write_bytes(b"")
        yield


def versions_in_use(home: Location) -> set[str]:
    """Those that are marked `in_use`, or whose run has not ended."""
    return {entry.location.name.partition("@")[0].removesuffix(_PIN) for entry in (home / "_work").children()}


def sweep(home: Location) -> None:
    """Remove abandoned work. Failing to is no reason to stop a run."""
    entries = (home / "_work").children()
    alive = {entry.location.name: _owner_is_alive(entry.location.name) for entry in entries}
    claimed = {name.partition("@")[0].removesuffix(_CLAIM) for name in alive if alive[name]}
    # A writer killed in mid-write leaves its hidden draft beside the file.
    replaced = [*home.children(), *(home / "current").files()]
    drafts = [entry for entry in replaced if entry.location.name.endswith(".tmp")]
    for entry in entries + drafts:
        name = entry.location.name
        label = name.partition("@")[0]
        try:
            if alive.get(name) is False:
                if label.endswith(_CLAIM):
                    (home / "_work" / label.removesuffix(_CLAIM)).delete()
                entry.location.delete()
            elif not alive.get(name) and name not in claimed and _is_stale(entry):
                entry.location.delete()
        except (OSError, HeadframeError) as error:
            log.warning("Could not remove the abandoned %s: %s", entry.location, error)


def _machine() -> str:
    """The same wherever a process id means the same process. Containers may share a host name, but not this."""
    boot, namespace = Path("/proc/sys/kernel/random/boot_id"), Path("/proc/self/ns/pid")
    parts = [socket.gethostname()]
    if boot.exists() and namespace.exists():
        parts += [boot.read_text(), str(namespace.readlink())]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:12]


def _owner_is_alive(name: str) -> bool | None:
    """None where there is no telling: the entry has no owner, or one on another machine."""
    match name.split("@"):
        case [_, machine, pid, _] if machine == _machine() and pid.isdecimal():
            try:
                os.kill(int(pid), 0)
            except OSError as error:
                return not isinstance(error, ProcessLookupError)
            return True
    return None


def _is_stale(entry: Entry) -> bool:
    limit = time.time_ns() - ABANDONED_AFTER_SECONDS * 10**9
    if entry.modified_ns >= limit:
        return False
    return not entry.is_dir or all(file.modified_ns < limit for file in entry.location.files())

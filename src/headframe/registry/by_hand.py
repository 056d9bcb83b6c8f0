"""Choosing a job's champion by hand, from Python."""

from pathlib import Path

from headframe.registry import Registry
from headframe.store import job_home


def promote(
    name: str, version: str, *, store: str | Path | None = None, reason: str | None = None, hold: bool = False
) -> None:
    """Make a version champion, whatever the gate said. With `hold` it stays so until `release`."""
    Registry(job_home(name, store)).promote(version, reason, hold)


def rollback(name: str, *, store: str | Path | None = None, reason: str | None = None, hold: bool = False) -> str:
    """Bring back the champion before this one, and give its version. With `hold` it stays until `release`."""
    return Registry(job_home(name, store)).rollback(reason, hold).version


def release(name: str, *, store: str | Path | None = None, reason: str | None = None) -> None:
    """Let the gate replace a champion that `hold` pinned."""
    Registry(job_home(name, store)).release(reason)

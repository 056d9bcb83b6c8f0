"""`STORE/NAME/_airflow`: what Airflow's tasks leave for each other, for the pages and for the champion's watcher."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from headframe.infra.location import Location
from headframe.schemas.errors import HeadframeError

KEPT_ACCOUNTS = 1000


@dataclass
class Account:
    """How far one DAG run has got, and what became of it."""

    file: Location
    version: str | None = None
    steps: list[str] = field(default_factory=list)
    """The steps that apply to the run's settings."""
    done: list[str] = field(default_factory=list)
    iterations: int = 0
    """How many iterations the step under way has finished, if it is a loop."""
    outcome: tuple[str, str] | None = None
    """A title and a sentence."""
    failure: dict[str, Any] | None = None
    """`task`, `cause`, whether validation `stopped` the run, and whether the failure is `final`."""
    seen: tuple[str, int] | None = None
    """For a change of champion: when the run was asked for, and the length of the history then."""

    @classmethod
    def open(cls, home: Location, dag_id: str, run_id: str, first_task_id: str) -> "Account":
        file = _folder(home) / "runs" / f"{run_key(dag_id, run_id, first_task_id)}.json"
        with suppress(FileNotFoundError, ValueError, TypeError):
            return cls(file, **json.loads(file.read_bytes()))
        return cls(file)

    def save(self) -> None:
        fields = {name: value for name, value in vars(self).items() if name != "file"}
        self.file.write_bytes(json.dumps(fields).encode())

    def remove_oldest(self) -> None:
        for entry in sorted(self.file.parent.children(), key=lambda entry: entry.modified_ns)[:-KEPT_ACCOUNTS]:
            entry.location.delete()


def run_key(dag_id: str, run_id: str, task_id: str) -> str:
    return hashlib.sha256(repr((dag_id, run_id, task_id)).encode()).hexdigest()[:12]


def announced(home: Location) -> str | None:
    """The champion that Airflow's asset last named."""
    with suppress(FileNotFoundError):
        return (_folder(home) / "announced").read_bytes().decode()
    return None


def announce(home: Location, champion: str) -> None:
    (_folder(home) / "announced").write_bytes(champion.encode())


def claim(home: Location, prefix: str) -> None:
    """Tie the job's folder to one prefix, or two teams' jobs of one name would replace each other's champions."""
    file = _folder(home) / "prefix"
    if not file.exists():
        file.write_bytes(prefix.encode())
    elif (owner := file.read_bytes().decode()) != prefix:
        raise HeadframeError(
            f"{home} belongs to the DAG {owner}{home.name}. Give this job a store of its own, or, if it is the same "
            f"job under a new prefix, delete {file}."
        )


def _folder(home: Location) -> Location:
    return home / "_airflow"

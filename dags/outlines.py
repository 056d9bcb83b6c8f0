"""Which job each file of a folder held when it last loaded.

This settles which of two files with one name is the original, and keeps a job's DAGs in place while its file is
broken. Where Airflow's home cannot be written, Headframe does without.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Outline(NamedTuple):
    name: str
    algorithm: str


def recall(folder: Path) -> dict[str, Outline]:
    """By file name."""
    with suppress(OSError, ValueError, TypeError):
        return {file: Outline(*outline) for file, outline in json.loads(_memory(folder).read_bytes()).items()}
    return {}


def remember(folder: Path, outlines: dict[str, Outline]) -> None:
    with suppress(OSError):
        memory = _memory(folder)
        memory.parent.mkdir(exist_ok=True)
        draft = memory.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(outlines))
        draft.replace(memory)


def _memory(folder: Path) -> Path:
    home = Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser()
    return home / "headframe-jobs" / f"{hashlib.sha256(bytes(folder)).hexdigest()[:16]}.json"

"""Headframe's own folders on this machine."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """For what can be made again, such as Hadoop's jars."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "headframe"


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "headframe"


def cluster_link(port: int) -> Path:
    """Leads to the folder of the one-machine cluster whose NameNode has this port, so a URI is enough to use it."""
    return state_folder() / "ports" / str(port)

"""Finding the store, and a job's folder in it."""

import os
from pathlib import Path

from headframe.infra.location import Location
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from headframe.schemas.names import safe_name

DEFAULT_STORE = "headframe-store"


def open_store(store: str | Path | Location | None) -> Location:
    location = locate(store or os.environ.get("HEADFRAME_STORE") or DEFAULT_STORE)
    if not location.renames_atomically:
        raise HeadframeError(
            f"{location} cannot be a store: publishing and promoting need atomic renames, which an object store lacks. "
            "Keep the store on HDFS or a local disk. Sources and scores may stay there."
        )
    return location


def job_home(name: str, store: str | Path | Location | None) -> Location:
    return open_store(store) / safe_name(name)

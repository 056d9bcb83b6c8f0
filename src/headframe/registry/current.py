"""`current/`: copies of the champion's tables, at paths that never change.

A table is one file under one name, which one rename replaces. So a reader finds all the old rows or all the new.
"""

import logging
from contextlib import suppress

from headframe.infra import parquet
from headframe.infra.location import Location
from headframe.registry.version import Version

log = logging.getLogger(__name__)

CURRENT = "current"
_FILE = "part-00000.parquet"


def copy_to_current(home: Location, champion: Version) -> None:
    """Files are compared and no record is kept, so this also repairs what a killed or overtaken writer left."""
    if not (tables := {entry.location.name: entry.location for entry in (champion.folder / "model").children()}):
        return
    tables["metrics"] = champion.folder / "metrics"
    for name, folder in tables.items():
        _copy(folder / _FILE, home / CURRENT / name / _FILE)
    for entry in (home / CURRENT).children():
        # A table that only an earlier champion had.
        if entry.location.name not in tables and (entry.location / _FILE).exists():
            entry.location.delete()


def _copy(source: Location, target: Location) -> None:
    data = b""
    with suppress(FileNotFoundError):
        data = source.read_bytes()
        if target.read_bytes() == data:
            return
    if parquet.parse_if_whole(data) is None:
        log.warning("%s is missing or damaged, so %s is left as it is.", source, target.parent)
        return
    target.write_bytes(data)
    target.sync()

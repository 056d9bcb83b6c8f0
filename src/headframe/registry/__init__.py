"""A job's versions, its champion, and how one replaces another.

STORE/NAME/versions/VERSION/    immutable; appears by one rename
STORE/NAME/history/             a file per decision; the newest says who is champion
STORE/NAME/champion.parquet     the readers' copy of that answer
STORE/NAME/current/TABLE/       copies of the champion's tables
STORE/NAME/runs/                a file per run, whatever became of it
STORE/NAME/_work/               runs in progress
"""

from headframe.registry.catalog import Registry
from headframe.registry.version import Version

__all__ = ["Registry", "Version"]

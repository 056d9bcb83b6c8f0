"""A job that does a little of all that real jobs do, for `headframe doctor`."""

import hashlib
import importlib
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from headframe.infra.hadoop.environment import fingerprint, headframe_files
from headframe.infra.location import Location
from headframe.infra.mapreduce import ArrayJob, Pair

LIBRARIES = ("numpy", "pyarrow", "numba", "scipy")
# With compiled parts, any of which may fail to load on another system.
_ALSO_LOADED = ("pyarrow.parquet", "scipy.linalg", "pandas", "duckdb", "cramjam", "fastavro", "pyorc", "pyroaring")
MEMORY_CHECK_SECONDS = 4
"""YARN measures containers every three seconds."""


class Trial(NamedTuple):
    folder: Location
    """For the task to write in."""
    source: Location | None
    """A file for it to read from."""


def describe_environment() -> dict[str, str]:
    return {
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "Headframe": hashlib.sha256(fingerprint(headframe_files())).hexdigest()[:8],
        **{name: importlib.import_module(name).__version__ for name in LIBRARIES},
    }


class Probe(ArrayJob[Trial]):
    def mapper(self, _: None, task: int) -> Iterator[Pair]:
        import pyarrow as pa

        from headframe.infra import parquet
        from headframe.infra.kernel import kernel

        for name in _ALSO_LOADED:
            importlib.import_module(name)
        file = self.config.folder / f"task-{task}.parquet"
        parquet.write_file(file, pa.table({"double": [kernel()(_double)(task)]}))
        parquet.read_file(file)
        if self.config.source:
            self.config.source.read_bytes(0, 1)
        yield from describe_environment().items()
        time.sleep(MEMORY_CHECK_SECONDS)

    def reducer(self, name: str, versions: Iterable[Any]) -> Iterator[Pair]:
        yield name, " and ".join(sorted(set(versions)))


def _double(number: int) -> int:
    return 2 * number

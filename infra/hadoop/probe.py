"""A job that describes the environment of tasks, for `headframe doctor`."""

import hashlib
import importlib
import sys
from collections.abc import Iterator

from headframe.infra.hadoop.environment import fingerprint, headframe_files
from headframe.infra.mapreduce import ArrayJob, Pair

LIBRARIES = ("numpy", "pyarrow", "numba", "scipy")


def describe_environment() -> dict[str, str]:
    return {
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "Headframe": hashlib.sha256(fingerprint(headframe_files())).hexdigest()[:8],
        **{name: importlib.import_module(name).__version__ for name in LIBRARIES},
    }


class Probe(ArrayJob[None]):
    def mapper(self, _: None, task: None) -> Iterator[Pair]:
        yield from describe_environment().items()

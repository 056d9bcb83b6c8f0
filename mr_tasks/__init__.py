"""A folder per algorithm: its mathematics on arrays, its mrjob jobs, its phases and its model."""

import importlib

from headframe.core.algorithm import Algorithm
from headframe.schemas.errors import HeadframeError, suggest

ALGORITHMS = ("chi", "apriori", "cpbpnn", "ebat", "curve")


def find_algorithm(name: str) -> Algorithm:
    if name not in ALGORITHMS:
        raise HeadframeError(f"Unknown algorithm {name!r}. {suggest(name, ALGORITHMS)}")
    return importlib.import_module(f"{__name__}.{name}").ALGORITHM

"""Headframe keeps data-mining models fresh on Hadoop.

>>> result = headframe.run("churn.yaml")
>>> headframe.load("churn").predict(table)
"""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headframe.pipeline import Result, run
    from headframe.registry.by_hand import promote, release, rollback
    from headframe.schemas.errors import HeadframeError
    from headframe.steps.score import PublishedModel, load, score

__all__ = ["HeadframeError", "PublishedModel", "Result", "load", "promote", "release", "rollback", "run", "score"]

# Imported on first use, so that parsing a DAG or asking for help pays for no NumPy.
_MODULES = {
    "HeadframeError": "schemas.errors",
    "PublishedModel": "steps.score",
    "Result": "pipeline",
    "load": "steps.score",
    "promote": "registry.by_hand",
    "release": "registry.by_hand",
    "rollback": "registry.by_hand",
    "run": "pipeline",
    "score": "steps.score",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_MODULES[name]}:{name}")

"""Headframe keeps data-mining models fresh on Hadoop.

>>> result = headframe.run("churn.yaml")
>>> headframe.load("churn").predict(table)
"""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headframe.pipeline import Result, run
    from headframe.schemas.errors import HeadframeError
    from headframe.scoring import PublishedModel, load, score

__all__ = ["HeadframeError", "PublishedModel", "Result", "load", "run", "score"]

# Imported on first use, so that parsing a DAG or asking for help pays for no NumPy.
_MODULES = {
    "HeadframeError": "schemas.errors",
    "PublishedModel": "scoring",
    "Result": "pipeline",
    "load": "scoring",
    "run": "pipeline",
    "score": "scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_MODULES[name]}:{name}")

"""Headframe keeps data-mining models fresh on Hadoop.

>>> result = headframe.run("churn.yaml")
>>> headframe.load("churn").predict(table)
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headframe.pipeline import Result, run
    from headframe.registry.by_hand import promote, release, rollback
    from headframe.schemas.errors import HeadframeError
    from headframe.steps.score import PublishedModel, load, score

__all__ = ["HeadframeError", "PublishedModel", "Result", "load", "promote", "release", "rollback", "run", "score"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that parsing a DAG or asking for help does not load NumPy."""
    match name:
        case "HeadframeError":
            from headframe.schemas.errors import HeadframeError
        case "Result" | "run":
            from headframe.pipeline import Result, run
        case "promote" | "release" | "rollback":
            from headframe.registry.by_hand import promote, release, rollback
        case "PublishedModel" | "load" | "score":
            from headframe.steps.score import PublishedModel, load, score
        case _:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return locals()[name]

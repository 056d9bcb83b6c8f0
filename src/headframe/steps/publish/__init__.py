"""Making a version of a run: its model's tables, its manifest and its report."""

from headframe.steps.publish.step import publish

__all__ = ["publish"]

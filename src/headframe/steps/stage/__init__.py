"""The first step of a run: from the user's files to typed, shuffled splits in the store."""

from headframe.steps.stage.step import stage

__all__ = ["stage"]

"""Applying a published model, and stopping input that is unlike its training data."""

from headframe.steps.score.step import PublishedModel, Scored, load, score

__all__ = ["PublishedModel", "Scored", "load", "score"]

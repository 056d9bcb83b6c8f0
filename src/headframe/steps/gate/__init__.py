"""Whether a run's model may replace the champion."""

from headframe.steps.gate.step import VERDICT, Verdict, judge, weigh

__all__ = ["VERDICT", "Verdict", "judge", "weigh"]

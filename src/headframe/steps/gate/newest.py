"""The rows that have arrived since the last run: which model leads on them, and whether they are like that run's."""

from functools import cached_property

from headframe.steps.gate import shifts
from headframe.steps.gate.evidence import Evidence
from headframe.steps.gate.figures import UNKNOWN
from headframe.steps.gate.jobs import CHAMPION, PREVIOUS
from headframe.steps.gate.rules import DROP_ERRORS

SUDDEN_TOLERANCES, SUDDEN_ERRORS = SUDDEN = 2.5, 3.2
"""A difference is sudden from this many tolerances, and standard errors."""


class Newest:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, scale = evidence, evidence.scale
        self.last_run = evidence.earlier_runs[0] if evidence.earlier_runs else None
        self.previous = evidence.newest(PREVIOUS)
        self.champion = evidence.newest(CHAMPION) if evidence.newest(CHAMPION).rows else evidence.watched()
        self.champion_got = scale.merit(self.champion)
        self.champion_got_today = self.champion_got if evidence.knows_newest_rows else UNKNOWN
        """The same if it is of one delivery, so that it can be compared with another run's."""
        self.tolerance = scale.tolerance(self.champion_got.value)
        self.gain = scale.gain(*evidence.paired_on_newest())
        """The challenger's, over the champion."""
        is_paired = self.previous.rows and evidence.is_comparable
        self._previous_gain = scale.gain(self.previous, self.champion) if is_paired else UNKNOWN

    def leads_by(self, size: float) -> bool:
        """Whether the challenger, or the last run's model, is clearly ahead of the champion."""
        return any(gain.exceeds(size, DROP_ERRORS) for gain in (self.gain, self._previous_gain))

    @property
    def is_far_ahead(self) -> bool:
        return self.leads_by(SUDDEN_TOLERANCES * self.tolerance)

    @cached_property
    def alike_changes(self) -> set[str]:
        """The last run's changes, if it had today's rates and columns."""
        previous, today = self._evidence.previous, self._evidence.challenger
        if not (self.last_run and self.last_run.streak):
            return set()
        if previous:
            is_alike = shifts.is_alike(previous, today)
        else:
            is_alike = "columns" in self.last_run.changes and not self._evidence.is_comparable
        return set(self.last_run.changes) if is_alike else set()

    @cached_property
    def continued_changes(self) -> set[str]:
        """The last run's changes, if the models' figures also show that today's are the same ones."""
        scale, previous, changes = self._evidence.scale, self._evidence.previous, self.alike_changes
        if not (changes and previous and (then := previous.reference)):
            return changes
        # What the last run's model learnt must still hold.
        got = scale.merit(self.previous)
        keeps_lead = got.value > (then.expected.value + then.champion_got.value) / 2
        if changes & {"behaviour", "columns"} and not keeps_lead and scale.is_below(got, then.expected, *SUDDEN):
            return set()
        # Unless that model is far ahead, the champion must do as it did then.
        pair = self.champion_got_today, then.champion_got
        if not self._evidence.knows_newest_rows:
            pair = scale.merit(self._evidence.watched()), then.champion_got_live
        low, high = sorted(pair)
        leads = self._previous_gain.exceeds(SUDDEN_TOLERANCES * scale.tolerance(high.value), SUDDEN_ERRORS)
        return changes if leads or not scale.is_below(low, high, *SUDDEN) else set()

"""Whether the champion does worse on today's data than it should, and how much of that a new model makes up."""

import math
from functools import cached_property
from typing import Literal

from headframe.steps.gate import shifts
from headframe.steps.gate.evidence import ENOUGH_ROWS, FEWEST_ROWS, Evidence
from headframe.steps.gate.figures import UNKNOWN, Estimate, Figures, Scale
from headframe.steps.gate.newest import SUDDEN, Newest
from headframe.steps.gate.recorded import Published, Segment
from headframe.steps.gate.rules import DROP_ERRORS, max_drop

Fall = Literal["behaviour", "fall", "slide"]
"""`behaviour`: a sudden fall that the challenger makes up. `fall`: one that it does not. `slide`: by small steps."""

SUDDEN_IF_MOVED, SUDDEN_IN_SEGMENT = (1.5, 1.5), (5, 4)
"""The tolerances and standard errors that make a fall sudden: fewer where a column has moved, more in a segment."""
SLIDE_ERRORS = 2.8
PATIENCE = 5
"""The runs for which a change must last where a fault is likely."""
TRAINING_DOUBT = 0.05
"""Training rows predict new ones badly, so this share of such a figure is added to its standard error."""


class Falls:
    def __init__(self, evidence: Evidence, newest: Newest) -> None:
        self._evidence, self._newest, self._scale = evidence, newest, evidence.scale
        self._champion = evidence.champion if evidence.is_comparable else None
        self._reference = self._champion.reference if self._champion else None

    @cached_property
    def sudden(self) -> str | None:
        """A clause, if the champion is far below what was expected of it."""
        evidence, champion = self._evidence, self._champion
        if not champion or champion.was_tested_on_copies:
            return None
        # Releases before format 3 recorded no auc.
        scale = Scale("balanced_accuracy") if self._scale.metric == "auc" and not self._reference else self._scale
        checks = [("of today's rows", evidence.watched(), self._reference.expected if self._reference else None)]
        if evidence.retested().rows >= FEWEST_ROWS:
            checks.append(("of its own test rows", evidence.retested(), None))
        moved = shifts.moved_column(champion, evidence.challenger)
        cause = f"{moved!r} has moved, and " if moved else ""
        for rows, figures, expected in checks:
            expected = expected or _recorded(scale, champion, champion.figures(), figures)
            tolerances, errors = SUDDEN_IF_MOVED if moved else SUDDEN
            # Slow change adds up while a champion waits, and leaves the data as easy to learn as it was.
            if not moved and abs(scale.merit(evidence.own()).value - expected.value) < scale.tolerance(expected.value):
                tolerances += min(evidence.champion_age - 1, PATIENCE)
            if scale.is_below(scale.merit(figures), expected, tolerances, errors):
                got = f"the champion's {scale.metric} on {figures.rows:,} {rows} is {scale.value(figures):.4g}"
                return f"{cause}{got}, against {scale.value_at(expected.value):.4g} expected"
        # A target that was capped, say, is easier to predict, so that the champion's figure may hardly fall.
        if moved and evidence.has_champions_settings and self._newest.is_far_ahead:
            mine, theirs = map(scale.value, evidence.paired_on_newest())
            return f"{cause}its {scale.metric} is suddenly {mine:.4g} against the champion's {theirs:.4g}"
        return None

    @property
    def slide(self) -> str | None:
        """A clause, if small falls have added up and the challenger does not make them up."""
        scale, evidence = self._scale, self._evidence
        if not (self._reference and evidence.has_champions_settings) or self._regains:
            return None
        best = self._reference.best
        # Real data varies from day to day by more than the tolerance of a low score.
        tolerance = scale.tolerance(best.value if scale.is_error else 5 * best.value)
        # A model of a growing source lags behind the newest rows, however sound they are.
        level = max(self.expected, scale.merit(evidence.own())) if evidence.has_mostly_old_rows else self.expected
        if not best.minus(level).exceeds(max_drop(evidence, scale, tolerance), SLIDE_ERRORS):
            return None
        now, before = scale.value_at(level.value), scale.value_at(best.value)
        return f"the {scale.metric} on unseen rows has slid to {now:.4g}, from {before:.4g} for earlier champions"

    @cached_property
    def in_segment(self) -> tuple[Segment, str] | None:
        """A segment in which alone the champion has fallen, and a clause."""
        scale, champion = self._scale, self._champion
        if not champion or self.sudden:
            return None
        for segment in self._evidence.segments:
            before, now = champion.figures(segment), self._evidence.watched(segment)
            if scale.is_below(scale.merit(now), _recorded(scale, champion, before, now), *SUDDEN_IN_SEGMENT):
                got = f"the champion's {scale.metric} on today's rows is {scale.value(now):.4g}"
                where = "where {} is {!r}".format(*segment)
                return segment, f"{where}, {got}, against {scale.value(before):.4g} before"
        return None

    @property
    def kind(self) -> Fall:
        if self.sudden and self._is_made_up:
            return "behaviour"
        # A slide that goes on is still a slide, however far it gets. So is a fall that goes on falling.
        if "slide" in self._newest.alike_changes or self.is_sinking:
            return "slide"
        return "fall" if self.sudden or {"fall", "behaviour"} & self._newest.continued_changes else "slide"

    @cached_property
    def expected(self) -> Estimate:
        """What the challenger should get on the next rows.

        Its few test rows are pooled with all the new rows, on which an earlier model like it was measured.
        """
        evidence, newest, scale = self._evidence, self._newest, self._scale
        mine = evidence.own()
        if evidence.has_new_rows:
            mine = evidence.paired_on_newest(FEWEST_ROWS if self.sudden else ENOUGH_ROWS)[0]
        own = scale.merit(mine) if evidence.challenger.was_tested else _doubted(scale, scale.merit(mine))
        if not (evidence.has_new_rows and evidence.has_champions_settings):
            return own
        if self.sudden and newest.previous.rows and (newest.continued_changes or self.jumps_every_run):
            earlier = newest.previous
        elif self.sudden and self._is_ahead:
            return own
        else:
            earlier = newest.champion
        # Neither training rows nor those of `evaluate.test` need be like the rows that arrive.
        is_typical = evidence.challenger.was_tested and not evidence.run.job.evaluate.test
        return own.pooled(scale.merit(earlier), earlier.rows / (earlier.rows + mine.rows) if is_typical else 1)

    @property
    def level(self) -> Estimate:
        """How good today's data lets a model be. Where the challenger is no better, the champion shows it best."""
        is_catching_up = self._evidence.has_mostly_old_rows and self._newest.leads_by(0)
        return self.expected if self._is_ahead or is_catching_up or not self.sudden else self._newest.champion_got

    def best(self, is_accepted: bool) -> Estimate:
        """The level from which a slide is measured, should the challenger become champion."""
        if is_accepted or not (self._reference and self._evidence.has_champions_settings) or self._regains:
            return self.expected
        best = self._reference.best
        if math.isnan(best.value) or self._scale.is_below(best, self.expected, 1 / 2, DROP_ERRORS):
            return self.expected
        # Once it is known well it stays put, or it would follow a slide down.
        if best.error <= self._scale.tolerance(best.value) / 4 or not self._evidence.has_new_rows:
            return best
        return best.pooled(self.expected, min(1 / (1 + (self.expected.error / best.error) ** 2), 1 / 2))

    @cached_property
    def is_sinking(self) -> bool:
        """Whether the data has gone on getting worse since the streak began."""
        previous, changes = self._evidence.previous, self._newest.continued_changes
        if not (changes and previous and previous.reference and self._reference):
            return False
        scale, start, best = self._scale, previous.reference.streak_start, self._reference.best
        if "rates" in changes or not scale.is_below(self.level, best, 1, 1):
            return False
        # Where no model is better than the champion, a quarter as far again is enough, however noisy the figures.
        is_far = start.value - self.level.value > (best.value - start.value) / 4 and not self._is_ahead
        return scale.is_below(self.level, start, 1 / 2, 0 if is_far else DROP_ERRORS)

    @property
    def jumps_every_run(self) -> bool:
        """Whether each of the last `PATIENCE` runs has had a behaviour of its own, and learnt it."""
        earlier = self._evidence.earlier_runs[: PATIENCE - 1]
        jumps = sum("behaviour" in record.changes and record.streak == 1 for record in earlier)
        return bool(self.sudden) and self._newest.is_far_ahead and jumps + 1 == PATIENCE

    def is_as_good_as(self, other: Published) -> bool:
        """Whether today's data lets a model be as good as that version was, and no better."""
        low, high = sorted([self.expected, other.reference.expected]) if other.reference else (UNKNOWN, UNKNOWN)
        return not self._scale.is_below(low, high, *SUDDEN_IF_MOVED)

    @property
    def is_relearnt(self) -> bool:
        """Whether the challenger is as good as the champion was, and not because the classes were swapped."""
        if not (self._reference and self._newest.previous.rows):
            return False
        scale, before = self._scale, self._reference.expected.value
        baseline = scale.value(self._evidence.watched(), "baseline_")
        is_inverted = not scale.is_error and baseline - self._newest.champion_got.value > (before - baseline) / 2
        # Making up most is no proof: other columns may stand in for one that has turned to noise.
        return before - self.expected.value < scale.tolerance(before) and not is_inverted

    @property
    def _is_made_up(self) -> bool:
        """Whether the challenger makes up half of the champion's fall, or much of one that is no slide."""
        newest = self._newest
        fall = self._reference.expected.value - newest.champion_got.value if self._reference else math.inf
        return newest.leads_by(max(fall / 2, 0)) or (newest.is_far_ahead and "slide" not in newest.continued_changes)

    @property
    def _is_ahead(self) -> bool:
        return self._newest.is_far_ahead or self._is_made_up

    @property
    def _regains(self) -> bool:
        """Whether the challenger makes up half of what the champion lacks of the champions' best."""
        lacking = self._reference.best.value - self._newest.champion_got.value if self._reference else 0
        return self._newest.gain.exceeds(max(self._newest.tolerance, lacking) / 2, DROP_ERRORS)


def _recorded(scale: Scale, champion: Published, before: Figures, today: Figures) -> Estimate:
    """A published figure, with the standard error that today's would have on as many rows."""
    if not before.rows:
        return UNKNOWN
    found = Estimate(scale.merit(before).value, scale.merit(today).error * math.sqrt(today.rows / before.rows))
    return found if champion.was_tested else _doubted(scale, found)


def _doubted(scale: Scale, trained: Estimate) -> Estimate:
    return Estimate(trained.value, math.hypot(trained.error, TRAINING_DOUBT * (1 if scale.is_error else trained.value)))

"""Whether the data has changed since the champion, and whether the change has lasted.

A fault and a real change look alike on their first day. Only time tells them apart, so both are held at first.
"""

import math
from functools import cached_property
from itertools import takewhile
from typing import Literal

from headframe.schemas.promotion import LASTING_RUNS
from headframe.steps.gate import profiles
from headframe.steps.gate.evidence import ENOUGH_ROWS, FEWEST_ROWS, Evidence
from headframe.steps.gate.figures import UNKNOWN, Estimate, Figures, Scale
from headframe.steps.gate.jobs import CHAMPION, PREVIOUS
from headframe.steps.gate.recorded import Published
from headframe.steps.gate.rules import DROP_ERRORS, beats_baseline, max_drop

Kind = Literal["columns", "rates", "leak", "behaviour", "fall", "slide", "segment"]
"""The last four are falls of the champion's figure: one that the challenger makes up; one that it does not; one by
small steps; and one in a single segment."""

SUDDEN = 2.5, 3.2
"""A difference is sudden from this many tolerances, and standard errors."""
SUDDEN_IF_MOVED = 1.5, 1.5
SEGMENT_FALL = 5, 4
SOON, PATIENCE = 2, 5
"""The runs for which a change must last where a fault is unlikely, and where it is likely."""
LONGEST_SLIDE = 15
TRAINING_DOUBT = 0.05
"""The standard error that a figure of training rows gains as a guess at new ones, as a share of it."""


class Changes:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._scale = evidence, evidence.scale
        self._last = evidence.earlier_runs[0] if evidence.earlier_runs else None
        self._reference = evidence.champion.reference if evidence.champion and evidence.is_comparable else None
        # The champion and the last run's model, on the rows that have arrived since that run.
        self._previous = evidence.newest(PREVIOUS)
        self._champion = evidence.newest(CHAMPION) if evidence.newest(CHAMPION).rows else evidence.watched()
        self.champion_got = self._scale.merit(self._champion)

    @cached_property
    def found(self) -> dict[Kind, str]:
        """A clause for each kind of change, the most telling first."""
        evidence, found = self._evidence, dict[Kind, str | None]()
        if evidence.obstacle and not evidence.ignores_champions_column:
            found["columns"] = f"the champion {evidence.obstacle}"
        elif evidence.champion and evidence.is_comparable:
            found["rates"] = profiles.rates_moved(evidence.champion, evidence.challenger)
            found["leak"] = self.leak.clause if self.leak else None
            if not evidence.run.job.promote.allow_harder_data:
                found[self._kind_of_fall] = self._fall or self._slide
                found["segment"] = self._segment_fall
        return {kind: clause for kind, clause in found.items() if clause}

    @cached_property
    def leak(self) -> profiles.Leak | None:
        return profiles.find_leak(self._evidence, champion_fell=bool(self._fall))

    @cached_property
    def streak(self) -> int:
        """How many runs in a row, each on other data, have shown this change."""
        if not (self.found and self._last and self._is_like_last_run and not self._is_sinking):
            return int(bool(self.found))
        return min(self._last.streak, len(self._evidence.earlier_runs)) + 1

    @cached_property
    def needed(self) -> int:
        """The streak at which the change is accepted."""
        kinds, shift = self.found.keys(), max(self._evidence.challenger.shifts.values(), default=0)
        # A champion that cannot score serves nobody. Faults seldom leave every column as it was and learnable.
        if kinds == {"columns"} or (kinds == {"behaviour"} and shift < profiles.STEADY and self._is_made_up_whole):
            return SOON
        # A column that has moved accounts for a small fall, unless the fall has gone on.
        goes_on = self._slide_runs >= self.streak or self._is_sinking
        return PATIENCE if kinds == {"slide"} and (shift < profiles.MOVED or goes_on) else LASTING_RUNS

    @cached_property
    def is_learnable(self) -> bool:
        """Where the champion has failed, whether the new rows have anything to learn."""
        evidence = self._evidence
        if segment := self._fallen_segment if "segment" in self.found else None:
            return self.streak >= PATIENCE or beats_baseline(self._scale, evidence.own(segment))
        if not self.found.keys() & {"behaviour", "fall", "slide"}:
            return True
        proofs = [self._previous, evidence.paired_on_newest(FEWEST_ROWS)[0]]
        return any(beats_baseline(self._scale, figures) for figures in proofs)

    @cached_property
    def has_lasted(self) -> bool:
        return bool(self.found) and self.is_learnable and (self.streak >= self.needed or self._never_settles)

    @cached_property
    def expected(self) -> Estimate:
        """What the challenger should get on the next rows.

        Its few test rows are pooled with all the new rows, on which an earlier model like it was measured.
        """
        evidence, scale = self._evidence, self._scale
        mine = evidence.own()
        if evidence.has_new_rows:
            mine = evidence.paired_on_newest(FEWEST_ROWS if self._fall else ENOUGH_ROWS)[0]
        own = scale.merit(mine) if evidence.challenger.was_tested else _doubted(scale, scale.merit(mine))
        if not (evidence.has_new_rows and evidence.has_champions_settings):
            return own
        if self._fall and self._previous.rows and (self._is_like_last_run or self._never_settles):
            earlier = self._previous
        elif self._fall and self._is_ahead:
            return own
        else:
            earlier = self._champion
        # Neither training rows nor those of `evaluate.test` need be like the rows that arrive.
        is_typical = evidence.challenger.was_tested and not evidence.run.job.evaluate.test
        share = earlier.rows / (earlier.rows + mine.rows) if is_typical else 1
        return own.pooled(scale.merit(earlier), share)

    @property
    def streak_start(self) -> Estimate:
        previous = self._evidence.previous
        return previous.reference.streak_start if self.streak > 1 and previous and previous.reference else self._level

    def best(self, is_accepted: bool) -> Estimate:
        """The level from which a slide is measured, should the challenger become champion."""
        if is_accepted or not (self._reference and self._evidence.has_champions_settings) or self._gains:
            return self.expected
        best = self._reference.best
        if math.isnan(best.value) or self._scale.is_below(best, self.expected, 1 / 2, DROP_ERRORS):
            return self.expected
        # Once it is known well it stays put, or it would follow a slide down.
        is_rough = best.error > self._scale.tolerance(best.value) / 4 and self._evidence.has_new_rows
        if not is_rough:
            return best
        return best.pooled(self.expected, min(1 / (1 + (self.expected.error / best.error) ** 2), 1 / 2))

    @cached_property
    def _gain(self) -> Estimate:
        return self._scale.gain(*self._evidence.paired_on_newest())

    @cached_property
    def _previous_gain(self) -> Estimate:
        is_paired = self._previous.rows and self._evidence.is_comparable
        return self._scale.gain(self._previous, self._champion) if is_paired else UNKNOWN

    @cached_property
    def _gains(self) -> bool:
        """Whether the challenger clearly beats the champion on the new rows, by half of what that has lost."""
        lost = self._reference.best.value - self.champion_got.value if self._reference else 0
        return self._gain.exceeds(max(self._scale.tolerance(self.champion_got.value), lost) / 2, DROP_ERRORS)

    @cached_property
    def _fall(self) -> str | None:
        evidence, champion = self._evidence, self._evidence.champion
        if not (champion and evidence.is_comparable) or champion.was_tested_on_copies:
            return None
        # Releases before format 3 recorded no auc.
        scale = Scale("balanced_accuracy") if self._scale.metric == "auc" and not champion.reference else self._scale
        today, retested = evidence.watched(), evidence.retested()
        checks = [("of today's rows", today, champion.reference.expected if champion.reference else None)]
        if retested.rows >= FEWEST_ROWS:
            checks.append(("of its own test rows", retested, None))
        cause = f"{self._moved!r} has moved, and " if self._moved else ""
        for rows, figures, expected in checks:
            expected = expected or _recorded(scale, champion, champion.figures(), figures)
            if scale.is_below(scale.merit(figures), expected, *(SUDDEN_IF_MOVED if self._moved else SUDDEN)):
                got = f"{cause}the champion's {scale.metric} on {figures.rows:,} {rows} is {scale.value(figures):.4g}"
                return f"{got}, against {scale.value_at(expected.value):.4g} expected"
        # A target that was capped, say, can be easier to predict, so that the champion's figure hardly falls.
        if self._moved and evidence.has_champions_settings and self._is_far_ahead:
            mine, theirs = map(scale.value, evidence.paired_on_newest())
            return f"{cause}its {scale.metric} is suddenly {mine:.4g} against the champion's {theirs:.4g}"
        return None

    @cached_property
    def _moved(self) -> str | None:
        """The target, or a column that the champion uses, if it was steady and has now moved far."""
        champion, shifts = self._evidence.champion, self._evidence.challenger.shifts
        assert champion
        names = [column.name for column in (champion.version.target, *champion.version.model.inputs) if column]
        return next((name for name in names if champion.shifts.get(name, 0) < profiles.FAR < shifts.get(name, 0)), None)

    @cached_property
    def _slide(self) -> str | None:
        """A fall by small steps, each too small to hold a run, that the challenger does not make up."""
        scale, evidence = self._scale, self._evidence
        if not (self._reference and evidence.has_champions_settings) or self._gains:
            return None
        best = self._reference.best
        if not best.minus(self.expected).exceeds(max_drop(evidence, scale, scale.tolerance(best.value)), DROP_ERRORS):
            return None
        now, before = scale.value_at(self.expected.value), scale.value_at(best.value)
        return f"the {scale.metric} on unseen rows has slid to {now:.4g}, from {before:.4g} for earlier champions"

    @cached_property
    def _fallen_segment(self) -> tuple[str, str] | None:
        scale, evidence, champion = self._scale, self._evidence, self._evidence.champion
        for segment in evidence.segments if champion and not self._fall else ():
            assert champion
            now = evidence.watched(segment)
            before = _recorded(scale, champion, champion.figures(segment), now)
            if scale.is_below(scale.merit(now), before, *SEGMENT_FALL):
                return segment
        return None

    @property
    def _segment_fall(self) -> str | None:
        scale, segment, champion = self._scale, self._fallen_segment, self._evidence.champion
        if not (segment and champion):
            return None
        now, before = scale.value(self._evidence.watched(segment)), scale.value(champion.figures(segment))
        where = "where {} is {!r}".format(*segment)
        return f"{where}, the champion's {scale.metric} on today's rows is {now:.4g}, against {before:.4g} before"

    def _leads_by(self, size: float) -> bool:
        """Whether the challenger, or the last run's model, is ahead of the champion on the newest rows."""
        return any(gain.exceeds(size, DROP_ERRORS) for gain in (self._gain, self._previous_gain))

    @property
    def _is_far_ahead(self) -> bool:
        return self._leads_by(SUDDEN[0] * self._scale.tolerance(self.champion_got.value))

    @property
    def _is_ahead(self) -> bool:
        return self._is_far_ahead or self._is_made_up

    @cached_property
    def _is_made_up(self) -> bool:
        """Whether the challenger makes up half of the champion's fall, or much of one that was no slide."""
        fall = self._reference.expected.value - self.champion_got.value if self._reference else math.inf
        return self._leads_by(max(fall / 2, 0)) or (self._is_far_ahead and "slide" not in self._continued)

    @cached_property
    def _is_made_up_whole(self) -> bool:
        """Whether the challenger is as good as the champion was, and not because the classes were swapped."""
        if not (self._reference and self._previous.rows):
            return False
        scale, before = self._scale, self._reference.expected.value
        baseline = scale.value(self._evidence.watched(), "baseline_")
        is_inverted = not scale.is_error and baseline - self.champion_got.value > (before - baseline) / 2
        return before - self.expected.value < scale.tolerance(before) and not is_inverted

    @cached_property
    def _kind_of_fall(self) -> Kind:
        if self._fall and self._is_made_up:
            return "behaviour"
        # A slide that goes on is still a slide, however far it gets. So is a fall that goes on falling.
        if "slide" in self._continued or self._is_sinking:
            return "slide"
        return "fall" if self._fall or {"fall", "behaviour"} & self._continued else "slide"

    @property
    def _continued(self) -> set[str]:
        """The last run's changes, if today's data shows the same."""
        return set(self._last.changes) if self._last and self._is_like_last_run else set()

    @cached_property
    def _looks_like_last_run(self) -> bool:
        """Whether the last run showed a change too, and had the same rates and columns."""
        previous, today = self._evidence.previous, self._evidence.challenger
        if not (self._last and self._last.streak):
            return False
        if not previous:
            return "columns" in self._last.changes and not self._evidence.is_comparable
        return profiles.moved_alike(previous, today) and not profiles.rates_moved(previous, today)

    @cached_property
    def _is_like_last_run(self) -> bool:
        """Whether today's data shows the last run's change, and not some other."""
        scale, previous = self._scale, self._evidence.previous
        if not (self._last and self._looks_like_last_run and previous and (then := previous.reference)):
            return self._looks_like_last_run
        got = scale.merit(self._previous)
        # What the last run's model learnt must still hold.
        has_learnt = {"behaviour", "columns"} & set(self._last.changes)
        keeps_lead = got.value > (then.expected.value + then.champion_got.value) / 2
        if has_learnt and not keeps_lead and scale.is_below(got, then.expected, *SUDDEN):
            return False
        low, high = sorted([self.champion_got, then.champion_got])
        leads = self._previous_gain.exceeds(SUDDEN[0] * scale.tolerance(high.value), SUDDEN[1])
        return leads or not scale.is_below(low, high, *SUDDEN)

    @cached_property
    def _is_sinking(self) -> bool:
        """Whether the data has gone on getting worse since the streak began, so that it has not settled."""
        previous = self._evidence.previous
        if not (self._last and self._is_like_last_run and previous and previous.reference and self._reference):
            return False
        scale, start, best = self._scale, previous.reference.streak_start, self._reference.best
        if "rates" in self._last.changes or not scale.is_below(self._level, best, 1, 1):
            return False
        # A quarter as far again is enough, however noisy the figures: a change that has settled must be seen to.
        is_far = start.value - self._level.value > (best.value - start.value) / 4
        return scale.is_below(self._level, start, 1 / 2, 0 if is_far and not self._is_ahead else DROP_ERRORS)

    @property
    def _level(self) -> Estimate:
        """How good today's data lets a model be. Where the challenger is no better, the champion shows it best."""
        return self.expected if self._is_ahead or not self._fall else self.champion_got

    @cached_property
    def _never_settles(self) -> bool:
        """Whether the data has changed in run after run, while new models are far better than the champion."""
        last = self._evidence.earlier_runs[: PATIENCE - 1]
        jumps = sum("behaviour" in record.changes and record.streak == 1 for record in last) + 1 >= PATIENCE
        slides = "slide" in self._continued and self._slide_runs + 1 >= LONGEST_SLIDE
        return bool(self._fall) and (jumps or slides) and self._is_far_ahead

    @property
    def _slide_runs(self) -> int:
        """How many runs in a row, before this one, have shown a slide."""
        return len(list(takewhile(lambda record: "slide" in record.changes, self._evidence.earlier_runs)))


def _recorded(scale: Scale, champion: Published, before: Figures, today: Figures) -> Estimate:
    """A published figure, with the standard error that today's would have on as many rows."""
    if not before.rows:
        return UNKNOWN
    found = Estimate(scale.merit(before).value, scale.merit(today).error * math.sqrt(today.rows / before.rows))
    return found if champion.was_tested else _doubted(scale, found)


def _doubted(scale: Scale, trained: Estimate) -> Estimate:
    return Estimate(trained.value, math.hypot(trained.error, TRAINING_DOUBT * (1 if scale.is_error else trained.value)))

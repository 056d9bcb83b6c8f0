"""Whether the data has changed since the champion, and whether the change has lasted.

A fault and a real change look alike on their first day. Only time tells them apart, so both are held at first.
"""

import math
from contextlib import suppress
from functools import cached_property
from itertools import islice, takewhile
from typing import Literal, get_args

from headframe.registry import Registry
from headframe.schemas.errors import HeadframeError
from headframe.schemas.promotion import LASTING_RUNS
from headframe.steps.gate import leaks, shifts
from headframe.steps.gate.earlier import is_like_stopped_run
from headframe.steps.gate.evidence import FEWEST_ROWS, Evidence
from headframe.steps.gate.falls import PATIENCE, Fall, Falls
from headframe.steps.gate.figures import UNKNOWN, Estimate
from headframe.steps.gate.newest import Newest
from headframe.steps.gate.recorded import Published
from headframe.steps.gate.rules import beats_baseline
from headframe.steps.stage.records import STAGED
from headframe.steps.validate.step import ARRIVAL

Kind = Literal["columns", "rates", "leak", "segment", Fall]

WORSE_TARGETS: set[Kind] = {"fall", "slide", "segment"}
SOON = 2
"""The runs for which a change must last where a fault is unlikely, or where waiting is worse."""
UNDONE_WITHIN = 7
"""The runs within which a return to the earlier data counts as a repair."""
LONGEST_SLIDE = 15
"""The runs after which a model that is far ahead of the champion ends a slide that has not stopped."""


class Changes:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self.newest = evidence, Newest(evidence)
        self.falls = falls = Falls(evidence, self.newest)
        self.leak = leaks.find_leak(evidence, champion_fell=bool(falls.sudden))
        found: dict[Kind, str | None] = {}
        if evidence.obstacle and not evidence.ignores_champions_column:
            found["columns"] = f"the champion {evidence.obstacle}"
        elif evidence.champion and evidence.is_comparable:
            found["rates"] = shifts.rates_moved(evidence.champion, evidence.challenger)
            found["leak"] = self.leak.clause if self.leak else None
            if not evidence.run.job.promote.allow_harder_data:
                found[falls.kind] = falls.sudden or falls.slide
                found["segment"] = falls.in_segment[1] if falls.in_segment else None
        self.found = {kind: clause for kind, clause in found.items() if clause}
        """A clause for each kind of change, the most telling first."""

    @cached_property
    def streak(self) -> int:
        """How many runs in a row, each on other data, have shown this change."""
        last_run = self.newest.last_run
        if not (self.found and last_run and self.newest.continued_changes and not self.falls.is_sinking):
            return int(bool(self.found))
        return min(last_run.streak, len(self._evidence.earlier_runs)) + 1

    @property
    def streak_start(self) -> Estimate:
        then = self._evidence.previous.reference if self._evidence.previous else None
        if then and self.streak > 1 and not math.isnan(then.streak_start.value):
            return then.streak_start
        return self.falls.level if self._evidence.knows_newest_rows else UNKNOWN

    @cached_property
    def needed(self) -> int:
        """The streak at which the change is accepted."""
        kinds, shift = self.found.keys(), max(self._evidence.challenger.shifts.values(), default=0)
        # A champion that cannot score serves nobody. Faults seldom leave every column as it was, and as learnable.
        if kinds == {"columns"} or (kinds == {"behaviour"} and shift < shifts.STEADY and self.falls.is_relearnt):
            return SOON
        if kinds.isdisjoint({"leak", "segment", "slide"}) and self._is_undone:
            return SOON
        # A column that has moved accounts for a small fall, unless the fall has gone on.
        goes_on = self._earlier_slides >= self.streak or self.falls.is_sinking
        return PATIENCE if kinds == {"slide"} and (shift < shifts.MOVED or goes_on) else LASTING_RUNS

    @property
    def has_lasted(self) -> bool:
        is_endless = "slide" in self.newest.continued_changes and self._earlier_slides + 1 >= LONGEST_SLIDE
        never_settles = self.falls.jumps_every_run or (is_endless and self.newest.is_far_ahead)
        has_lasted = (self.streak >= self.needed or never_settles) and self._is_learnable
        return bool(self.found) and (has_lasted or self._came_with_stop)

    @property
    def _came_with_stop(self) -> bool:
        """Whether the change is part of drift that has lasted, and no fault that arrived on its last day."""
        evidence, arrival = self._evidence, self._evidence.run.load(ARRIVAL)
        # Fewer rows are no reason for the champion to fall.
        if not arrival.lasted or (arrival.stops == ["rows_lost"] and self.found.keys() & WORSE_TARGETS):
            return False
        champion = evidence.champion.version.name if evidence.champion else None
        return is_like_stopped_run(evidence.run, evidence.challenger, champion)

    @property
    def _is_undone(self) -> bool:
        """Whether the data is again as it was before a change that was just accepted: a long fault, now repaired."""
        run, today = self._evidence.run, self._evidence.challenger
        registry = Registry(run.home)
        recent = islice(registry.runs.newest_first(), UNDONE_WITHIN)
        former = next((each.champion for each in recent if each.outcome == "promoted" and each.changes), None)
        if not former or not ("rates" in self.found or max(today.shifts.values(), default=0) > shifts.FAR):
            return False
        with suppress(HeadframeError):
            before = Published(registry.at(former))
            return self.falls.is_as_good_as(before) and shifts.is_as_before(before, today, run.load(STAGED))
        return False

    @property
    def _is_learnable(self) -> bool:
        """Where the champion has fallen, whether a newer model has learnt anything."""
        evidence = self._evidence
        if "segment" in self.found and self.falls.in_segment:
            return self.streak >= PATIENCE or beats_baseline(evidence.scale, evidence.own(self.falls.in_segment[0]))
        if self.found.keys().isdisjoint(get_args(Fall)):
            return True
        proofs = self.newest.previous, evidence.paired_on_newest(FEWEST_ROWS)[0]
        return any(beats_baseline(evidence.scale, figures) for figures in proofs)

    @property
    def _earlier_slides(self) -> int:
        return len(list(takewhile(lambda record: "slide" in record.changes, self._evidence.earlier_runs)))

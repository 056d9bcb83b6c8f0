"""The `gate` step: one verdict, in one sentence."""

import math
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pyarrow as pa

from headframe.core.run import Run, Saved
from headframe.dates import is_backfill
from headframe.mr_tasks import find_algorithm
from headframe.registry import Registry, Version
from headframe.registry.history import Event
from headframe.registry.runs import Outcome
from headframe.schemas.errors import HeadframeError, suggest
from headframe.steps.evaluate import HEADLINE
from headframe.steps.gate import leaks, rules
from headframe.steps.gate.changes import WORSE_TARGETS, Changes
from headframe.steps.gate.earlier import BROKEN
from headframe.steps.gate.evidence import Basis, Evidence
from headframe.steps.gate.figures import finite
from headframe.steps.gate.fitness import redefined
from headframe.steps.gate.recorded import Reference
from headframe.steps.stage.records import STAGED
from headframe.steps.validate.step import ARRIVAL


@dataclass(frozen=True)
class Verdict:
    """The manifest keeps it, and the `runs` table most of it."""

    passed: bool
    outcome: Outcome
    reason: str
    metric: str
    value: float | None
    baseline: float | None
    rows: float | None
    """How many rows the value is of."""
    champion: str | None
    """The version that it was weighed against."""
    sequence: int
    """How long the history was then."""
    champion_value: float | None
    basis: Basis | None
    """Which rows the two were compared on; none if there was no comparison."""
    live_value: float | None
    live_rows: int | None
    inputs: str
    deliveries: int
    changes: list[str]
    streak: int
    reference: dict[str, Any]


VERDICT = Saved[Verdict]("verdict")


def judge(run: Run[Any]) -> None:
    registry = Registry(run.home)
    if (published := registry.at(run.version)).folder.exists():
        # The step is being run again after publishing, and a version does not change.
        run.save(VERDICT, Verdict(**published.manifest["verdict"]))
        return
    latest = registry.history.latest()
    evidence = Evidence(run, Version(run.version, run.draft), latest.champion)
    run.add_table("row_hashes", pa.table(evidence.sample.arrays()))
    run.save(VERDICT, _Judge(evidence, latest).verdict())


def weigh(run: Run[Any], challenger: Version, latest: Event) -> Verdict:
    """Judge a published version afresh."""
    return _Judge(Evidence(run, challenger, latest.champion), latest).verdict()


class _Judge:
    def __init__(self, evidence: Evidence, latest: Event) -> None:
        self.evidence, self.latest, self.run = evidence, latest, evidence.run
        job, champion, self.arrival = self.run.job, evidence.champion, self.run.load(ARRIVAL)
        self.scale = evidence.scale_of(job.promote.metric or evidence.scale.metric)
        own = {name: float(values[0]) for (name, label), values in evidence.own().values.items() if label is None}
        self.figures = own | self.run.load(HEADLINE)
        if (metric := job.promote.metric) and metric not in self.figures:
            raise HeadframeError(f"promote.metric: this job has no metric {metric!r}. {suggest(metric, self.figures)}")
        self.promote = f"`headframe promote {job.name} {self.run.version}`"

        self.changes = changes = Changes(evidence)
        # `drift.accept` vouches for the columns and the rates, but not for targets that have got worse.
        is_vouched = job.drift.accept and not changes.found.keys() & WORSE_TARGETS
        self.is_accepted = bool(changes.found) and (changes.has_lasted or is_vouched)
        self.has_learnt, self.beside_baseline = rules.against_baseline(evidence)
        # Itemsets are worth having without recommendations, so Apriori need only do as well as its champion did.
        self.has_learnt |= not self.run.dataset.target and not self._champion_had_a_lead()
        self.comparison = rules.Comparison(clause=self.beside_baseline)
        if champion and evidence.is_comparable:
            is_owed = not self.is_accepted and champion.verdict["metric"] == self.scale.metric
            debt = champion.reference.debt if champion.reference and is_owed else 0
            self.comparison = rules.against_champion(evidence, self.scale, debt)

    def verdict(self) -> Verdict:
        evidence, changes, metric = self.evidence, self.changes, self.scale.metric
        outcome, words = self._decide()
        if outcome == "promoted":
            outcome, words = self._unless_waiting(words)
        is_noise = self._is_noise and not rules.beats_baseline(evidence.scale, evidence.watched())
        is_broken = evidence.champion and (is_noise or (changes.leak and changes.leak.is_certain))
        reference = Reference(
            rows=self.run.dataset.rows,
            checksum=evidence.checksum,
            sample_share=evidence.sample.share,
            expected=changes.falls.expected,
            best=changes.falls.best(self.is_accepted),
            debt=self.comparison.debt,
            champion_got=changes.newest.champion_got_today,
            champion_got_live=evidence.scale.merit(evidence.watched()),
            streak_start=changes.streak_start,
            explained=leaks.most_explained(evidence),
        )
        return Verdict(
            passed=outcome == "promoted",
            outcome=outcome,
            reason=f"{words[0].upper()}{words[1:]}.",
            metric=metric,
            value=finite(self.figures.get(metric)),
            baseline=finite(self.figures.get(f"baseline_{metric}")),
            rows=self.figures.get("rows"),
            champion=self.latest.champion,
            sequence=self.latest.sequence,
            champion_value=finite(self.comparison.champion_value),
            basis=evidence.basis if evidence.is_comparable else None,
            live_value=finite(self.scale.value(evidence.live())) if evidence.has_new_rows else None,
            live_rows=evidence.live().rows if evidence.has_new_rows else None,
            inputs=evidence.inputs,
            deliveries=evidence.sample.deliveries,
            changes=[*self.arrival.stops, *changes.found, *([BROKEN] if is_broken else [])],
            streak=changes.streak,
            reference=reference.to_json(),
        )

    def _decide(self) -> tuple[Outcome, str]:
        evidence, changes, compared = self.evidence, self.changes, self.comparison.clause
        override, is_held = f"{self.promote} overrides this", changes.found and not self.is_accepted
        if objection := self._outright():
            return "refused", f"{objection}; {override}"
        if self.run.job.promote.mode == "always":
            return "promoted", f"promote.mode is always, and {compared}"
        if not self.has_learnt and not (is_held and ("rates" in changes.found or not self._is_noise)):
            return "refused", f"{self.beside_baseline}; check the data, or promote it all the same with {self.promote}"
        if changes.leak and changes.leak.is_certain:
            remedy = f"list it under source.ignore or, if it is known before the target is, run {self.promote}"
            return "held", f"{changes.leak.clause}; {remedy}"
        if is_held:
            lasting = f"if it lasts for {changes.needed} runs on fresh data (this is run {changes.streak})"
            until = lasting if changes.streak < changes.needed else "once a model learns the new rows"
            change = next(iter(changes.found.values()))
            return "held", f"{change}; check the data, since the change is accepted {until}, or now by {self.promote}"
        if objection := self._collapse() if self.comparison.close else compared:
            return "refused", f"{objection}; {override}"
        if not evidence.champion:
            return "promoted", f"there was no champion, and {compared}"
        if self.is_accepted:
            why = "drift.accept is set" if self.run.job.drift.accept else "the change in the data has lasted"
            return "promoted", f"{why}, and {compared}"
        if evidence.is_comparable:
            return "promoted", compared
        change = "redefines" if redefined(evidence.champion.version, self.run.load(STAGED).spec) else "ignores"
        return "promoted", f"the job now {change} a column that the champion needs, and {compared}"

    def _outright(self) -> str | None:
        """An objection that holds even under `mode: always`."""
        run, gate, champion = self.run, self.run.job.promote, self.evidence.champion
        if gate.floor is not None:
            is_of_accuracy = find_algorithm(run.job.algorithm).learns == "classes" and not gate.metric
            scale = self.evidence.scale_of("accuracy") if is_of_accuracy else self.scale
            value = self.figures.get(scale.metric, math.nan)
            if not (value <= gate.floor if scale.is_error else value >= gate.floor):
                return f"its {scale.metric} is {value:.6g}, which is worse than the floor of {gate.floor:g}"
        if champion and self.evidence.champion_is_readable and is_backfill(run.data_time, champion.version.data_time):
            dates = (f"{moment:%Y-%m-%d %H:%M:%S %Z}" for moment in (run.data_time, champion.version.data_time))
            return "its data, of {}, is older than the champion's, of {}".format(*dates)
        registry = Registry(run.home)
        for name in registry.withdrawn():
            if any(record.inputs == self.evidence.inputs for record in registry.runs.newest_first(name)):
                return f"{self.comparison.clause}, but it has the same rows and settings as the withdrawn {name}"
        return None

    def _collapse(self) -> str | None:
        if not self.evidence.is_comparable or rules.is_flattered(self.evidence):
            return None
        # A class that has truly become rarer, or harder, is rightly predicted less often.
        lost = () if self.is_accepted else rules.lost_classes(self.evidence)
        segments = rules.collapsed_segments(self.evidence, self.scale)
        return next(chain(lost, segments), None) or rules.behind_on_newest(self.evidence, self.scale)

    def _unless_waiting(self, words: str) -> tuple[Outcome, str]:
        name = self.run.job.name
        if self.run.job.promote.mode == "never":
            return "held", f"{words}, but this run leaves promotion to {self.promote}"
        if self.latest.pinned:
            return "held", f"{words}, but the champion is pinned until `headframe release {name}`"
        next_step = f"rollback {name}` undoes this" if self.latest.champion else f"score {name}` now uses it"
        return "promoted", f"{words}; `headframe {next_step}"

    @property
    def _is_noise(self) -> bool:
        # Under `evaluate.time` the tested model has not met the newest rows, so it fails on a real change too.
        return not self.has_learnt and self.run.job.evaluate.time is None

    def _champion_had_a_lead(self) -> bool:
        evidence, scale = self.evidence, self.evidence.scale
        if not (evidence.champion and evidence.is_comparable):
            return False
        # Twice the usual margin, so that a champion that scraped past the baseline does not keep out its equals.
        lead, error = scale.lead(evidence.champion.figures()).value, scale.lead(evidence.watched()).error
        return lead > 2 * rules.BASELINE_ERRORS * min(error, 0.02) + 1e-12

"""The `gate` step: one verdict, in one sentence."""

import math
from dataclasses import dataclass, field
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
from headframe.steps.gate import rules
from headframe.steps.gate.changes import Changes, find_changes, find_leak, level_of
from headframe.steps.gate.evidence import Basis, Earlier, Evidence, Facts, Standing
from headframe.steps.gate.figures import Scale
from headframe.steps.validate.step import ARRIVAL

NO_SIGNAL = "baseline"
"""Among a run's changes: nothing could be learnt from its data."""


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
    changes: list[str] = field(default_factory=list)
    streak: int = 0
    standing: dict[str, Any] = field(default_factory=dict)


VERDICT = Saved[Verdict]("verdict")


def judge(run: Run[Any]) -> None:
    registry = Registry(run.home)
    if (published := registry.at(run.version)).folder.exists():
        # The step is being run again after publishing, and a version does not change.
        run.save(VERDICT, Verdict(**published.manifest["verdict"]))
        return
    latest = registry.history.latest()
    evidence = _gather(run, Version(run.version, run.draft), latest)
    run.add_table("row_hashes", pa.table(evidence.sample.arrays()))
    run.save(VERDICT, _verdict(evidence, latest))


def weigh(run: Run[Any], challenger: Version, latest: Event) -> Verdict:
    """Judge a published version afresh."""
    return _verdict(_gather(run, challenger, latest), latest)


def _gather(run: Run[Any], challenger: Version, latest: Event) -> Evidence:
    registry = Registry(run.home)
    earlier = registry.runs.on_other_data(latest.champion, run.load(ARRIVAL).data)
    # A run that was stopped, or whose targets were noise, neither extends a streak nor ends one.
    last = next((record for record in earlier if record.outcome != "stopped" and NO_SIGNAL not in record.changes), None)
    champion = Earlier(registry.at(latest.champion)) if latest.champion else None
    evidence = Evidence(run, Facts(challenger), champion, last)
    evidence.measure()
    return evidence


def _verdict(evidence: Evidence, latest: Event) -> Verdict:
    run, gate, arrival = evidence.run, evidence.run.job.promote, evidence.run.load(ARRIVAL)
    scale = evidence.scale_of(gate.metric) if gate.metric else evidence.scale
    figures = {name: float(values[0]) for (name, label), values in evidence.own().values.items() if label is None}
    figures |= run.load(HEADLINE)
    if gate.metric and gate.metric not in figures:
        raise HeadframeError(f"promote.metric: this job has no metric {gate.metric!r}. {suggest(gate.metric, figures)}")

    changes = find_changes(evidence)
    accepted = bool(changes.found) and (changes.lasted or arrival.lasted or run.job.drift.accept)
    before = evidence.champion.standing if evidence.champion and evidence.is_comparable and not accepted else None
    same_metric = (
        before and evidence.champion and evidence.champion.version.manifest["verdict"]["metric"] == scale.metric
    )
    debt = before.debt if before and same_metric else 0
    learnt, beside_baseline = rules.against_baseline(evidence)
    comparison = rules.against_champion(evidence, scale, debt) if evidence.is_comparable else rules.Comparison()
    compared = comparison.clause
    # Itemsets are worth having without recommendations, so a miner need only do as well as its champion did.
    excused = not run.dataset.target and not (evidence.is_comparable and _had_a_lead(evidence))

    override = f"`headframe promote {run.job.name} {run.version}`"
    outcome: Outcome = "refused"
    if objection := _outright(evidence, figures):
        words = f"{objection}; {override} overrides this"
    elif gate.mode == "always":
        outcome, words = "promoted", f"the job file promotes without comparing, and {compared or beside_baseline}"
    elif not (learnt or excused):
        words = f"{beside_baseline}, which is no clear gain; check the targets, or override this with {override}"
    elif (leak := find_leak(evidence)) and leak.certain:
        outcome = "held"
        words = f"{leak.clause}; list it under source.ignore, or if it is known before the target is, run {override}"
    elif changes.found and not accepted:
        outcome = "held"
        words = (
            f"{', and '.join(changes.found.values())}; check the data, run {override} to accept it now, or wait until "
            f"{changes.needed} runs on fresh data have shown and learnt the change (so far {changes.streak})"
        )
    elif objection := compared if not comparison.close else _collapse(evidence, scale, accepted):
        words = f"{objection}; {override} overrides this"
    else:
        outcome, words = "promoted", _passing(evidence, compared or beside_baseline, changes if accepted else None)
    if outcome == "promoted" and (wait := _waiting(run, latest, override)):
        outcome, words = "held", f"{words}, but {wait}"
    elif outcome == "promoted" and evidence.champion:
        words += f"; `headframe rollback {run.job.name}` undoes this"

    level = level_of(evidence)
    best = level.value - level.error
    if before and before.best is not None and evidence.has_champions_settings and not rules.has_learnt(evidence):
        best = max(before.best, best)
    return Verdict(
        passed=outcome == "promoted",
        outcome=outcome,
        reason=f"{words[0].upper()}{words[1:]}.",
        metric=scale.metric,
        value=_finite(figures.get(scale.metric)),
        baseline=_finite(figures.get(f"baseline_{scale.metric}")),
        rows=figures.get("rows"),
        champion=latest.champion,
        sequence=latest.sequence,
        champion_value=_finite(comparison.champion_value),
        basis=evidence.basis if evidence.is_comparable else None,
        live_value=_finite(scale.value(evidence.live())) if evidence.has_new_rows else None,
        live_rows=evidence.live().rows if evidence.has_new_rows else None,
        inputs=evidence.inputs,
        changes=[
            *arrival.stops,
            *changes.found,
            *([] if learnt or excused or not _is_noise(evidence) else [NO_SIGNAL]),
        ],
        streak=changes.streak,
        standing=vars(Standing(evidence.sample.share, (*level,), best, comparison.debt, (*changes.start,))),
    )


def _outright(evidence: Evidence, figures: dict[str, float]) -> str | None:
    """An objection that holds even under `mode: always`."""
    run, gate, registry = evidence.run, evidence.run.job.promote, Registry(evidence.run.home)
    if gate.floor is not None:
        scale = evidence.scale_of(gate.metric or find_algorithm(run.job.algorithm).gate_metric)
        value = figures.get(scale.metric, math.nan)
        if not (value <= gate.floor if scale.is_error else value >= gate.floor):
            return f"its {scale.metric} is {value:.6g}, which is worse than the floor of {gate.floor:g}"
    if evidence.champion and is_backfill(run.data_time, evidence.champion.version.data_time):
        dates = (f"{moment:%Y-%m-%d %H:%M:%S %Z}" for moment in (run.data_time, evidence.champion.version.data_time))
        return "its data, of {}, is older than the champion's, of {}".format(*dates)
    for name in registry.withdrawn():
        if any(record.inputs == evidence.inputs for record in registry.runs.newest_first(name)):
            return f"it has the same rows and settings as {name}, which was withdrawn by hand"
    return None


def _collapse(evidence: Evidence, scale: Scale, accepted: bool) -> str | None:
    if not evidence.is_comparable or (evidence.champion and evidence.champion.is_flattered):
        return None
    # A class that has truly become rarer, or harder, is rightly predicted less often.
    return next(
        chain(() if accepted else rules.lost_classes(evidence), rules.collapsed_segments(evidence, scale)), None
    )


def _passing(evidence: Evidence, compared: str, accepted: Changes | None) -> str:
    if not evidence.champion:
        return f"there was no champion, and {compared}"
    if accepted:
        why = "drift.accept is set" if evidence.run.job.drift.accept else "the change in the data has lasted"
        return f"{why}, and {compared}"
    return (
        compared if evidence.is_comparable else f"the job now ignores a column that the champion needs, and {compared}"
    )


def _waiting(run: Run[Any], latest: Event, override: str) -> str | None:
    if run.job.promote.mode == "never":
        return f"this run leaves promotion to {override}"
    return f"the champion is pinned until `headframe release {run.job.name}`" if latest.pinned else None


def _had_a_lead(evidence: Evidence) -> bool:
    assert evidence.champion
    scale, record = evidence.scale, evidence.champion.recorded()
    lead, error = scale.lead(record).value, scale.lead(evidence.watched()).error
    return lead > 2 * rules.BASELINE_ERRORS * min(error, 0.02) + 1e-12


def _is_noise(evidence: Evidence) -> bool:
    """Whether a challenger that failed its baseline did so on data that the champion finds nothing in either."""
    return evidence.champion is not None and not rules.beats_baseline(evidence.scale, evidence.watched())


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None

"""Whether the data has changed since the champion, and whether the change has lasted.

A fault and a real change look alike on their first day. Only time tells them apart, so both are held at first.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from headframe.schemas.promotion import LASTING_RUNS
from headframe.steps.gate.evidence import Earlier, Evidence, Facts
from headframe.steps.gate.figures import UNKNOWN, Estimate, Figures, Scale
from headframe.steps.gate.rules import beats_baseline, has_learnt, max_drop
from headframe.steps.validate.statistics import percent

SUDDEN, SUDDEN_ERRORS = 2.5, 3.2
"""A fall is sudden from this many tolerances, and standard errors."""
SEGMENT_FALL, SEGMENT_ERRORS = 5, 4
ODDS_RATIO, RATE_ERRORS = 1.4, 3.6
NEW_ITEMS, BASKET_RATIO = 0.25, 1.25
PATIENCE = 5
"""The runs after which a slide that has stopped, or data that never settles, is accepted."""
TRAINING_OPTIMISM = 0.05
"""The doubt in a figure of training rows, as a guess at new ones: a share of the figure."""


@dataclass(frozen=True)
class Changes:
    found: dict[str, str] = field(default_factory=dict)
    """A clause for each kind of change."""
    streak: int = 0
    needed: int = LASTING_RUNS
    start: Estimate = UNKNOWN
    """What the champion got in the streak's first run."""
    lasted: bool = False


def find_changes(evidence: Evidence) -> Changes:
    last, previous = evidence.last_run, evidence.previous
    if not (found := {kind: clause for kind, clause in _clauses(evidence) if clause}):
        return Changes()
    fell = bool(found.keys() & {"fall", "slide"})
    start, streak = _watching(evidence).merit(evidence.watched()), 1
    if last and found.keys() & set(last.changes):
        first = estimate(previous.standing.start) if previous and previous.standing else start
        if _continues(evidence, first, fell):
            start, streak = first, last.streak + 1
    # Where the champion has failed, the new rows must have been learnt. A growing source's old ones do not count.
    learnable = not fell or any(beats_baseline(evidence.scale, figures) for figures in _proofs(evidence))
    needed = PATIENCE if "slide" in found and not has_learnt(evidence) else LASTING_RUNS
    # Data that is different every day never repeats, and yet a newer model is the best that there is.
    restless = bool(fell and last and last.changes and last.unreplaced + 1 >= PATIENCE and has_learnt(evidence))
    return Changes(found, streak, needed, start, learnable and (streak >= needed or restless))


def _clauses(evidence: Evidence) -> Iterator[tuple[str, str | None]]:
    if not evidence.champion:
        return
    if not evidence.is_comparable:
        yield "columns", None if _left_out_on_purpose(evidence) else f"the champion {evidence.obstacle}"
        return
    yield "rates", _rates_moved(evidence.champion, evidence.challenger)
    yield "leak", leak.clause if (leak := find_leak(evidence)) else None
    if not evidence.run.job.promote.allow_harder_data:
        fall, earlier = next(_falls(evidence), None), evidence.last_run.changes if evidence.last_run else []
        # A slide that goes on is still a slide, however far it gets, and a fall is still a fall.
        sliding = "slide" in earlier or not (fall or "fall" in earlier)
        yield "slide" if sliding else "fall", fall or _slide(evidence)


def expected_of(earlier: Earlier, scale: Scale, today: Figures) -> Estimate:
    """What a version should get on new rows, if nothing has changed."""
    if earlier.standing:
        return estimate(earlier.standing.expected)
    return UNKNOWN if earlier.is_flattered else _recorded(scale, earlier.recorded(), today, earlier.was_tested)


def level_of(evidence: Evidence) -> Estimate:
    """What the challenger should get on new rows. Its few test rows are helped by all that its forerunner met."""
    own = evidence.scale.merit(evidence.own())
    if not evidence.challenger.was_tested:
        own = _doubted(evidence.scale, own)
    if evidence.champion and evidence.has_new_rows and evidence.has_champions_settings:
        if not _fell(evidence.scale, evidence.champion, evidence.live()):
            return own.pooled(evidence.scale.merit(evidence.live()))
        if _previous_is_better(evidence):
            return own.pooled(evidence.scale.merit(evidence.previous_live()))
    return own


def estimate(kept: tuple[float | None, float | None]) -> Estimate:
    """As a manifest holds it, where what is not finite is null."""
    value, error = kept
    return Estimate(math.nan if value is None else value, math.inf if error is None else error)


@dataclass(frozen=True)
class Leak:
    column: str
    clause: str
    certain: bool
    """Too good to be anything else. Repeating proves nothing of such a column, so it is never accepted."""


def find_leak(evidence: Evidence) -> Leak | None:
    """A column that explains far more of the target than it did, and than any did."""
    champion, scale = evidence.champion, evidence.scale
    if not champion or (evidence.obstacle or "").startswith("cannot be read"):
        return None
    if champion.version.target != evidence.run.dataset.target:
        return None
    best = max((row["observed"] for row in champion.leak_scores.values()), default=0)
    drift = {row["column"]: row for row in evidence.challenger.version.table("drift").to_pylist()}
    # How much of the champion's shortfall from a perfect figure is left.
    merits = [scale.merit(evidence.watched()).value, scale.merit(champion.recorded()).value]
    own, before = scale.merit(evidence.own()).value, np.fmax.reduce(merits)
    left = math.exp(min(2 * (before - own), 9)) if scale.is_error else (1 - own + 1e-3) / (1 - before + 1e-3)
    fell = _fell(_watching(evidence), champion, evidence.watched())
    for name, now in sorted(evidence.challenger.leak_scores.items(), key=lambda item: -item[1]["observed"]):
        moved, old, flagged = drift.get(name, {}), champion.leak_scores.get(name), not now["success"]
        altered = moved.get("change") or (moved.get("shift") or 0) > 0.2
        if (old and not old["success"]) or (not altered and (fell or not (old or flagged))):
            # It leaked before, or else the column is as it was and the target has come to follow it.
            continue
        was = old["observed"] if old else 0
        rose = now["observed"] >= max(was + 0.2, best, 0.3) or (flagged and left < 0.1)
        if rose and (left < 0.6 or (flagged and altered)):
            words = f"{name!r} alone explains {percent(now['observed'])} of the target, against {percent(was)} before"
            return Leak(name, words, flagged or left < 1 / 3)
    return None


def _falls(evidence: Evidence) -> Iterator[str]:
    champion, scale, today = evidence.champion, _watching(evidence), evidence.watched()
    assert champion
    got = f"the champion's {scale.metric} on {today.rows:,} of the new rows is {scale.value(today):.4g}"
    if _fell(scale, champion, today):
        yield f"{got}, where {scale.value_at(expected_of(champion, scale, today).value):.4g} was expected"
    for segment in evidence.segments:
        before, now = champion.recorded(segment), evidence.watched(segment)
        expected = _recorded(scale, before, now, champion.was_tested)
        if expected.minus(scale.merit(now)).exceeds(SEGMENT_FALL * scale.tolerance(expected.value), SEGMENT_ERRORS):
            yield (
                f"where {segment[0]} is {segment[1]!r}, the champion's {scale.metric} on the new rows is "
                f"{scale.value(now):.4g}, against {scale.value(before):.4g} before"
            )


def _slide(evidence: Evidence) -> str | None:
    """A fall by small steps, each too small to hold a run, that no model has made up for."""
    champion, scale = evidence.champion, evidence.scale
    best = champion.standing.best if champion and champion.standing and evidence.has_champions_settings else None
    if best is None or has_learnt(evidence):
        return None
    level = level_of(evidence)
    if not best - level.value > max_drop(evidence, scale, scale.tolerance(best)) + 2 * level.error:
        return None
    now, before = scale.value_at(level.value), scale.value_at(best)
    return f"{scale.metric} on unseen rows has slid to {now:.4g}, from {before:.4g} at best"


def _fell(scale: Scale, earlier: Earlier, today: Figures) -> bool:
    expected = expected_of(earlier, scale, today)
    return expected.minus(scale.merit(today)).exceeds(SUDDEN * scale.tolerance(expected.value), SUDDEN_ERRORS)


def _watching(evidence: Evidence) -> Scale:
    """The metric in which the champion's fall is judged. Early releases recorded no auc."""
    champion, scale = evidence.champion, evidence.scale
    if champion and evidence.is_comparable and not champion.standing and scale.metric == "auc":
        return Scale("balanced_accuracy")
    return scale


def _recorded(scale: Scale, before: Figures, today: Figures, tested: bool) -> Estimate:
    """A published figure, with the standard error that today's would have on as many rows."""
    found = Estimate(scale.merit(before).value, scale.merit(today).error * math.sqrt(today.rows / max(before.rows, 1)))
    return found if tested else _doubted(scale, found)


def _doubted(scale: Scale, trained: Estimate) -> Estimate:
    doubt = TRAINING_OPTIMISM * (1 if scale.is_error else trained.value)
    return Estimate(trained.value, math.hypot(trained.error, doubt))


def _continues(evidence: Evidence, start: Estimate, fell: bool) -> bool:
    """Whether today's data shows the last run's change, and not some other."""
    previous, scale = evidence.previous, _watching(evidence)
    if not previous:
        return True
    if _rates_moved(previous, evidence.challenger):
        return False
    if _previous_is_better(evidence):
        return True
    # Data that keeps getting worse, and that no model does better on, has not settled into anything.
    sinking = fell and start.minus(scale.merit(evidence.watched())).exceeds(scale.tolerance(start.value) / 2, 2.3)
    return not sinking and not _fell(evidence.scale, previous, evidence.previous_live())


def _previous_is_better(evidence: Evidence) -> bool:
    """Whether the last run's model learnt something that holds today, and that the champion lacks."""
    scale = evidence.scale
    champion = scale.merit(evidence.watched())
    return scale.merit(evidence.previous_live()).minus(champion).exceeds(scale.tolerance(champion.value), SUDDEN_ERRORS)


def _proofs(evidence: Evidence) -> Iterator[Figures]:
    """Figures that could show the new rows to be learnable."""
    yield evidence.previous_live()
    if evidence.challenger.was_tested or not evidence.previous_live().rows:
        new = evidence.own_on_new_rows()
        yield new if evidence.live().rows and new.rows else evidence.own()


def _left_out_on_purpose(evidence: Evidence) -> bool:
    """Whether the champion cannot be measured because the job file now ignores a column of its."""
    assert evidence.champion
    return bool(evidence.ignored & evidence.champion.features.keys()) if "needs" in (evidence.obstacle or "") else False


def _rates_moved(earlier: Facts, today: Facts) -> str | None:
    """The greatest sudden change in the share of a class, or in what baskets hold."""
    before, now = (
        next(row for row in side.profile if row["role"] == "target" or row["kind"] == "items")
        for side in (earlier, today)
    )
    if now["kind"] == "items":
        return _baskets_moved(before, now)
    old, new = _classes(before), _classes(now)
    if not (old and new):
        return None
    labels = sorted(old | new)
    a, b = (np.array([counts.get(label, 0) for label in labels]) for counts in (old, new))
    p, q, pooled = a / a.sum(), b / b.sum(), (a + b) / (a.sum() + b.sum())
    odds = np.abs(np.log((a + 0.5) / (a.sum() - a + 0.5) / (b + 0.5) * (b.sum() - b + 0.5)))
    errors = np.abs(p - q) / np.sqrt(pooled * (1 - pooled) * (1 / a.sum() + 1 / b.sum()) + 1e-300)
    # The more classes there are, the further the furthest strays by chance, and the less each matters.
    moved = (odds > math.log(ODDS_RATIO)) & (errors > math.sqrt(RATE_ERRORS**2 + 2 * math.log(max(len(labels) / 2, 1))))
    if not moved.any() or (len(labels) > 10 and np.abs(p - q)[moved].sum() < 0.05):
        return None
    at = int(np.argmax(moved * np.abs(np.log((q + 1e-9) / (p + 1e-9)))))
    return f"the class {labels[at]!r} is {percent(q[at])} of the rows, against {percent(p[at])} for the champion"


def _classes(target: dict[str, Any]) -> dict[str, int]:
    if target["categories"]:
        return dict(zip(target["categories"], target["counts"], strict=True))
    # A numeric target of 0 and 1 has a bin for each.
    return dict(zip("01", target["counts"][1:], strict=False)) if (target["edges"] or [])[1:] == [0, 1] else {}


def _baskets_moved(before: dict[str, Any], now: dict[str, Any]) -> str | None:
    old, new = (dict(zip(side["categories"], side["counts"], strict=True)) for side in (before, now))
    # Items that were seen only once say how many new ones chance alone brings.
    by_chance = sum(count == 1 for count in old.values()) / sum(old.values())
    unknown = sum(count for item, count in new.items() if item not in old) / sum(new.values())
    if unknown > NEW_ITEMS + by_chance:
        return (
            f"{percent(unknown)} of the items bought are new to the champion, where {percent(by_chance)} was expected"
        )
    was, size = (sum(side["counts"]) / side["rows"] for side in (before, now))
    if abs(math.log(size / was)) > math.log(BASKET_RATIO) + 3 / math.sqrt(min(before["rows"], now["rows"])):
        return f"a basket holds {size:.3g} items, against {was:.3g} for the champion"
    return None

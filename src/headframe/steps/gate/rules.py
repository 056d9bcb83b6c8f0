"""Whether the challenger is good enough, beside the baseline and the champion. Objections are clauses of a verdict."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from headframe.steps.gate.evidence import ENOUGH_ROWS, Evidence
from headframe.steps.gate.figures import Estimate, Figures, Scale
from headframe.steps.gate.jobs import PREVIOUS
from headframe.steps.gate.recorded import Segment

BASELINE_ERRORS = 3.2
BASELINE_LOG_ODDS = 7
"""For an error, the rows must be e to this power times as likely under the model as under the baseline."""
CLEAR_LEAD = 0.35
"""A class with few rows raises the lead in auc that is asked over the baseline, but never above this."""
TOO_FEW_ROWS = 10
DROP_ERRORS = 2.5
WIDEST = 8
"""However noisy the figures, no drop of more tolerances than this is allowed."""
COLLAPSE, COLLAPSE_ERRORS = 5, 3.5
"""A segment has collapsed when it is behind by this many tolerances, and standard errors."""


def beats_baseline(scale: Scale, figures: Figures) -> bool:
    """Less is asked of fewer than `ENOUGH_ROWS`, or a small table could never have a champion."""
    lead, asked = scale.lead(figures), min(figures.rows / ENOUGH_ROWS, 1)
    if scale.metric == "auc" and not lead.exceeds(
        min(asked * BASELINE_ERRORS * _chance_of_auc(figures), CLEAR_LEAD), 0
    ):
        return False
    if figures.rows < TOO_FEW_ROWS or (math.isinf(lead.error) and (asked < 1 or scale.metric == "auc")):
        return lead.exceeds(0, 0)
    # The lead of an error is the square of a correlation, so it is half as many standard errors from zero.
    if scale.is_error:
        return lead.exceeds(asked * BASELINE_LOG_ODDS / figures.rows, asked * BASELINE_ERRORS / 2)
    return lead.exceeds(0, asked * BASELINE_ERRORS)


def _chance_of_auc(figures: Figures) -> float:
    """The standard error of the auc of guesses (Mann-Whitney). With few rows of a class, the jackknife may miss it."""
    sizes = [values[0] for (metric, _), values in figures.values.items() if metric == "support"]
    variances = [(1 / size + 1 / (figures.rows - size)) / 12 for size in sizes if 0 < size < figures.rows]
    return math.sqrt(sum(variances) / max(len(variances) * (len(variances) - 1), 1))


def against_baseline(evidence: Evidence) -> tuple[bool, str]:
    """Whether the challenger has learnt anything."""
    scale, figures = evidence.scale, evidence.own()
    rows = "held-out" if evidence.challenger.was_tested else "training"
    too_few = figures.rows < TOO_FEW_ROWS or (figures.rows < ENOUGH_ROWS and math.isnan(scale.value(figures)))
    if too_few and (trained := evidence.challenger.figures(training=True)).rows:
        figures, rows = trained, "training"
    value, baseline = scale.value(figures), scale.value(figures, "baseline_")
    if math.isnan(value) or not figures.rows:
        return False, f"its {rows} rows give no figure for {scale.metric}"
    # Earlier models meet many more unseen rows. If they show that the targets can be learnt, a bare lead will do.
    others = evidence.newest(PREVIOUS), evidence.live()
    is_excused = too_few or any(other.rows >= ENOUGH_ROWS and beats_baseline(scale, other) for other in others)
    passed = scale.lead(figures).exceeds(0, 0) if is_excused else beats_baseline(scale, figures)
    figure = f"its {scale.metric} is {value:.4g} against the baseline's {baseline:.4g}"
    return passed, f"{figure} on {figures.rows:,} {rows} rows{'' if passed else ', which is no clear gain'}"


class Comparison(NamedTuple):
    close: bool = True
    """Whether the challenger is no further behind than is allowed."""
    clause: str = ""
    debt: float = 0
    """What the challenger would carry as champion."""
    champion_value: float = math.nan


def against_champion(evidence: Evidence, scale: Scale, debt: float) -> Comparison:
    mine, theirs = evidence.paired()
    drop, on_record = _drop(evidence, scale)
    assert evidence.champion
    if on_record:
        mine, theirs = _records(evidence)
    where = {
        "same_rows": f"on the same {mine.rows:,} rows, which neither trained on",
        "own_rows": "each on its own evaluation rows" if on_record else f"on the same {mine.rows:,} held-out rows",
        "training_rows": "each on its own evaluation rows" if on_record else f"on its own {mine.rows:,} training rows",
    }[evidence.basis]
    clause = f"its {scale.metric} is {scale.value(mine):.4g} against the champion's {scale.value(theirs):.4g}, {where}"
    compared = partial(Comparison, champion_value=scale.value(theirs))
    if math.isnan(drop.value):
        return compared(False, f"it and the champion do not both have a figure for {scale.metric}")
    tolerance = scale.tolerance(scale.merit(theirs).value)
    # With the same settings on new rows a drop is luck, or else worse data, which shows as a slide.
    is_luck = evidence.has_champions_settings and evidence.has_new_rows
    default = max(tolerance + (drop.error if is_luck else 0), DROP_ERRORS * drop.error)
    allowed = max_drop(evidence, scale, min(default, WIDEST * tolerance))
    if drop.value <= (allowed if is_luck else max(allowed - debt, 0)) + 1e-12:
        return compared(True, clause, debt if is_luck else max(debt + drop.value, 0))
    if is_flattered(evidence):
        return compared(True, f"{clause}, but the champion may have trained on those rows or their like")
    earlier = f"after earlier drops of {scale.show(debt)}, " if drop.value <= allowed else ""
    return compared(
        False, f"{clause}: that is {scale.show(drop.value)} worse, {earlier}and {scale.show(allowed)} is allowed"
    )


def is_flattered(evidence: Evidence) -> bool:
    """Whether a lead of the champion's is best explained by how it was tested."""
    assert evidence.champion
    is_retrained = evidence.has_champions_params and not evidence.is_tested_like_champion
    return is_retrained or evidence.champion.was_tested_on_copies


def max_drop(evidence: Evidence, scale: Scale, default: float) -> float:
    """The job file's `max_drop` in merit, if it sets one for this metric."""
    gate = evidence.run.job.promote
    if gate.max_drop is None or (gate.metric or evidence.scale.metric) != scale.metric:
        return default
    return math.log1p(gate.max_drop) if scale.is_error else gate.max_drop


def lost_classes(evidence: Evidence) -> Iterator[str]:
    """Classes of which the challenger finds less than half as many as the champion, whatever its other figures."""
    mine, theirs = evidence.paired()
    classes = [Scale(metric, label=label) for metric, label in theirs.values if metric == "recall"]
    for scale in classes:
        drop, _ = _drop(evidence, scale)
        found, before = scale.value(mine), scale.value(theirs)
        # The more classes there are, the further the worst strays by chance.
        errors = math.sqrt(
            (DROP_ERRORS if found == 0 else COLLAPSE_ERRORS) ** 2 + 4 * math.log(max(len(classes) / 2, 1))
        )
        if drop.exceeds(max(found, 0.1), errors) and mine.get("support", scale.label)[0] >= TOO_FEW_ROWS:
            yield f"of the same rows of class {scale.label!r} it finds {found:.0%}, and the champion {before:.0%}"


def collapsed_segments(evidence: Evidence, scale: Scale) -> Iterator[str]:
    for segment in evidence.segments:
        mine, theirs = evidence.paired(segment)
        drop, _ = _drop(evidence, scale, segment)
        if drop.exceeds(COLLAPSE * scale.tolerance(scale.merit(theirs).value), COLLAPSE_ERRORS):
            yield (
                f"where {segment[0]} is {segment[1]!r}, its {scale.metric} is {scale.value(mine):.4g} against the "
                f"champion's {scale.value(theirs):.4g} on the same {mine.rows:,} rows"
            )


def behind_on_newest(evidence: Evidence, scale: Scale) -> str | None:
    """A bad delivery that stays in a growing source spoils the challenger, which then leads on that delivery."""
    mine, theirs = evidence.paired_on_newest()
    if evidence.basis != "same_rows" or mine.rows == evidence.paired()[0].rows:
        return None
    allowed = max_drop(evidence, scale, scale.tolerance(scale.merit(theirs).value))
    if not scale.gain(theirs, mine).exceeds(allowed, COLLAPSE_ERRORS):
        return None
    figures = f"its {scale.metric} is {scale.value(mine):.4g} against the champion's {scale.value(theirs):.4g}"
    return f"{figures} on the same {mine.rows:,} newest rows"


def _drop(evidence: Evidence, scale: Scale, segment: Segment | None = None) -> tuple[Estimate, bool]:
    """How far behind the champion the challenger is, and whether that is by their records rather than row by row.

    Where today's rows may favour the champion, the challenger must also be behind what the champion got on its own.
    """
    mine, theirs = evidence.paired(segment)
    paired = scale.gain(theirs, mine)
    if evidence.basis != "same_rows" and paired.value > scale.tolerance(scale.merit(theirs).value) / 2:
        now, before = _records(evidence, segment)
        error = scale.merit(evidence.own(segment)).error * math.sqrt(1 + now.rows / max(before.rows, 1))
        recorded = Estimate(scale.merit(before).value - scale.merit(now).value, error)
        if recorded.value < paired.value - 1e-12:
            return Estimate(recorded.value, recorded.error if evidence.has_new_rows else min(error, paired.error)), True
    return paired, False


def _records(evidence: Evidence, segment: Segment | None = None) -> tuple[Figures, Figures]:
    """The challenger's figures and the champion's, each on its own rows of the same kind."""
    assert evidence.champion
    trained = evidence.challenger.figures(training=True)
    like = trained if trained.rows and not (segment or evidence.champion.was_tested) else evidence.own(segment)
    return like, evidence.champion.figures(segment)

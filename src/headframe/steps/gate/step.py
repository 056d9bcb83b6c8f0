"""The step that weighs a run's model, the challenger, against the champion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from headframe.core.dataset import Fit
from headframe.core.measure import Trial, tally_trials
from headframe.core.model import Model
from headframe.core.run import MODELS, Run, Saved
from headframe.core.splits import Split
from headframe.dates import is_backfill
from headframe.mr_tasks import find_algorithm
from headframe.registry.catalog import Registry
from headframe.registry.history import Event
from headframe.registry.version import Version
from headframe.schemas.errors import HeadframeError, suggest
from headframe.schemas.metrics import Part
from headframe.steps.evaluate import HEADLINE, whole_model_figures
from headframe.steps.gate.rules import Basis, Evidence, Figures, Yardstick, compare

RECORD_ROWS = 20_000
_OVERRIDE = "`headframe promote` overrides this."


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str
    metric: str
    value: float | None
    rows: float | None
    """How many rows the value is of."""
    champion: str | None
    """The version that it was weighed against."""
    sequence: int
    """How long the history was then."""
    champion_value: float | None = None
    basis: Basis | None = None
    """Which rows the two figures are of; none if there was no comparison."""


VERDICT = Saved[Verdict]("verdict")


def judge(run: Run[Any]) -> None:
    registry = Registry(run.home)
    if (published := registry.at(run.version)).folder.exists():
        # The step is being run again after publishing, and a version does not change.
        run.save(VERDICT, Verdict(**published.manifest["verdict"]))
    else:
        run.save(VERDICT, weigh(run, Version(run.version, run.draft), registry.history.latest()))


def weigh(run: Run[Any], challenger: Version, latest: Event) -> Verdict:
    gate, algorithm, champion = run.job.promote, find_algorithm(run.job.algorithm), latest.champion
    metric = gate.metric or algorithm.gate_metric
    yardstick = Yardstick(metric, metric in algorithm.lower_is_better)
    trained = challenger.figures("train")
    if metric not in trained and not challenger.figures("test"):
        # A miner's metrics leave out its training rows. Where only a record is needed, a sample gives it.
        sample = [_sample(run.dataset.splits[0])] if champion is None and gate.floor is None and run.job.shuffle else []
        trained |= _measure(run, run.load(MODELS)[-1], run.fits[-1], "train", sample)
    figures: Figures = trained | run.load(HEADLINE)
    if gate.metric and metric not in figures:
        raise HeadframeError(f"promote.metric: this job has no metric {metric!r}. {suggest(metric, figures)}")
    value = figures.get(metric, math.nan)
    verdict = partial(Verdict, metric=metric, champion=champion, sequence=latest.sequence)
    outright = partial(verdict, value=value if math.isfinite(value) else None, rows=figures.get("rows"))

    if gate.mode == "never":
        return outright(False, "The job file leaves promotion to `headframe promote`.")
    if gate.floor is not None and not yardstick.behind(value, gate.floor) <= 0:
        return outright(False, f"Its {metric} is {value:.6g}, which is worse than the floor of {gate.floor:g}.")
    if champion is None:
        return outright(True, "There was no champion.")
    holder = Registry(run.home).at(champion)
    try:
        if is_backfill(run.data_time, holder.data_time):
            dates = (f"{moment:%Y-%m-%d %H:%M:%S %Z}" for moment in (run.data_time, holder.data_time))
            return outright(False, "Its data, of {}, is older than the champion's, of {}.".format(*dates))
        if gate.mode == "always":
            return outright(True, "The job file promotes without comparing.")
        obstacle, record = _obstacle(run, holder), holder.figures("test")
    except HeadframeError as error:
        return outright(False, f"The champion cannot be read. {error} {_OVERRIDE}")
    if obstacle:
        return outright(False, f"The champion cannot score the new data: {obstacle}. {_OVERRIDE}")
    evidence = _gather(run, challenger, trained, holder, record, metric)
    if not all(math.isfinite(side.get(metric, math.nan)) for side in (evidence.challenger, evidence.champion)):
        return outright(False, f"It and the champion do not both have a figure for {metric}. {_OVERRIDE}")
    return verdict(
        *compare(evidence, yardstick, gate),
        value=evidence.challenger[metric],
        rows=evidence.challenger["rows"],
        champion_value=evidence.bar(yardstick),
        basis=evidence.basis,
    )


def _obstacle(run: Run[Any], champion: Version) -> str | None:
    """Why the champion cannot be measured on this run's rows, if it cannot."""
    before, now = (
        f"the {target.kind} column {target.name!r}" if target else "baskets"
        for target in (champion.target, run.dataset.target)
    )
    if before != now:
        return f"it was trained for {before}, not {now}"
    kinds = {column.name: column.kind for column in run.dataset.features}
    for column in champion.model.inputs:
        if column.name not in kinds:
            return f"it needs the column {column.name!r}, which is not among the features"
        if kinds[column.name] != column.kind:
            return f"it needs {column.name!r} to be {column.kind}, not {kinds[column.name]}"
    return None


def _gather(
    run: Run[Any], challenger: Version, trained: Figures, champion: Version, record: Figures, metric: str
) -> Evidence:
    """Figures from the fairest rows that there are."""
    if record and challenger.figures("test"):
        # Under folds every row was tested, and the last fit's training rows are every row.
        today = _measure(run, champion.model, run.fits[-1], "train" if run.job.evaluate.folds else "test")
        basis: Basis = "same_rows" if _never_trained_on_test_rows(run, champion) else "own_rows"
        return Evidence(basis, run.load(HEADLINE), today, record)
    if metric not in trained:
        trained = _measure(run, run.load(MODELS)[-1], run.fits[-1], "train")
    judged = champion.manifest["verdict"]
    measured_by_gate = {judged["metric"]: judged["value"], "rows": judged["rows"]} if judged["value"] else {}
    today = _measure(run, champion.model, run.fits[-1], "train")
    return Evidence("training_rows", trained, today, measured_by_gate | champion.figures("train"))


def holdout_rule(run: Run[Any]) -> dict[str, Any]:
    """Everything that decides which side of the holdout a row takes."""
    features = {column.name: column.kind for column in run.dataset.features}
    return {"hash": 2, "seed": run.job.seed, "features": features}


def _never_trained_on_test_rows(run: Run[Any], champion: Version) -> bool:
    now, before = run.job.evaluate, champion.manifest["job"]["evaluate"]
    if now.test:
        return bool(before["test"])
    # Under one rule, a smaller holdout lies within a larger one.
    return champion.manifest["holdout_rule"] == holdout_rule(run) and 0 < (now.holdout or 0) <= (before["holdout"] or 0)


def _sample(split: Split) -> Split:
    share = min(RECORD_ROWS / max(split.rows, 1), 1)
    return Split(0, [piece._replace(rows=math.ceil(piece.rows * share)) for piece in split.pieces])


def _measure(run: Run[Any], model: Model, fit: Fit, part: Part, splits: Sequence[Split] = ()) -> Figures:
    [tallies] = tally_trials(run, [Trial(model, fit, (part,))], splits)
    return whole_model_figures(model.metrics(tallies[part]) + model.summary()) if tallies else {}

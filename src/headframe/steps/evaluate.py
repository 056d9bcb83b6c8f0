"""The steps that measure a run's models and write its metrics."""

from collections import Counter
from typing import Any

import pyarrow as pa

from headframe.core.measure import Segment, Tallies, Trial, tally_trials
from headframe.core.model import add_tallies
from headframe.core.profiles import merge
from headframe.core.run import MODELS, Run, Saved
from headframe.schemas.metrics import METRICS, Metric, Part

MAX_SEGMENTS = 50
"""Values of one column."""

TALLIES = Saved[list[Tallies]]("tallies")
HEADLINE = Saved[dict[str, float]]("headline")


def measure(run: Run[Any]) -> None:
    models, segments = run.load(MODELS), _segments(run)
    trials = []
    for model, fit in zip(models, run.fits, strict=True):
        parts: list[Part] = [] if fit.held_out is None else ["test"]
        evaluated = bool(parts) or len(models) == 1
        # Apriori's training rows are not measured: its supports and confidences already describe them.
        if model is models[-1] and run.dataset.target:
            parts.append("train")
        trials.append(Trial(model, fit, tuple(parts), segments if parts and evaluated else ()))
    tallies = tally_trials(run, trials) if any(trial.parts for trial in trials) else [{}]
    run.save(TALLIES, tallies)


def _segments(run: Run[Any]) -> tuple[Segment, ...]:
    """The commonest values of each column of `evaluate.segments`, missing counting as one."""
    segments = []
    for name, column in run.dataset.segments.items():
        profile = merge(run.dataset.by_fold[column].values())
        rows = Counter[str | None]({None: profile.missing} if profile.missing else {})
        rows.update(profile.categories)
        segments += [Segment(column, value) for value, _ in rows.most_common(MAX_SEGMENTS)]
        if len(rows) > MAX_SEGMENTS:
            run.note(f"{name!r} has {len(rows):,} values. The {MAX_SEGMENTS} commonest are measured as segments.")
    return tuple(segments)


def evaluate(run: Run[Any]) -> None:
    """Write the `metrics` table, and save its `headline`: the whole-model figures on the evaluation rows."""
    models, tallies = run.load(MODELS), run.load(TALLIES)
    published = models[-1]
    tested = {fold: tally["test"] for fold, tally in enumerate(tallies) if "test" in tally}
    if not tested and run.fits[0].held_out is not None:
        run.note("No row was held out, so the metrics are of the training rows. Try `evaluate: {folds: 5}`.")

    # Under `refit` the test rows measured the first model, not the published one.
    measured = published if run.job.evaluate.folds else models[0]
    summary = published.summary()
    train = published.metrics(tallies[-1]["train"]) if "train" in tallies[-1] else []
    test = measured.metrics(add_tallies(tested.values())) if tested else []
    rows = _rows(summary + train, part="train") + _rows(test, part="test")
    if run.job.evaluate.folds:
        for fold, tally in tested.items():
            rows += _rows(models[fold].metrics(tally), part="test", fold=fold)
    for name, column in run.dataset.segments.items():
        segments = {key for each in tallies for key in each if isinstance(key, Segment) and key.column == column}
        for segment in sorted(segments, key=lambda segment: (segment.value is None, segment.value)):
            metrics = measured.metrics(add_tallies(each.get(segment, {}) for each in tallies))
            rows += _rows(metrics, part="segment", segment=name, segment_value=segment.value)
    for advice in measured.advice(test or train):
        run.note(advice)
    run.add_table("metrics", pa.Table.from_pylist(rows, METRICS))
    run.save(HEADLINE, whole_model_figures((test or train) + summary))


def whole_model_figures(metrics: list[Metric]) -> dict[str, float]:
    return {metric.metric: float(metric.value) for metric in metrics if metric.label is None}


def _rows(metrics: list[Metric], **columns: Any) -> list[dict[str, Any]]:
    return [{**metric._asdict(), "value": float(metric.value), **columns} for metric in metrics]

"""The steps that measure a run's models and write its metrics."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from headframe.core.importance import importance
from headframe.core.measure import Measure, Plan, Subset
from headframe.core.model import Tally, add_tallies
from headframe.core.profiles import merge
from headframe.core.run import MODELS, Run, Saved
from headframe.infra.mapreduce import reducers_if_many
from headframe.schemas.metrics import METRICS, Metric

MAX_SEGMENTS = 50
"""Values of one column."""
TRAIN_SAMPLE = 1 << 20
"""In a larger table with test rows, the `train` figures are of a sample of this size: enough to show overfitting.

Counts among them, such as `rows` and `confusion`, are then the sample's.
"""

TALLIES = Saved[list[tuple[Subset, Tally]]]("tallies")
"""Of the subsets that have rows."""
IMPORTANCE = Saved[list[Metric]]("importance")
HEADLINE = Saved[dict[str, float]]("headline")


def measure(run: Run[Any]) -> None:
    models, dataset, segments = run.load(MODELS), run.dataset, list(_segments(run))
    tested = [Subset(index, "test") for index, fit in enumerate(run.fits) if fit.held_out is not None]
    # Apriori's training rows are not measured: its supports and confidences already describe them.
    trained = [Subset(len(models) - 1, "train")] if dataset.target else []
    subsets = tested + trained
    subsets += [Subset(each.model, each.part, *segment) for segment in segments for each in tested or trained]
    columns = {column.name for model in models for column in [*model.inputs, dataset.target] if column}
    train_share = min(TRAIN_SAMPLE / dataset.rows, 1) if tested and dataset.shuffled else 1
    plan = Plan(models, run.fits, subsets, sorted({*columns, *dataset.segments.values()}), train_share)
    # Each task gives a tally for each subset.
    reducers = min(len(subsets), dataset.reducers) if reducers_if_many(dataset.split_count * len(subsets)) else 0
    found = defaultdict(list)
    for index, tally in run.map_reduce(Measure, plan, dataset.file_ranges, reducers) if subsets else []:
        found[index].append(tally)
    run.save(TALLIES, [(subsets[index], add_tallies(found[index])) for index in sorted(found)])
    run.save(IMPORTANCE, importance(run, models))


def _segments(run: Run[Any]) -> Iterator[tuple[str, str | None]]:
    """The commonest values of each column of `evaluate.segments`, missing counting as one."""
    for name, column in run.dataset.segments.items():
        profile = merge(run.dataset.by_fold[column].values())
        rows = Counter[str | None](profile.categories) + Counter({None: profile.missing})
        commonest = dict(rows.most_common(MAX_SEGMENTS))
        yield from ((column, value) for value in sorted(commonest, key=lambda value: (value is None, value)))
        if len(rows) > MAX_SEGMENTS:
            run.note(f"{name!r} has {len(rows):,} values. The {MAX_SEGMENTS} commonest are measured as segments.")


def evaluate(run: Run[Any]) -> None:
    """Write the `metrics` table, and save its `headline`: the whole-model figures on the evaluation rows."""
    models, tallies = run.load(MODELS), defaultdict[tuple[Any, ...], dict[int, Tally]](dict)
    for (model, *subset), tally in run.load(TALLIES):
        tallies[*subset][model] = tally
    trained, tested = tallies.pop(("train", None, None), {}), tallies.pop(("test", None, None), {})
    if not tested and run.fits[0].held_out is not None:
        run.note("No row was held out, so the metrics are of the training rows. Try `evaluate: {folds: 5}`.")

    # Under `refit` the test rows measured the first model, not the published one.
    measured, summary = models[-1 if run.job.evaluate.folds else 0], models[-1].summary()
    train = models[-1].metrics(add_tallies(trained.values())) if trained else []
    test = measured.metrics(add_tallies(tested.values())) if tested else []
    rows = _rows(summary + train, part="train") + _rows(test, part="test")
    rows += _rows(run.load(IMPORTANCE), part="test" if test else "train")
    if run.job.evaluate.folds:
        for fold, tally in tested.items():
            rows += _rows(models[fold].metrics(tally), part="test", fold=fold)
    names = {column: name for name, column in run.dataset.segments.items()}
    for (_, column, value), by_model in tallies.items():
        metrics = measured.metrics(add_tallies(by_model.values()))
        rows += _rows(metrics, part="segment", segment=names[column], segment_value=value)
    for advice in measured.advice(test or train):
        run.note(advice)
    run.add_table("metrics", pa.Table.from_pylist(rows, METRICS))
    run.save(HEADLINE, {each.metric: float(each.value) for each in (test or train) + summary if each.label is None})


def _rows(metrics: list[Metric], **columns: Any) -> list[dict[str, Any]]:
    return [{**metric._asdict(), "value": float(metric.value), **columns} for metric in metrics]

"""The steps that measure a run's models and write its metrics."""

from typing import Any

import pyarrow as pa

from headframe.core.measure import Trial, add_tallies, tally_trials
from headframe.core.model import Tally
from headframe.core.run import MODELS, Run, Saved
from headframe.schemas.metrics import METRICS, Metric, Part

TALLIES = Saved[list[dict[Part, Tally]]]("tallies")
HEADLINE = Saved[dict[str, float]]("headline")


def measure(run: Run[Any]) -> None:
    models = run.load(MODELS)
    trials = []
    for model, fit in zip(models, run.fits, strict=True):
        parts: list[Part] = [] if fit.held_out is None else ["test"]
        # A miner's own counts already say how it does on its training rows.
        if model is models[-1] and run.dataset.target:
            parts.append("train")
        trials.append(Trial(model, fit, tuple(parts)))
    tallies = tally_trials(run, trials) if any(trial.parts for trial in trials) else [{}]
    run.save(TALLIES, tallies)


def evaluate(run: Run[Any]) -> None:
    """Write the `metrics` table, and save its `headline`: the whole-model figures on the evaluation rows."""
    models = run.load(MODELS)
    tallies = run.load(TALLIES)
    published = models[-1]
    tested = {fold: tally["test"] for fold, tally in enumerate(tallies) if "test" in tally}
    if not tested and run.fits[0].held_out is not None:
        run.note("No row was held out, so the metrics are of the training rows. Try `evaluate: {folds: 5}`.")

    summary = published.summary()
    train = published.metrics(tallies[-1]["train"]) if "train" in tallies[-1] else []
    test = published.metrics(add_tallies(tested.values())) if tested else []
    rows = _rows(summary + train, "train") + _rows(test, "test")
    if run.job.evaluate.folds:
        for fold, tally in tested.items():
            rows += _rows(models[fold].metrics(tally), "test", fold)
    run.add_table("metrics", pa.Table.from_pylist(rows, METRICS))
    run.save(HEADLINE, whole_model_figures((test or train) + summary))


def whole_model_figures(metrics: list[Metric]) -> dict[str, float]:
    return {metric.metric: float(metric.value) for metric in metrics if metric.label is None}


def _rows(metrics: list[Metric], part: Part, fold: int | None = None) -> list[dict[str, Any]]:
    return [{**metric._asdict(), "value": float(metric.value), "part": part, "fold": fold} for metric in metrics]

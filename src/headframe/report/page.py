"""Gathering a run's results, and filling the page with them."""

from functools import cache
from typing import Any

import jinja2
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.charts import Trained
from headframe.core.model import Model
from headframe.core.run import SAMPLE, STEPS, Run
from headframe.mr_tasks import find_algorithm
from headframe.registry import Version
from headframe.registry.runs import RunLog
from headframe.registry.version import headline_of
from headframe.report import quality, sections
from headframe.report.live import live_charts
from headframe.report.templates import environment
from headframe.schemas.metrics import Metric, Part

_BACKGROUND = ("rows", "majority_share", "unseen_category_rows", "covered_accuracy")
"""Figures that come last, where the gate's metric comes first."""


def render(run: Run[Any], model: Model, tables: dict[str, pa.Table], earlier: list[Version]) -> str:
    """The report of a run whose draft is complete. `tables` are the model's; `earlier` is oldest first."""
    draft = Version(run.version, run.draft)
    algorithm, manifest, steps = find_algorithm(run.job.algorithm), draft.manifest, run.load(STEPS)
    verdict = manifest["verdict"]
    headline = headline_of(manifest)
    trained = Trained(model, tables, *_evaluation(draft.table("metrics")), run.load(SAMPLE), run.dataset.target)
    history = sections.history_of(earlier, verdict["champion"]) | {run.version: headline}
    own = [metric for metric in headline if not metric.startswith("baseline_")]
    metrics = sorted(own, key=lambda metric: (metric != verdict["metric"], metric in _BACKGROUND))
    validation = draft.table("validation")
    return _page().render(
        run=run,
        manifest=manifest,
        verdict=verdict,
        part=trained.part,
        figures=[(metric, headline[metric]) for metric in metrics],
        baselines={metric: headline[f"baseline_{metric}"] for metric in metrics if f"baseline_{metric}" in headline},
        champion_figures=history.get(verdict["champion"], {}),
        lower_is_better=algorithm.lower_is_better,
        notes=[(step.name, note) for step in steps for note in step.notes],
        model_charts=[*algorithm.load().picture(trained)],
        quality_charts=[
            *quality.importance_bars(trained),
            *quality.confusion_charts(trained),
            *quality.ranking_charts(trained),
            *quality.segment_listings(draft.table("metrics"), [metrics[0], f"baseline_{metrics[0]}", *metrics[1:5]]),
            *sections.history_charts(history, metrics[:2], verdict["champion"]),
            *live_charts(RunLog(run.home), verdict),
        ],
        checks=len(validation),
        warnings=len(validation.filter(~pc.field("success"))),
        check_lines=sections.check_lines(validation),
        data_charts=[
            *sections.drift_charts(draft.table("drift")),
            sections.column_listing(manifest["columns"], draft.table("profile"), manifest.get("read_spec", {})),
        ],
        run_charts=[sections.time_bars(steps), sections.file_listing(manifest["files"])],
    )


def _evaluation(metrics: pa.Table) -> tuple[Part, list[Metric]]:
    """The metrics of the test rows, and of the training rows those that the test rows lack."""
    by_part: dict[str, list[Metric]] = {"train": [], "test": []}
    for row in metrics.filter(pc.field("fold").is_null() & (pc.field("part") != "segment")).to_pylist():
        by_part[row["part"]].append(Metric(*(row[name] for name in Metric._fields)))
    tested = {metric.metric for metric in by_part["test"]}
    return "test" if tested else "train", by_part["test"] + [m for m in by_part["train"] if m.metric not in tested]


@cache
def _page() -> jinja2.Template:
    return environment().get_template("page.html")

"""Scoring in Airflow."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

from airflow.sdk import Context, Param

from headframe.dates import data_time_of, fill_dates
from headframe.jobs import load_job
from headframe.operators.base import HeadframeOperator, add_note, data_time_in
from headframe.schemas.scoring import Scoring

ACCEPT = "drift.accept"


def scoring_form() -> dict[str, Param]:
    return {ACCEPT: Param(False, "The input was changed on purpose: score it, and only warn.", type="boolean")}


class ScoreOperator(HeadframeOperator):
    """Runs a job's champion over its `score.path`, into a folder of the run's own under `score.output`."""

    def __init__(self, *, job_file: str | Path, **options: Any) -> None:
        options.setdefault("doc_md", "Run the champion over new data, as a map-only job.")
        super().__init__(**options)
        self.job_file = Path(job_file).absolute()
        self.link_to_yarn()

    def execute(self, context: Context) -> dict[str, Any]:
        job = load_job(self.job_file)
        data_time = data_time_of(job, data_time_in(context))
        job = fill_dates(job, data_time)
        scoring = job.score or Scoring()
        accept = job.drift.accept or (context["dag_run"].conf or {}).get(ACCEPT, False)
        overrides = {"drift": job.drift.model_dump(), ACCEPT: accept}
        # The same on a retry, which then takes over the first try's cluster job and replaces its output.
        task = hashlib.sha256(repr((self.dag_id, context["run_id"], self.task_id)).encode()).hexdigest()[:12]

        from headframe.infra.engines import open_engine
        from headframe.infra.storage import locate
        from headframe.steps.score import score
        from headframe.store import job_home

        store = self.open_store()
        home = job_home(job.name, store)
        output = (
            locate(scoring.output, store.connection) if scoring.output else home / "scores"
        ) / f"{data_time:%Y%m%dT%H%M%S}-{task}"
        engine = open_engine(self.engine_name, home.parent, job.hadoop)
        self.watch(engine, context)
        data = scoring.path or job.source.path
        scored = score(
            job.name,
            data,
            output.uri,
            store=store,
            engine=engine,
            overwrite=True,
            overrides=overrides,
            work_name=task,
        )

        add_note(
            context, f"Scored {scored.rows:,} rows with {scored.version}", " ".join([scored.path, *scored.warnings[:3]])
        )
        for outlet in self.outlets:
            context["outlet_events"][outlet].extra = asdict(scored)
        return asdict(scored)

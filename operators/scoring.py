"""Scoring in Airflow."""

from pathlib import Path
from typing import Any

from airflow.sdk import Context

from headframe.dates import data_time_of, fill_dates
from headframe.jobs import load_job
from headframe.operators.base import HeadframeOperator, add_note, data_time_in
from headframe.schemas.schedule import Scoring
from headframe.steps import new_version


class ScoreOperator(HeadframeOperator):
    """Runs a job's champion over its `score.path`, into a new folder under `score.output`. Returns that folder."""

    def __init__(self, *, job_file: str | Path, **options: Any) -> None:
        options.setdefault("doc_md", "Run the champion over new data, as a map-only job.")
        super().__init__(**options)
        self.job_file = Path(job_file).absolute()
        self.link_to_yarn()

    def execute(self, context: Context) -> dict[str, str]:
        job = load_job(self.job_file)
        job = fill_dates(job, data_time_of(job, data_time_in(context)))
        scoring = job.score or Scoring()

        from headframe.infra.engines import open_engine
        from headframe.infra.storage import locate
        from headframe.registry import Registry
        from headframe.scoring import score
        from headframe.store import job_home

        with self.connect() as store:
            home = job_home(job.name, store)
            version = Registry(home).resolve().name
            output = (locate(scoring.output) if scoring.output else home / "scores") / new_version()
            engine = open_engine(self.engine_name, home.parent, job.hadoop)
            self.watch(engine, context)
            score(job.name, scoring.path or job.source.path, output.uri, store=store, engine=engine, version=version)

        scored = {"version": version, "path": output.uri}
        add_note(context, f"Scored with {version}", output.uri)
        for outlet in self.outlets:
            context["outlet_events"][outlet].extra = {**scored}
        return scored

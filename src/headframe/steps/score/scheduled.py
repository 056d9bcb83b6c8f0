"""Scoring on a schedule: one table, partitioned by date and by run.

OUTPUT/score_date=2027-01-31/score_run=NAME-20270131T020000-KEY/part-000000.parquet
"""

import logging
import re
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from headframe.infra.location import Location
from headframe.infra.mapreduce import Engine
from headframe.infra.storage import locate
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import Job
from headframe.schemas.names import safe_name
from headframe.schemas.scoring import SCORE_DATE, SCORE_RUN, Scoring
from headframe.schemas.source import Reading
from headframe.steps.score.output import MARKER
from headframe.steps.score.step import Scored, score
from headframe.store import job_home

log = logging.getLogger(__name__)


def score_scheduled(
    job: Job[Any],
    data_time: datetime,
    run_key: str,
    *,
    store: str | Path | Location | None,
    engine: str | Engine,
    accept: bool = False,
    version: str | None = None,
) -> Scored:
    """Score the job's `score.path` into a partition of the run's own, and apply `score.keep_days`.

    `job` has its dates filled in. A retry has the same `run_key`, and so replaces the first try's partition.
    """
    scoring, table = job.score or Scoring(), scores_folder(job.score, job_home(job.name, store))
    run = f"{job.name}-{data_time:%Y%m%dT%H%M%S}-{safe_name(run_key)}"
    overrides = {"drift": job.drift.model_dump(), "drift.accept": accept or job.drift.accept}
    reading = scoring.model_dump(include=set(Reading.model_fields), exclude_unset=True)
    if scoring.path is None:
        reading = job.source.model_dump(include=set(Reading.model_fields), exclude_unset=True) | reading
    overrides |= {f"source.{key}": value for key, value in reading.items()}
    scored = score(
        job.name,
        job.scoring_path,
        (table / f"{SCORE_DATE}={data_time:%Y-%m-%d}" / f"{SCORE_RUN}={run}").uri,
        store=store,
        engine=engine,
        version=version,
        overwrite=True,
        overrides=overrides,
        work_name=run_key,
        stamp=True,
    )
    if scoring.keep_days:
        # Neither a backfill nor a date mistyped as next year's may remove recent scores.
        newest = min(data_time.date(), datetime.now(data_time.tzinfo).date())
        try:
            _remove_before(newest - timedelta(scoring.keep_days), table, job.name)
        except (HeadframeError, OSError) as error:
            log.warning("Could not remove old scores: %s", error)
    return scored


def scores_folder(scoring: Scoring | None, home: Location) -> Location:
    return locate(scoring.output, home.connection) if scoring and scoring.output else home / "scores"


def _remove_before(first_kept: date, table: Location, name: str) -> None:
    """Only this job's own runs go, since the folder may be shared."""
    own_run = re.compile(rf"\.?{SCORE_RUN}={re.escape(name)}-\d{{8}}T\d{{6}}-.+")
    for day in table.children():
        dated = re.fullmatch(rf"{SCORE_DATE}=(\d{{4}}-\d\d-\d\d)", day.location.name)
        if not (dated and day.is_dir and dated[1] < first_kept.isoformat()):
            continue
        for run in (entry.location for entry in day.location.children()):
            if own_run.fullmatch(run.name) and (run / MARKER).exists():
                # Hidden first, so that no reader finds part of a run.
                hidden = run.parent / f".{run.name.removeprefix('.')}" if run.renames_atomically else run
                if hidden != run:
                    run.rename(hidden)
                hidden.delete()
        if not day.location.children():
            day.location.delete()

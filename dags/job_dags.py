"""One job's DAGs."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Asset

from headframe.dates import timezone_of
from headframe.mr_tasks import find_algorithm
from headframe.operators.assets import champion_asset, scores_asset, timetable_of
from headframe.operators.champion import ChampionOperator, champion_form
from headframe.operators.form import form_of
from headframe.operators.scoring import ScoreOperator, scoring_form
from headframe.operators.target import CHAMPION, SCORING, TRAINING, Target
from headframe.operators.training import Callbacks, StartOperator, StepOperator, add_steps
from headframe.schemas.job import Job
from headframe.schemas.schedule import Schedule

SUFFIXES = ("", ".score", ".champion")


@dataclass(frozen=True)
class JobDags:
    target: Target
    algorithm: str
    job: Job[Any] | None
    """None while its file is broken. The DAGs then have no schedule, but runs under way can end."""
    file: Path
    on_refusal: Callbacks
    on_stale: Callbacks
    dag_options: dict[str, Any]
    starting_task: str | None
    """The task that is being run, if this is its process."""

    def builders(self) -> dict[str, Callable[[str], DAG]]:
        ids = (self.target.dag_id + suffix for suffix in SUFFIXES)
        return dict(zip(ids, (self.training, self.scoring, self.champion), strict=True))

    def training(self, dag_id: str) -> DAG:
        description = f"Train, evaluate and publish {self.target.name}, and promote it if it passes the gate."
        with self._dag(dag_id, description, TRAINING, self._schedule) as dag:
            start = StartOperator(task_id="start", job_file=self.file, form=True, target=self.target)
            add_steps(start, find_algorithm(self.algorithm), self.on_refusal, self.on_stale)
            if self.starting_task not in (None, *dag.task_ids):
                # A phase of the algorithm that the run began with.
                StepOperator(task_id=self.starting_task, start=start)
        # Added last, or Airflow would check the form again and copy it into every task.
        dag.params.update(form_of(self.job) if self.job else {})
        return dag

    def scoring(self, dag_id: str) -> DAG:
        scoring = self.job and self.job.score
        schedule = (scoring and scoring.schedule) or Schedule()
        description = f"Run {self.target.name}'s champion over new data."
        with self._dag(dag_id, description, SCORING, schedule, champion_asset(self.target)) as dag:
            ScoreOperator(task_id="score", job_file=self.file, target=self.target, outlets=[scores_asset(self.target)])
        dag.params.update(scoring_form())
        if scoring and dag.is_paused_upon_creation is None:
            dag.is_paused_upon_creation = False  # Or it would miss the first champion.
        return dag

    def champion(self, dag_id: str) -> DAG:
        description = f"Roll {self.target.name}'s champion back, promote a version, or set or release a hold."
        with self._dag(dag_id, description, CHAMPION, Schedule()) as dag:
            # Not in the job's pool, where a rollback would wait behind training.
            ChampionOperator(task_id="change", target=self.target, pool="default_pool")
        dag.params.update(champion_form())
        dag.is_paused_upon_creation = False  # It runs only when asked.
        return dag

    @property
    def _schedule(self) -> Schedule:
        return (self.job and self.job.schedule) or Schedule()

    def _dag(self, dag_id: str, description: str, role: str, schedule: Schedule, *assets: Asset) -> DAG:
        options = {"catchup": False, "max_active_runs": 1, **self.dag_options}
        options["tags"] = {*options.get("tags", ()), *self._schedule.tags, *schedule.tags, role, self.algorithm}
        own = {**_placement(self._schedule), **_placement(schedule), **_limits(schedule)}
        options["default_args"] = {**options.get("default_args", {}), **own}
        timetable = self.job and timetable_of(schedule, timezone_of(self.job, scoring=role == SCORING), assets)
        return DAG(dag_id, description=description, schedule=timetable, auto_register=False, **options)


def _placement(schedule: Schedule) -> dict[str, Any]:
    return schedule.model_dump(include={"pool", "queue", "owner"}, exclude_none=True)


def _limits(schedule: Schedule) -> dict[str, Any]:
    limits: dict[str, Any] = {}
    if schedule.retries is not None:
        limits["retries"] = schedule.retries
    if schedule.timeout_minutes:
        limits["execution_timeout"] = timedelta(minutes=schedule.timeout_minutes)
    return limits

"""One job's DAGs."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Asset

from headframe.operators.assets import champion_asset, scores_asset, timetable_of
from headframe.operators.champion import ChampionOperator, champion_form
from headframe.operators.form import form_of
from headframe.operators.scoring import ScoreOperator, scoring_form
from headframe.operators.training import Callbacks, StartOperator, add_steps
from headframe.schemas.job import Job
from headframe.schemas.schedule import Schedule

TRAINING = "headframe:train"
"""The tag of training DAGs."""


@dataclass(frozen=True)
class JobDags:
    job: Job[Any]
    file: Path
    store: str | Path | None
    conn_id: str | None
    on_refusal: Callbacks
    on_stale: Callbacks
    dag_options: dict[str, Any]

    def builders(self) -> dict[str, Callable[[str], DAG]]:
        name = self.job.name
        return {name: self.training, f"{name}.score": self.scoring, f"{name}.champion": self.champion}

    def training(self, dag_id: str) -> DAG:
        form = form_of(self.job)
        description = f"Train, evaluate and publish {self.job.name}, and promote it if it passes the gate."
        with self._dag(dag_id, description, TRAINING, self.job.schedule) as dag:
            start = StartOperator(
                task_id="start", job_file=self.file, form=form, store=self.store, conn_id=self.conn_id
            )
            add_steps(start, self.job, self.on_refusal, self.on_stale)
        # Added last, or Airflow would check the form again and copy it into every task.
        dag.params.update(form)
        return dag

    def scoring(self, dag_id: str) -> DAG:
        name, schedule = self.job.name, self.job.score.schedule if self.job.score else None
        with self._dag(
            dag_id, f"Run {name}'s champion over new data.", "headframe:score", schedule, champion_asset(name)
        ) as dag:
            ScoreOperator(
                task_id="score",
                job_file=self.file,
                store=self.store,
                conn_id=self.conn_id,
                outlets=[scores_asset(name)],
            )
        dag.params.update(scoring_form())
        return dag

    def champion(self, dag_id: str) -> DAG:
        with self._dag(
            dag_id, f"Roll {self.job.name}'s champion back, promote a version, or release a hold.", "headframe:champion"
        ) as dag:
            ChampionOperator(task_id="change", job_name=self.job.name, store=self.store, conn_id=self.conn_id)
        dag.params.update(champion_form())
        dag.is_paused_upon_creation = False  # It runs only when asked.
        return dag

    def _dag(self, dag_id: str, description: str, role: str, schedule: Schedule | None = None, *assets: Asset) -> DAG:
        options = {"catchup": False, "max_active_runs": 1, **self.dag_options}
        options["tags"] = {*options.get("tags", ()), role, self.job.algorithm}
        options["default_args"] = {**options.get("default_args", {}), **_task_limits(schedule or Schedule())}
        return DAG(
            dag_id, description=description, schedule=timetable_of(schedule, assets), auto_register=False, **options
        )


def _task_limits(schedule: Schedule) -> dict[str, Any]:
    limits: dict[str, Any] = {}
    if schedule.retries is not None:
        limits["retries"] = schedule.retries
    if schedule.timeout_minutes:
        limits["execution_timeout"] = timedelta(minutes=schedule.timeout_minutes)
    return limits

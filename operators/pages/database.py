"""What the pages ask of Airflow's database."""

from datetime import datetime
from typing import Any, NamedTuple

from airflow.api.common.trigger_dag import trigger_dag
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType
from sqlalchemy import select

from headframe.operators.target import Target
from headframe.schemas.errors import HeadframeError


class RunState(NamedTuple):
    run_id: str
    state: str
    tasks: dict[str, str | None]
    ended: datetime | None

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")

    def tasks_in(self, *states: str) -> list[str]:
        return [task for task, state in self.tasks.items() if state in states]


def find_target(dag_id: str, task_id: str | None = None) -> tuple[str, Target]:
    """The task that begins a job's work in this DAG, and that job. Training comes before scoring."""
    with create_session() as session:
        dag = SerializedDagModel.get_dag(dag_id, session=session)
    for task in sorted(dag.tasks, key=lambda task: not task.task_id.endswith("start")) if dag else ():
        if task_id in (None, task.task_id) and (target := Target.from_json(getattr(task, "doc_json", None))):
            return task.task_id, target
    raise HeadframeError(f"{dag_id} runs no Headframe job.")


def find_run(dag_id: str, run_id: str | None = None) -> RunState | None:
    """By default, the newest."""
    query = select(DagRun).where(DagRun.dag_id == dag_id).order_by(DagRun.id.desc()).limit(1)
    if run_id:
        # Airflow 3.1 puts the id in the tab's address as it is, where + means a space.
        query = query.where(DagRun.run_id.in_([run_id, run_id.replace(" ", "+")]))
    with create_session() as session:
        if not (run := session.scalar(query)):
            return None
        tasks = {task.task_id: task.state for task in run.get_task_instances(session=session)}
        return RunState(run.run_id, run.state, tasks, run.end_date)


def is_paused(dag_id: str) -> bool | None:
    """None if there is no such DAG."""
    with create_session() as session:
        return session.scalar(select(DagModel.is_paused).where(DagModel.dag_id == dag_id, ~DagModel.is_stale))


def trigger(dag_id: str, conf: dict[str, Any], user: Any) -> None:
    trigger_dag(
        dag_id,
        conf=conf,
        triggered_by=DagRunTriggeredByType.UI,
        triggering_user_name=user.get_name(),
        replace_microseconds=False,
    )

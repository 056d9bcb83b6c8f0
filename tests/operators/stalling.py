"""A DAG whose one step is a job that outlasts any test."""

import os
from pathlib import Path

from airflow.sdk import DAG

import headframe.steps
from headframe.operators.target import Target
from headframe.operators.training import StartOperator, StepOperator


def stall(run):
    from tests.infra.sample_jobs import Sleep

    run.map_reduce(Sleep, None, tasks=[900])


def stalling_dag(dag_id, folder, conn_id, deferrable=False, **options):
    def prepare(context):
        headframe.steps._stage = stall
        Path(folder, "pid").write_text(str(os.getpid()))

    with DAG(dag_id) as dag:
        target = Target("job", conn_id=conn_id)
        start = StartOperator(task_id="start", job_file=f"{folder}/job.yaml", target=target, deferrable=deferrable)
        start >> StepOperator(task_id="stage", start=start, pre_execute=prepare, **options)
    return dag

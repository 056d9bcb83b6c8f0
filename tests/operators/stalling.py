"""A DAG whose one phase is a job that outlasts any test."""

import os
from pathlib import Path

from airflow.sdk import DAG

from headframe.operators.training import StartOperator, StepOperator
from headframe.steps import Step


def stall(run):
    from tests.infra.sample_jobs import Sleep

    run.map_reduce(Sleep, None, tasks=[900])


def stalling_dag(dag_id, folder, conn_id, **options):
    def leave_pid(context):
        Path(folder, "pid").write_text(str(os.getpid()))

    with DAG(dag_id, default_args={"conn_id": conn_id}) as dag:
        start = StartOperator(task_id="start", job_file=f"{folder}/job.yaml")
        step = Step("build", "Sleep.", function=stall)
        start >> StepOperator(task_id="build", step=step, start_task_id="start", pre_execute=leave_pid, **options)
    return dag

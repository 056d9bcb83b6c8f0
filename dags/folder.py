"""From a folder of job files to DAGs."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, BaseOperator, Context, DeltaTriggerTimetable, get_parsing_context
from airflow.sdk.exceptions import AirflowFailException

from headframe.dags.job_dags import JobDags
from headframe.dates import data_time_of, fill_dates
from headframe.jobs import load_job
from headframe.operators.base import as_markdown
from headframe.operators.training import Callbacks
from headframe.schemas.errors import HeadframeError

BROKEN = "broken"


def load_dags(
    folder: str | Path,
    *,
    store: str | Path | None = None,
    conn_id: str | None = None,
    on_refusal: Callbacks = (),
    on_stale: Callbacks = (),
    **dag_options: Any,
) -> dict[str, DAG]:
    """The DAGs of every job file in a folder, by id. Other options, such as `default_args`, go to each `DAG`."""
    if not Path(folder).is_dir():
        raise HeadframeError(f"{folder} is not a folder. Give load_dags the absolute path of your job files.")
    # A starting task parses this file again, and needs only its own DAG.
    wanted = get_parsing_context().dag_id
    dags: dict[str, DAG] = {}
    owners: dict[str, Path] = {}
    for file in job_files(Path(folder)):
        try:
            job = load_job(file)
            fill_dates(job, data_time_of(job))
            builders = JobDags(job, file, store, conn_id, on_refusal, on_stale, dag_options).builders()
            if taken := builders.keys() & owners.keys():
                raise HeadframeError(f"{owners[min(taken)].name} has a DAG named {min(taken)} too. Rename one job.")
            owners |= dict.fromkeys(builders, file)
            dags |= {dag_id: build(dag_id) for dag_id, build in builders.items() if wanted in (None, dag_id)}
        except Exception as fault:  # Whatever is wrong with one file, the others load.
            dag = _broken_dag(file, str(fault).removeprefix(f"{file}: "), dag_options)
            dags[dag.dag_id] = dag
        if wanted in dags:
            break
    return dags


def job_files(folder: Path) -> list[Path]:
    files = (file for file in folder.absolute().iterdir() if not file.name.startswith("."))
    return sorted(file for file in files if file.suffix.lower() in (".yaml", ".yml"))


class BrokenJobOperator(BaseOperator):
    def __init__(self, *, fault: str, **options: Any) -> None:
        super().__init__(**options)
        self.fault = fault

    def execute(self, context: Context) -> None:
        raise AirflowFailException(self.fault)


def _broken_dag(file: Path, fault: str, dag_options: dict[str, Any]) -> DAG:
    """Stands in for a broken file's DAGs. It fails daily, so that a job that has stopped training is noticed."""
    dag = DAG(
        re.sub(r"[^\w-]", "_", f"_{BROKEN}_{file.name}")[:250],
        dag_display_name=f"{file.name} is broken: {fault}"[:300],
        description=fault[:2000],
        doc_md=as_markdown(f"{file}: {fault}"),
        tags={BROKEN},
        schedule=DeltaTriggerTimetable(timedelta(days=1)),
        catchup=False,
        is_paused_upon_creation=False,
        auto_register=False,
        **{key: dag_options[key] for key in ("default_args", "on_failure_callback") if key in dag_options},
    )
    BrokenJobOperator(task_id="read_job_file", fault=f"{file}: {fault}", dag=dag)
    return dag

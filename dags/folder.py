"""From a folder of job files to DAGs."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, BaseOperator, Context, get_parsing_context

from headframe.dags.job_dags import SUFFIXES, JobDags
from headframe.dags.outlines import Outline, recall, remember
from headframe.dates import data_time_of, fill_dates
from headframe.jobs import load_job
from headframe.mr_tasks import ALGORITHMS
from headframe.operators.base import as_markdown
from headframe.operators.compat import AirflowFailException, DeltaTriggerTimetable
from headframe.operators.target import Target
from headframe.operators.training import Callbacks
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import Job

BROKEN = "broken"


def load_dags(
    folder: str | Path,
    *,
    store: str | Path | None = None,
    conn_id: str | None = None,
    prefix: str = "",
    deferrable: bool | None = None,
    on_refusal: Callbacks = (),
    on_stale: Callbacks = (),
    **dag_options: Any,
) -> dict[str, DAG]:
    """The DAGs of every job file in a folder, by id. Other options, such as `default_args`, go to each `DAG`."""
    if not (folder := Path(folder).absolute()).is_dir():
        raise HeadframeError(f"{folder} is not a folder. Give load_dags the absolute path of your job files.")
    if not re.fullmatch(r"[\w.-]*", prefix, re.ASCII):
        raise HeadframeError(f"The prefix {prefix!r} may hold only letters, digits, '_', '.' and '-'.")
    if deferrable is not None:
        dag_options["default_args"] = {**dag_options.get("default_args", {}), "deferrable": deferrable}
    # A starting task parses this file again, and needs only its own DAG.
    starting, known = get_parsing_context(), recall(folder)
    jobs, faults = _read(job_files(folder))
    outlines = {file: Outline(job.name, job.algorithm) for file, job in jobs.items()}
    for file in faults:
        if outline := known.get(file.name) or _guess(file, starting.dag_id, prefix):
            outlines[file] = outline

    dags: dict[str, DAG] = {}
    owners: dict[str, Path] = {}
    for file in sorted(outlines, key=lambda file: _seniority(file, outlines, known, faults)):
        try:
            target, algorithm = Target.of(outlines[file].name, store, conn_id, prefix), outlines[file].algorithm
            settings = on_refusal, on_stale, dag_options, starting.task_id
            builders = JobDags(target, algorithm, jobs.get(file), file, *settings).builders()
            if taken := builders.keys() & owners.keys():
                raise HeadframeError(f"{owners[min(taken)].name} has a DAG named {min(taken)} too. Rename one job.")
            dags |= {dag_id: build(dag_id) for dag_id, build in builders.items() if starting.dag_id in (None, dag_id)}
            owners |= dict.fromkeys(builders, file)
        except Exception as fault:  # Whatever is wrong with one file, the others load.
            faults.setdefault(file, str(fault))
    if not starting.dag_id and (live := {file.name: outlines[file] for file in owners.values()}) != known:
        remember(folder, live)
    broken = (_broken_dag(file, fault, prefix, dag_options) for file, fault in faults.items())
    return dags | {dag.dag_id: dag for dag in broken if starting.dag_id in (None, dag.dag_id)}


def job_files(folder: Path) -> list[Path]:
    files = (file for file in folder.absolute().iterdir() if not file.name.startswith("."))
    return sorted(file for file in files if file.suffix.lower() in (".yaml", ".yml"))


def _read(files: list[Path]) -> tuple[dict[Path, Job[Any]], dict[Path, str]]:
    jobs, faults = {}, {}
    for file in files:
        try:
            job = load_job(file)
            fill_dates(job, data_time_of(job))
            jobs[file] = job
        except Exception as fault:
            faults[file] = str(fault).removeprefix(f"{file}: ")
    return jobs, faults


def _guess(file: Path, dag_id: str | None, prefix: str) -> Outline | None:
    """For a worker that has no memory of a broken file: the job of the starting task, if the file names it.

    Any algorithm will do, since a task takes its step from its run's own settings.
    """
    if not (dag_id and dag_id.startswith(prefix) and file.is_file()):
        return None
    name = re.sub("|".join(f"{re.escape(suffix)}$" for suffix in SUFFIXES[1:]), "", dag_id.removeprefix(prefix))
    is_named = re.search(rf"name\W+{re.escape(name)}(?![\w.-])".encode(), file.read_bytes())
    return Outline(name, next(iter(ALGORITHMS))) if is_named or file.stem == name else None


def _seniority(
    file: Path, outlines: dict[Path, Outline], known: dict[str, Outline], faults: dict[Path, str]
) -> tuple[Any, ...]:
    """Of two files with one job name, the first in this order keeps the DAGs."""
    name = outlines[file].name
    had_it = file.name in known and known[file.name].name == name
    rivals = (other.stem for other, outline in outlines.items() if outline.name == name and other.stem != file.stem)
    is_a_copy = any(stem in file.stem for stem in rivals)
    return not had_it, file in faults, file.stem != name, is_a_copy, file.exists() and file.stat().st_mtime, file


class BrokenJobOperator(BaseOperator):
    def __init__(self, *, fault: str, **options: Any) -> None:
        super().__init__(**options)
        self.fault = fault

    def execute(self, context: Context) -> None:
        raise AirflowFailException(self.fault)


def _broken_dag(file: Path, fault: str, prefix: str, dag_options: dict[str, Any]) -> DAG:
    """Names a broken file's fault. It fails daily, so that a job that has stopped training is noticed."""
    dag = DAG(
        (prefix + re.sub(r"[^\w-]", "_", f"_{BROKEN}_{file.name}"))[:250],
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

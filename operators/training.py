"""Training in Airflow: a task for each step of a run.

The tasks share a ticket, which says where the run's work is. All else stays in the store.
Airflow imports this at every DAG parse, so each operator imports the pipeline only when it executes.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from airflow.sdk import Context, LoopDecision, Param, TaskGroup, chain, task_group
from airflow.sdk.exceptions import AirflowSkipException

from headframe.dates import data_time_of, fill_dates
from headframe.jobs import load_job
from headframe.mr_tasks import find_algorithm
from headframe.operators.assets import champion_asset
from headframe.operators.base import HeadframeOperator, add_note, data_time_in
from headframe.operators.form import changes_in
from headframe.operators.links import ReportLink
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import Job
from headframe.steps import Step, new_version, steps_of

if TYPE_CHECKING:
    from headframe.core.run import Run

TICKET = "headframe_run"
TRIGGER_RULE = "none_failed"
"""A phase that does not apply is skipped, which must not skip what follows it."""
PHASE_COLORS = "blue.200", "gray.800"

Callback = Callable[[Context], None]
Callbacks = Callback | Sequence[Callback]


class Ticket(TypedDict):
    name: str
    version: str
    store: str
    conn_id: str | None
    job: str
    """The file of the run's settings."""
    data_time: str
    steps: list[str]
    """Those that apply to this run's settings."""


def train(
    job_file: str | Path,
    *,
    store: str | None = None,
    conn_id: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    on_refusal: Callbacks = (),
    on_stale: Callbacks = (),
    group_id: str | None = None,
) -> TaskGroup:
    """Add a job's training to a DAG of your own, as a group of tasks named after the job.

    `overrides` maps dotted keys, such as `params.labels`, to values that replace the file's.
    """
    job = load_job(job_file, overrides)
    with TaskGroup(group_id or job.name.replace(".", "_")) as group:
        start = StartOperator(task_id="start", job_file=job_file, overrides=overrides, store=store, conn_id=conn_id)
        add_steps(start, job, on_refusal, on_stale)
    return group


def add_steps(start: "StartOperator", job: Job[Any], on_refusal: Callbacks, on_stale: Callbacks) -> None:
    """Put the job's steps after `start`."""
    shared: dict[str, Any] = {"start_task_id": start.task_id, "conn_id": start.conn_id, "trigger_rule": TRIGGER_RULE}
    algorithm = find_algorithm(job.algorithm)
    *steps, promotion = steps_of(algorithm)

    def task(step: Step, task_id: str) -> StepOperator:
        if step.name == "validate":
            return ValidateOperator(task_id=task_id, step=step, on_stale=on_stale, **shared)
        operator = StepOperator(task_id=task_id, step=step, **shared)
        if any(phase.name == step.name for phase in algorithm.phases):
            operator.custom_operator_name = f"{algorithm.name} phase"
            operator.ui_color, operator.ui_fgcolor = PHASE_COLORS
        return operator

    chain(
        start,
        *(_loop(step, task) if step.max_iterations else task(step, step.name) for step in steps),
        PromoteOperator(
            task_id=promotion.name,
            step=promotion,
            on_refusal=on_refusal,
            on_stale=on_stale,
            outlets=[champion_asset(job.name)],
            **shared,
        ),
        FinishOperator(task_id="finish", **shared),
    )


def _loop(step: Step, task: Callable[[Step, str], "StepOperator"]) -> TaskGroup:
    @task_group(group_id=step.name, tooltip=step.summary, default_args={"trigger_rule": TRIGGER_RULE})
    def body() -> None:
        task(step, "iteration")

    def finished(*, loop: Any) -> LoopDecision:
        """Whether the phase needs another iteration."""
        if loop.result is None:
            return LoopDecision(stop=True, reason="This run's settings do not use the phase.")
        return LoopDecision(stop=loop.result["finished"])

    assert step.max_iterations
    return body.loop(max_iterations=step.max_iterations, until=finished)


class StartOperator(HeadframeOperator):
    """Settles a run's job, dates and version, so that editing the job file does not disturb a run under way."""

    def __init__(
        self,
        *,
        job_file: str | Path,
        overrides: Mapping[str, Any] | None = None,
        form: Mapping[str, Param] | None = None,
        **options: Any,
    ) -> None:
        options.setdefault("doc_md", "Read the job file, fill in its dates and name the version.")
        super().__init__(**options)
        self.job_file, self.overrides = Path(job_file).absolute(), overrides or {}
        # Copied now, since Airflow writes each run's values into the Params themselves.
        self.defaults = {key: field.value for key, field in (form or {}).items()}

    def execute(self, context: Context) -> None:
        changes = changes_in(self.defaults, context["dag_run"].conf or {}) if self.defaults else {}
        job = load_job(self.job_file, {**self.overrides, **changes})
        data_time = data_time_of(job, data_time_in(context))
        job = fill_dates(job, data_time)
        steps = [step.name for step in steps_of(find_algorithm(job.algorithm)) if step.when(job)]

        from headframe.pipeline import open_run
        from headframe.registry.workspace import sweep

        store = self.open_store()
        run = open_run(job, new_version(), store, self.engine_name, data_time)
        sweep(run.home)
        settled = run.work / "job.json"
        settled.write_bytes(job.model_dump_json(exclude_unset=True).encode())
        self.log.info("Version %s of %s, from %s", run.version, job.name, job.source.path)
        ticket = Ticket(
            name=job.name,
            version=run.version,
            store=store.uri,
            conn_id=self.conn_id,
            job=settled.uri,
            data_time=data_time.isoformat(),
            steps=steps,
        )
        context["ti"].xcom_push(TICKET, ticket)


class RunOperator(HeadframeOperator):
    """A task of the run that a `StartOperator` began."""

    def __init__(self, *, start_task_id: str, **options: Any) -> None:
        super().__init__(**options)
        self.start_task_id = start_task_id

    def ticket(self, context: Context) -> Ticket:
        if not (ticket := context["ti"].xcom_pull(self.start_task_id, key=TICKET)):
            raise AirflowSkipException(f"{self.start_task_id} did not run.")
        return ticket

    def resume(self, ticket: Ticket) -> "Run[Any]":
        from headframe.infra.storage import locate
        from headframe.pipeline import open_run

        store = self.open_store(ticket["store"])
        try:
            job = load_job(json.loads(locate(ticket["job"], store.connection).read_bytes()))
        except FileNotFoundError:
            raise HeadframeError(
                f"The work of {ticket['version']} is gone: its run ended, or lay idle for days. "
                f"To train again, clear {self.start_task_id} and all after it, or trigger a new run."
            ) from None
        data_time = datetime.fromisoformat(ticket["data_time"])
        return open_run(job, ticket["version"], store, self.engine_name, data_time)


class StepOperator(RunOperator):
    """Runs one step, or one iteration of a loop."""

    def __init__(self, *, step: Step, **options: Any) -> None:
        super().__init__(doc_md=step.summary, **options)
        self.step = step
        if step.name in ("publish", "promote"):
            self.operator_extra_links = (ReportLink(),)
        else:
            self.link_to_yarn()

    def execute(self, context: Context) -> dict[str, Any] | None:
        ticket = self.ticket(context)
        if self.step.name not in ticket["steps"]:
            raise AirflowSkipException("This run's settings do not use the phase.")

        from headframe.pipeline import run_step

        run = self.resume(ticket)
        self.watch(run.engine, context)
        finished = run_step(run, self.step, context["loop"].index if self.step.max_iterations else 1)
        self.after_step(run, context)
        return {"finished": finished} if self.step.max_iterations else None

    def after_step(self, run: "Run[Any]", context: Context) -> None:
        pass


class ValidateOperator(StepOperator):
    """Runs that the data stops leave the champion stale too."""

    def __init__(self, *, on_stale: Callbacks = (), **options: Any) -> None:
        super().__init__(**options)
        self.on_stale = _listed(on_stale)

    def execute(self, context: Any) -> None:
        from headframe.steps.validate.step import DataFailed

        try:
            super().execute(context)
        except DataFailed as error:
            version = self.ticket(context)["version"]
            add_note(context, f"Stopped {version}", str(error))
            if error.is_stale:
                context.update(reason=str(error), version=version)
                self.on_failure_callback = [*self.on_failure_callback, *self.on_stale]
            raise


class PromoteOperator(StepOperator):
    """Ends as skipped when the gate refused, since only a task that succeeds updates its asset."""

    def __init__(self, *, on_refusal: Callbacks = (), on_stale: Callbacks = (), **options: Any) -> None:
        super().__init__(**options)
        self.on_refusal, self.on_stale = _listed(on_refusal), _listed(on_stale)

    def after_step(self, run: "Run[Any]", context: Any) -> None:
        from headframe.pipeline import result_of
        from headframe.steps.promote import PROMOTION

        result, warning = result_of(run), run.load(PROMOTION).warning
        reason = f"{result.reason} {warning}" if warning else result.reason
        add_note(context, f"{result.outcome.capitalize()} {result.version}", reason)
        if not result.promoted:
            context.update(reason=reason, version=result.version)
            notified = self.on_refusal + self.on_stale if warning else self.on_refusal
            self.on_skipped_callback = [*self.on_skipped_callback, *notified]
            raise AirflowSkipException(result.reason)
        context["outlet_events"][champion_asset(result.name)].extra = {"version": result.version, "path": result.path}


class FinishOperator(RunOperator):
    """Returns the run's result and removes its work. After a failure the work stays, for a cleared task to use."""

    def __init__(self, **options: Any) -> None:
        super().__init__(doc_md="Remove the run's work from the store.", **options)
        self.operator_extra_links = (ReportLink(),)

    def execute(self, context: Context) -> dict[str, Any]:
        from headframe.pipeline import result_of

        run = self.resume(self.ticket(context))
        result = result_of(run)
        run.work.delete()
        return {"name": result.name, "version": result.version, "path": result.path, "promoted": result.promoted}


def _listed(callbacks: Callbacks) -> list[Callback]:
    return [callbacks] if callable(callbacks) else list(callbacks)

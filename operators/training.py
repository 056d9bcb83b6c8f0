"""Training in Airflow: a task for each step of a run.

The tasks share a ticket, which says where the run's work is. All else stays in the store.
Airflow imports this at every DAG parse, so each operator imports the pipeline only when it executes.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from airflow.sdk import BaseOperator, Context, TaskGroup, TriggerRule, chain

from headframe.core.algorithm import Algorithm
from headframe.dates import data_time_of, fill_dates
from headframe.jobs import load_job
from headframe.mr_tasks import find_algorithm
from headframe.operators.assets import champion_asset
from headframe.operators.base import HeadframeOperator, Progress
from headframe.operators.compat import AirflowFailException, AirflowSkipException
from headframe.operators.data_time import data_time_in
from headframe.operators.form import changes_in
from headframe.operators.lineage import lineage
from headframe.operators.links import ApplicationLink, ReportLink
from headframe.operators.target import Target
from headframe.schemas.errors import HeadframeError
from headframe.steps import new_version, steps_of

if TYPE_CHECKING:
    from headframe.core.run import Run

TICKET = "headframe_run"
TRIGGER_RULE = "none_failed"
"""A phase that does not apply is skipped, which must not skip what follows it."""
PHASE_COLORS = "#bee3f8", "#1a202c"

Callback = Callable[[Context], None]
Callbacks = Callback | Sequence[Callback]


class Ticket(TypedDict):
    name: str
    version: str
    store: str
    data_time: str
    steps: list[str]
    """The steps that apply to this run's settings."""


def train(
    job_file: str | Path,
    *,
    store: str | None = None,
    conn_id: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    on_refusal: Callbacks = (),
    on_stale: Callbacks = (),
    group_id: str | None = None,
    prefix: str = "",
    deferrable: bool | None = None,
) -> TaskGroup:
    """Add a job's training to a DAG of your own, as a group of tasks named after the job.

    `overrides` maps dotted keys, such as `params.labels`, to values that replace the file's.
    """
    job = load_job(job_file, overrides)
    shared: dict[str, Any] = {"target": Target.of(job.name, store, conn_id, prefix)}
    shared |= {} if deferrable is None else {"deferrable": deferrable}
    with TaskGroup(group_id or job.name.replace(".", "_")) as group:
        start = StartOperator(task_id="start", job_file=job_file, overrides=overrides, **shared)
        add_steps(start, find_algorithm(job.algorithm), on_refusal, on_stale)
    return group


def add_steps(start: "StartOperator", algorithm: Algorithm, on_refusal: Callbacks, on_stale: Callbacks) -> None:
    """Put the algorithm's steps after `start`."""
    *steps, promotion = steps_of(algorithm)
    tasks = [StepOperator(task_id=step.name, start=start, doc_md=step.summary, on_stale=on_stale) for step in steps]
    for step, task in zip(steps, tasks, strict=True):
        if any(phase.name == step.name for phase in algorithm.phases):
            task.custom_operator_name = f"{algorithm.name} {'loop' if step.max_iterations else 'phase'}"
            task.ui_color, task.ui_fgcolor = PHASE_COLORS
    promote = PromoteOperator(
        task_id="promote", start=start, doc_md=promotion.summary, on_refusal=on_refusal, on_stale=on_stale
    )
    chain(start, *tasks, promote, FinishOperator(task_id="finish", start=start))
    chain(promote, NotPromotedOperator(task_id="not_promoted", promote=promote))


class StartOperator(HeadframeOperator):
    """Settles a run's job, dates and version, so that editing the job file does not disturb a run under way."""

    def __init__(
        self, *, job_file: str | Path, overrides: Mapping[str, Any] | None = None, form: bool = False, **options: Any
    ) -> None:
        options.setdefault("doc_md", "Read the job file and the form, fill in the dates and name the version.")
        super().__init__(doc_json=options["target"].to_json(), **options)
        self.job_file, self.overrides, self.form = Path(job_file).absolute(), overrides or {}, form

    def work(self, context: Any, progress: Progress, resumed: bool) -> None:
        from headframe.operators.account import claim
        from headframe.registry.workspace import sweep

        home = self.target.home()
        account = self.open_account(home, context)
        account.version, account.done, account.iterations, account.outcome, account.failure = None, [], 0, None, None
        job = load_job(self.job_file, self.overrides)
        if self.form and (changes := changes_in(job, context["dag_run"].conf or {})):
            try:
                job = load_job(job, changes)
            except HeadframeError as error:
                raise HeadframeError(f"The form: {str(error).removeprefix('The job: ')}") from None
        data_time = data_time_of(job, data_time_in(context, job.schedule))
        job = fill_dates(job, data_time)

        claim(home, self.target.prefix)
        sweep(home)
        account.version = version = new_version()
        account.steps = [step.name for step in steps_of(find_algorithm(job.algorithm)) if step.when(job)]
        (home / "_work" / version / "job.json").write_bytes(job.model_dump_json(exclude_unset=True).encode())
        account.save()
        account.remove_oldest()
        self.log.info("Version %s of %s, from %s", version, job.name, job.source.path)
        ticket = Ticket(
            name=job.name, version=version, store=home.parent.uri, data_time=data_time.isoformat(), steps=account.steps
        )
        context["ti"].xcom_push(TICKET, ticket)


class RunOperator(HeadframeOperator):
    """A task of the run that a `StartOperator` began."""

    def __init__(self, *, start: StartOperator, **options: Any) -> None:
        super().__init__(target=start.target, **{**options, "trigger_rule": TRIGGER_RULE})
        self.start_task_id, self.deferrable = start.task_id, start.deferrable

    def ticket(self, context: Any) -> Ticket:
        if not (ticket := context["ti"].xcom_pull(self.start_task_id, key=TICKET)):
            raise AirflowSkipException(f"{self.start_task_id} did not run.")
        return ticket

    def open_run(self, ticket: Ticket, context: Any) -> "Run[Any]":
        """The run as its last task left it. A step gives it the engine that it needs."""
        from headframe.operators.hook import reach
        from headframe.operators.stepping import column_names
        from headframe.pipeline import open_run
        from headframe.store import job_home

        home = job_home(ticket["name"], reach(ticket["store"], self.target.conn_id))
        self.open_account(home, context, self.start_task_id)
        try:
            settings = json.loads((home / "_work" / ticket["version"] / "job.json").read_bytes())
        except FileNotFoundError:
            raise HeadframeError(
                f"The work of {ticket['version']} is gone: its run ended, or lay idle for days. "
                f"To train again, clear {self.start_task_id} and all after it, or trigger a new run."
            ) from None
        data_time = datetime.fromisoformat(ticket["data_time"])
        run = open_run(load_job(settings), ticket["version"], home.parent, "local", data_time)
        self.privacy.hide_all_but([settings, column_names(run)])
        return run


class StepOperator(RunOperator):
    """Runs the step that it is named after. A loop is one task, with a section of its log for each iteration."""

    def __init__(self, *, on_stale: Callbacks = (), **options: Any) -> None:
        super().__init__(**options)
        self.step, self.on_stale = self.task_id.rpartition(".")[2], _listed(on_stale)
        self._datasets: tuple[list[str], list[str]] = [], []
        if self.step in ("publish", "promote"):
            self.operator_extra_links = (ReportLink(),)
        elif self.target.conn_id:
            self.operator_extra_links = (ApplicationLink(),)

    def work(self, context: Any, progress: Progress, resumed: bool) -> dict[str, Any] | None:
        ticket = self.ticket(context)
        if self.step not in ticket["steps"]:
            raise AirflowSkipException("This run's settings do not use the phase.")

        from headframe.core.run import STEPS
        from headframe.operators.stepping import advance, rewind
        from headframe.steps.validate.step import DataFailed

        run = self.open_run(ticket, context)
        assert self.account
        self.account.version, self.account.steps = run.version, ticket["steps"]
        if not resumed:
            rewind(run, self.account, self.step)
        try:
            advance(
                run,
                self.account,
                self.step,
                progress,
                lambda: self.open_engine(run.home.parent, run.job.hadoop, context, progress),
            )
        except DataFailed as error:
            # Runs that the data stops leave the champion stale too.
            if error.is_stale:
                context.update(reason=self.privacy.without_values(str(error)), version=run.version)
                self.on_failure_callback = [*self.on_failure_callback, *self.on_stale]
            raise
        if self.step == "publish":
            inputs = [*run.job.input_paths.values()]
            self._datasets = inputs, [run.home.uri]
        self.after_step(run, context)
        iterations = [record for record in run.load(STEPS) if record.name.rpartition("-")[0] == self.step]
        return {"iterations": {each.name: round(each.seconds, 2) for each in iterations}} if iterations else None

    def after_step(self, run: "Run[Any]", context: Any) -> None:
        pass

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        return lineage(*self._datasets)


class PromoteOperator(StepOperator):
    """Ends as skipped when the gate refused, since only a task that succeeds updates its asset."""

    def __init__(self, *, on_refusal: Callbacks = (), **options: Any) -> None:
        super().__init__(outlets=[champion_asset(options["start"].target)], **options)
        self.on_refusal = _listed(on_refusal)

    def after_step(self, run: "Run[Any]", context: Any) -> None:
        from headframe.operators.account import announce
        from headframe.pipeline import result_of
        from headframe.steps.promote import PROMOTION

        result, warning = result_of(run), run.load(PROMOTION).warning
        title, reason = f"{result.outcome.capitalize()} {result.version}", f"{result.reason} {warning or ''}".strip()
        self.conclude(context, title, reason)
        if not result.promoted:
            reason = self.privacy.without_values(reason)
            if run.job.promote.mode != "never":
                context["ti"].xcom_push("refusal", f"{title}. {reason}")
            context.update(reason=reason, version=result.version)
            notified = self.on_refusal + self.on_stale if warning else self.on_refusal
            self.on_skipped_callback = [*self.on_skipped_callback, *notified]
            raise AirflowSkipException(reason)
        announce(run.home, result.version)
        event = {"version": result.version, "path": result.path, "data_time": run.data_time.isoformat()}
        context["outlet_events"][self.outlets[0]].extra = event


class NotPromotedOperator(BaseOperator):
    """Fails when the gate has held or refused the version, so that the run shows red although it succeeds."""

    custom_operator_name = "Headframe"

    def __init__(self, *, promote: PromoteOperator, **options: Any) -> None:
        quiet: dict[str, Any] = {"on_failure_callback": [], "email_on_failure": False, "retries": 0}
        super().__init__(doc_md="Shows red if the gate held or refused the version.", **{**options, **quiet})
        self.promote_task_id = promote.task_id
        # A teardown's failure does not fail its run. The scheduler skips this one unless `promote` was skipped.
        self.as_teardown()
        self.trigger_rule = TriggerRule.ALL_SKIPPED

    def execute(self, context: Context) -> None:
        if refusal := context["ti"].xcom_pull(self.promote_task_id, key="refusal"):
            raise AirflowFailException(refusal)
        raise AirflowSkipException("The gate refused nothing.")


class FinishOperator(RunOperator):
    """Returns the run's result and removes its work. After a failure the work stays, for a cleared task to use."""

    def __init__(self, **options: Any) -> None:
        super().__init__(doc_md="Remove the run's work from the store.", **options)
        self.operator_extra_links = (ReportLink(),)

    def work(self, context: Any, progress: Progress, resumed: bool) -> dict[str, Any]:
        from headframe.pipeline import result_of

        run = self.open_run(self.ticket(context), context)
        result = result_of(run)
        run.work.delete()
        return {"name": result.name, "version": result.version, "path": result.path, "promoted": result.promoted}


def _listed(callbacks: Callbacks) -> list[Callback]:
    return [callbacks] if callable(callbacks) else list(callbacks)

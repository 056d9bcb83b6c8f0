"""What all of Headframe's operators share: explaining a failure, and waiting for the cluster."""

import re
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NoReturn

from airflow.sdk import BaseOperator, Context

from headframe.operators.compat import AirflowFailException, AirflowSkipException, conf
from headframe.operators.links import ApplicationLink
from headframe.operators.privacy import HIDDEN, Privacy
from headframe.operators.target import Target
from headframe.schemas.errors import HeadframeError, TransientError
from headframe.schemas.resources import Resources

if TYPE_CHECKING:
    from headframe.infra.location import Location
    from headframe.infra.mapreduce import Engine, JobSubmitted
    from headframe.operators.account import Account

NOTE_WIDTH = 1000
"""The width of the column that holds a run's note in Airflow's database."""


@dataclass
class Progress:
    """What a deferred task remembers."""

    began: float = field(default_factory=time.time)
    step_began: float = field(default_factory=time.time)
    submissions: list[list[str]] = field(default_factory=list)
    """The jobs of the step under way."""
    champion: str | None = None
    """The champion when those jobs were submitted."""


class HeadframeOperator(BaseOperator):
    """With a connection, works on its cluster; without, on the worker's own cores.

    Nothing is a template field, so no value from a trigger form is ever rendered.
    """

    custom_operator_name = "Headframe"

    def __init__(self, *, target: Target, deferrable: bool | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.target = target
        if deferrable is None:
            deferrable = conf.getboolean("operators", "default_deferrable", fallback=False)
        self.deferrable = deferrable
        self.application_url = ""
        self.account: Account | None = None
        self.privacy = Privacy()
        self._engine: Any = None

    def work(self, context: Any, progress: Progress, resumed: bool) -> Any:
        """The task itself. If it defers, it is called again once the cluster's job has ended."""
        raise NotImplementedError

    def execute(self, context: Context) -> Any:
        return self._attempt(context, Progress(), None)

    def resume(self, context: Context, progress: dict[str, Any], event: dict[str, Any]) -> Any:
        self.application_url = event["url"]
        return self._attempt(context, Progress(**progress), event)

    def on_kill(self) -> None:
        """Airflow calls this on a timeout, and when a running task is marked failed or cleared."""
        if self._engine:
            self._engine.cancel()

    def open_account(self, home: "Location", context: Any, first_task_id: str | None = None) -> "Account":
        from headframe.operators.account import Account

        self.account = Account.open(home, self.dag_id, context["run_id"], first_task_id or self.task_id)
        return self.account

    def open_engine(self, store: "Location", resources: Resources, context: Any, progress: Progress) -> "Engine":
        """An engine whose jobs this task links to as soon as YARN has them, and stops if it is killed."""
        from headframe.infra.engines import open_engine

        def link(application: str, url: str) -> None:
            self.application_url = url
            context["ti"].xcom_push(ApplicationLink().xcom_key, url)

        if self.target.conn_id and self.deferrable:
            from headframe.infra.hadoop.deferring import DeferringEngine

            self._engine = DeferringEngine(store, resources, progress.submissions)
        else:
            self._engine = open_engine("hadoop" if self.target.conn_id else "local", store, resources)
        if self.target.conn_id:
            self._engine.on_submit = link
        return self._engine

    def conclude(self, context: Any, title: str, text: str) -> None:
        """Say what became of the run: in its Report tab, its log and its note."""
        if self.account:
            self.account.outcome, self.account.failure = (title, text), None
            with suppress(HeadframeError, OSError):  # Scoring needs no right to write to the store.
                self.account.save()
        self.log.info("%s. %s", title, public := self.privacy.without_values(text))
        add_note(context, title, public)

    def _attempt(self, context: Any, progress: Progress, event: dict[str, Any] | None) -> Any:
        from headframe.infra.mapreduce import JobSubmitted

        try:
            with self.privacy.logging_to(self.log):
                if event and event["error"]:
                    raise TransientError(event["error"])
                return self.work(context, progress, event is not None)
        except JobSubmitted as job:
            self._wait_for(job, context, progress)
        except (AirflowSkipException, AirflowFailException):
            raise
        except Exception as error:
            failure = self._explained(error, context)
        # Raised out here, so that Airflow cannot log the original with the values in it.
        raise failure

    def _wait_for(self, job: "JobSubmitted", context: Any, progress: Progress) -> NoReturn:
        from headframe.operators.triggers import ApplicationTrigger

        progress.submissions = [list(each) for each in self._engine.submissions]
        task = [self.dag_id, context["run_id"], self.task_id]
        trigger = ApplicationTrigger(list(self._engine.yarn_endpoint), job.application, job.tag, task)
        # Airflow's own clock for the timeout starts again each time that the task resumes.
        limit, spent = self.execution_timeout, timedelta(seconds=time.time() - progress.began)
        left = max(limit - spent, timedelta(seconds=1)) if limit else None
        self.defer(trigger=trigger, method_name="resume", kwargs={"progress": vars(progress)}, timeout=left)

    def _explained(self, error: Exception, context: Any) -> Exception:
        """Keep the whole cause in the store, and give the error for Airflow."""
        from headframe.steps.validate.step import DataFailed

        is_ours, stopped = isinstance(error, HeadframeError), isinstance(error, DataFailed)
        final = is_ours and not isinstance(error, TransientError)
        cause = str(error) if is_ours else f"{type(error).__name__}: {error}"
        if not is_ours:
            self.log.error("Traceback:\n%s", "".join(traceback.format_tb(error.__traceback__)))
        public = self.privacy.without_values(cause)
        if self.account:
            self.account.failure = {"task": self.task_id, "cause": cause, "stopped": stopped, "final": final}
            with suppress(HeadframeError, OSError):
                self.account.save()
                public += "\nThe run's Report tab shows the values." * (HIDDEN in public)
        if final or not _may_retry(context):
            version = self.account and self.account.version
            add_note(context, f"Stopped {version}" if stopped else f"Failed in {self.task_id}", public)
        return AirflowFailException(public) if final else TransientError(public)


def as_markdown(text: str) -> str:
    """Text that stays text where the UI renders Markdown."""
    return re.sub(r"([\\`*\[\]<>])", r"\\\1", text)


def add_note(context: Any, title: str, text: str) -> None:
    """Add to the run's note, after whatever a person wrote there. Tasks can write notes from Airflow 3.4."""
    if update := getattr(context["ti"], "update_dagrun_note", None):
        parts = [context["dag_run"].note, f"**{title}.** {as_markdown(text)}"[:NOTE_WIDTH]]
        update("\n\n".join(filter(None, parts))[-NOTE_WIDTH:])


def _may_retry(context: Any) -> bool:
    return context["ti"].try_number <= context["ti"].max_tries

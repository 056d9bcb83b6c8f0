"""What all of Headframe's operators share: reaching the store, and stopping the cluster's work when killed."""

import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Context

from headframe.operators.links import ApplicationLink

if TYPE_CHECKING:
    from headframe.infra.location import Location
    from headframe.infra.mapreduce import Engine

NOTE_WIDTH = 1000
"""Of the column in Airflow's database."""


class HeadframeOperator(BaseOperator):
    """With `conn_id`, works on that connection's cluster; without, on the worker's own cores.

    Nothing is a template field, so no value from a trigger form is ever rendered.
    """

    custom_operator_name = "Headframe"

    def __init__(self, *, store: str | Path | None = None, conn_id: str | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.store, self.conn_id = store, conn_id
        self.engine_name = "hadoop" if conn_id else "local"
        self.application_url = ""
        self._engine: Engine | None = None

    def open_store(self, uri: str | None = None) -> "Location":
        """By default, the operator's own."""
        from headframe.operators.hook import reach

        return reach(uri or self.store, self.conn_id)

    def link_to_yarn(self) -> None:
        if self.conn_id:
            self.operator_extra_links = (ApplicationLink(),)

    def watch(self, engine: "Engine", context: Context) -> None:
        """Answer for this engine's jobs: link to each as soon as YARN has it, and stop it if the task is killed."""

        def link(application: str, url: str) -> None:
            self.application_url = url
            context["ti"].xcom_push(ApplicationLink().xcom_key, url)

        self._engine = engine
        if hasattr(engine, "on_submit"):
            engine.on_submit = link

    def on_kill(self) -> None:
        """Airflow calls this on a timeout, and when a running task is marked failed or cleared."""
        if self._engine:
            self._engine.cancel()


def data_time_in(context: Context) -> datetime:
    """Manual and asset-triggered runs may have no logical date."""
    return context["dag_run"].logical_date or context["dag_run"].run_after


def as_markdown(text: str) -> str:
    """Text that stays text where the UI renders Markdown."""
    return re.sub(r"([\\`*\[\]<>])", r"\\\1", text)


def add_note(context: Any, title: str, text: str) -> None:
    """Say what became of a run in its note, which the UI shows beside it, after whatever a person wrote there."""
    parts = [context["dag_run"].note, f"**{title}.** {as_markdown(text)}"[:NOTE_WIDTH]]
    context["ti"].update_dagrun_note("\n\n".join(filter(None, parts))[-NOTE_WIDTH:])

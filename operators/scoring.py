"""Scoring in Airflow."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from airflow.sdk import Param

from headframe.dates import data_time_of, fill_dates
from headframe.jobs import load_job
from headframe.operators.base import HeadframeOperator, Progress
from headframe.operators.compat import AirflowSkipException
from headframe.operators.data_time import data_time_in
from headframe.operators.form import refuse_near_misses
from headframe.operators.lineage import lineage
from headframe.operators.links import ApplicationLink
from headframe.operators.target import Target
from headframe.schemas.errors import HeadframeError

ACCEPT = "drift.accept"


def scoring_form() -> dict[str, Param]:
    return {ACCEPT: Param(False, "The input was changed on purpose: score it, and only warn.", type="boolean")}


class ScoreOperator(HeadframeOperator):
    """Runs a job's champion over its `score.path`, into a folder of the run's own under `score.output`."""

    def __init__(
        self,
        *,
        job_file: str | Path,
        store: str | Path | None = None,
        conn_id: str | None = None,
        target: Target | None = None,
        **options: Any,
    ) -> None:
        options.setdefault("doc_md", "Run the champion over new data, as a map-only job.")
        self.has_form = target is not None
        target = target or Target.of(load_job(job_file).name, store, conn_id)
        super().__init__(target=target, doc_json=target.to_json(), **options)
        self.job_file = Path(job_file).absolute()
        self._datasets: tuple[list[str], list[str]] = [], []
        if target.conn_id:
            self.operator_extra_links = (ApplicationLink(),)

    def work(self, context: Any, progress: Progress, resumed: bool) -> dict[str, Any]:
        from headframe.operators.account import run_key
        from headframe.registry import Registry
        from headframe.steps.score.scheduled import score_scheduled, scores_folder

        home, conf = self.target.home(), context["dag_run"].conf or {}
        account = self.open_account(home, context)
        job = load_job(self.job_file)
        if self.has_form:
            refuse_near_misses(conf, [ACCEPT])
        data_time = data_time_of(job, data_time_in(context, job.score.schedule if job.score else None), scoring=True)
        job = fill_dates(job, data_time)
        if context["dag_run"].run_type == "scheduled" and self.has_form and not Registry(home).champion():
            raise AirflowSkipException(f"{job.name} has no champion yet.")
        champion = Registry(home).resolve(progress.champion)
        progress.champion = champion.name
        columns = [column["name"] for column in champion.manifest["columns"]]
        self.privacy.hide_all_but([job.model_dump(mode="json"), columns])

        scored = score_scheduled(
            job,
            data_time,
            # The same on a retry, which then takes over the first try's cluster job and replaces its output.
            run_key(self.dag_id, context["run_id"], self.task_id),
            store=home.parent,
            engine=self.open_engine(home.parent, job.hadoop, context, progress),
            accept=conf.get(ACCEPT) is True,
            version=champion.name,
        )
        title = f"Scored {scored.rows:,} rows with {scored.version}"
        self.conclude(context, title, " ".join([scored.path, *scored.warnings[:3]]))
        with suppress(HeadframeError, OSError):
            account.remove_oldest()
        source = job.scoring_path
        self._datasets = [source, home.uri], [scores_folder(job.score, home).uri]
        result = asdict(scored) | {"warnings": list(map(self.privacy.without_values, scored.warnings))}
        for outlet in self.outlets:
            context["outlet_events"][outlet].extra = result | {"data_time": data_time.isoformat()}
        return result

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        return lineage(*self._datasets)

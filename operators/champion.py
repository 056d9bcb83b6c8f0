"""Promoting and rolling back from Airflow."""

from typing import Any

from airflow.sdk import Context, Param

from headframe.operators.assets import champion_asset
from headframe.operators.base import HeadframeOperator, add_note
from headframe.schemas.errors import HeadframeError


def champion_form() -> dict[str, Param]:
    return {
        "action": Param(
            "rollback",
            "rollback restores the previous champion. promote chooses a version, whatever the gate said.",
            type="string",
            enum=["rollback", "promote"],
        ),
        "version": Param(None, "The version to promote, from the Versions tab.", type=["string", "null"]),
        "reason": Param(None, "Why, for the history.", type=["string", "null"], maxLength=500),
    }


class ChampionOperator(HeadframeOperator):
    """Rolls a job's champion back, or promotes a version, as the run's params `action`, `version` and `reason` say."""

    def __init__(self, *, job_name: str, **options: Any) -> None:
        options.setdefault("doc_md", "Change the champion, and update its asset.")
        # A retried rollback would go back twice.
        super().__init__(**{**options, "retries": 0, "outlets": [champion_asset(job_name)]})
        self.job_name = job_name

    def execute(self, context: Context) -> str:
        from headframe.registry import Registry
        from headframe.store import job_home

        form = context["params"]
        promoting, version = form.get("action") == "promote", (form.get("version") or "").strip()
        if promoting != bool(version):
            raise HeadframeError("Choose promote and give a version, or choose rollback and leave the version empty.")
        user = context["dag_run"].triggering_user_name or "a DAG"
        reason = f"Asked for in Airflow by {user}. {form.get('reason') or ''}".strip()

        with self.connect() as store:
            registry = Registry(job_home(self.job_name, store))
            event = registry.promote(version, reason) if promoting else registry.rollback(reason)
            champion = registry.resolve(event.champion)

        add_note(context, f"The champion is {champion.name}", reason)
        context["outlet_events"][self.outlets[0]].extra = {"version": champion.name, "path": champion.folder.uri}
        return champion.name

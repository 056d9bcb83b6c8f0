"""Promoting, rolling back and releasing from Airflow."""

from typing import Any

from airflow.sdk import Context, Param
from airflow.sdk.exceptions import AirflowSkipException

from headframe.operators.assets import champion_asset
from headframe.operators.base import HeadframeOperator, add_note
from headframe.schemas.errors import HeadframeError


def champion_form() -> dict[str, Param]:
    return {
        "action": Param(
            "rollback",
            "rollback restores the previous champion. promote chooses a version, whatever the gate said. "
            "release lets the gate replace a champion that is on hold.",
            type="string",
            enum=["rollback", "promote", "release"],
        ),
        "version": Param(None, "The version to promote, from the Versions tab.", type=["string", "null"]),
        "hold": Param(False, "Keep this champion until it is released.", type="boolean"),
        "reason": Param(None, "Why, for the history.", type=["string", "null"], maxLength=500),
    }


class ChampionOperator(HeadframeOperator):
    """Changes a job's champion, as the run's params `action`, `version`, `hold` and `reason` say."""

    def __init__(self, *, job_name: str, **options: Any) -> None:
        options.setdefault("doc_md", "Change the champion, and update its asset.")
        # A retried rollback would go back twice.
        super().__init__(**{**options, "retries": 0, "outlets": [champion_asset(job_name)]})
        self.job_name = job_name

    def execute(self, context: Context) -> str:
        from headframe.registry import Registry
        from headframe.store import job_home

        form = context["params"]
        action, version, hold = form.get("action"), (form.get("version") or "").strip(), bool(form.get("hold"))
        if (action == "promote") != bool(version):
            raise HeadframeError("Choose promote and give a version, or choose another action and leave it empty.")
        user = context["dag_run"].triggering_user_name or "a DAG"
        reason = f"Asked for in Airflow by {user}. {form.get('reason') or ''}".strip()

        store = self.open_store()
        registry = Registry(job_home(self.job_name, store))
        if action == "release":
            add_note(context, f"Released {registry.release(reason).champion}", reason)
            # Skipped, since a task that succeeds updates its asset, and the champion is the same.
            raise AirflowSkipException("The champion is released.")
        event = registry.promote(version, reason, hold) if version else registry.rollback(reason, hold)
        champion = registry.resolve(event.champion)

        add_note(context, f"The champion is {champion.name}{', on hold' if event.pinned else ''}", reason)
        context["outlet_events"][self.outlets[0]].extra = {"version": champion.name, "path": champion.folder.uri}
        return champion.name

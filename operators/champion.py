"""Promoting, rolling back, holding and releasing from Airflow."""

from typing import TYPE_CHECKING, Any

from airflow.sdk import Param

from headframe.operators.assets import champion_asset
from headframe.operators.base import HeadframeOperator, Progress
from headframe.operators.compat import AirflowSkipException
from headframe.operators.form import refuse_near_misses
from headframe.schemas.errors import HeadframeError

if TYPE_CHECKING:
    from headframe.operators.account import Account
    from headframe.registry import Registry

ACTIONS = ("rollback", "promote", "hold", "release")
EXPECTED = "expected_champion"
"""A key of the run's configuration: the champion that whoever asked was looking at."""
MAX_REASON = 500


def champion_form() -> dict[str, Param]:
    return {
        "action": Param(
            "rollback",
            "rollback restores the previous champion. promote chooses a version, whatever the gate said. "
            "hold keeps the champion in place, and release lets the gate replace it again.",
            type="string",
            enum=list(ACTIONS),
        ),
        "version": Param(None, "The version to promote, from the Models tab.", type=["string", "null"]),
        "hold": Param(False, "Keep the new champion until it is released.", type="boolean"),
        "reason": Param(None, "Why, for the history.", type=["string", "null"]),
    }


class ChampionOperator(HeadframeOperator):
    """Changes a job's champion, as the run's `action`, `version`, `hold` and `reason` say. A run does so only once."""

    def __init__(self, **options: Any) -> None:
        options.setdefault("doc_md", "Change the champion, and update its asset.")
        # Someone is waiting for the answer.
        options |= {"retries": 0, "outlets": [champion_asset(options["target"])]}
        super().__init__(doc_json=options["target"].to_json(), **options)

    def work(self, context: Any, progress: Progress, resumed: bool) -> str:
        from headframe.operators.account import announce
        from headframe.registry import Registry

        run, registry = context["dag_run"], Registry(self.target.home())
        account, form = self.open_account(registry.home, context), run.conf or {}
        # Airflow 3.1.0 does not tell a task who triggered its run.
        action, version, reason = _read(form, getattr(run, "triggering_user_name", None))
        if _has_been_done(account, registry, run.run_after.isoformat(), reason):
            raise AirflowSkipException("This run has made its change already. Trigger a new one for another.")

        before = registry.history.latest().champion
        if form.get(EXPECTED, before) != before:
            raise HeadframeError(f"Nothing was changed: the champion has become {before} since the page was loaded.")
        if action == "release":
            event = registry.release(reason)
        elif action == "rollback":
            event = registry.rollback(reason, bool(form.get("hold")))
        else:
            event = registry.promote(version or registry.resolve().name, reason, bool(form.get("hold")) or not version)
        champion = registry.resolve(event.champion)

        title = f"Released {champion.name}" if action == "release" else f"The champion is {champion.name}"
        self.conclude(context, title + ", on hold" * event.pinned, reason)
        if champion.name == before:
            # Skipped, since a task that succeeds updates its asset.
            raise AirflowSkipException("The champion is the same.")
        announce(registry.home, champion.name)
        context["outlet_events"][self.outlets[0]].extra = {"version": champion.name, "path": champion.folder.uri}
        return champion.name


def _read(form: dict[str, Any], user: str | None) -> tuple[str, str, str]:
    """The action, the version and the reason for the history."""
    refuse_near_misses(form, [*champion_form(), EXPECTED])
    action, version, why = form.get("action", "rollback"), (form.get("version") or "").strip(), form.get("reason") or ""
    if (action == "promote") != bool(version):
        raise HeadframeError("Choose promote and give a version, or choose another action and leave it empty.")
    if len(why) > MAX_REASON:
        raise HeadframeError(f"reason has {len(why):,} characters, and the most is {MAX_REASON}.")
    return action, version, f"Asked for in Airflow{f' by {user}' if user else ''}. {why}".strip()


def _has_been_done(account: "Account", registry: "Registry", asked: str, reason: str) -> bool:
    """Whether an earlier try of this run changed the history, even if it died just afterwards."""
    if account.seen and account.seen[0] == asked:
        since = registry.history.newest_first(after=account.seen[1])
        if account.outcome or (not account.failure and any(event.reason == reason for event in since)):
            registry.record(lambda latest: None)  # It may have died before it moved the pointer.
            return True
    account.seen, account.outcome, account.failure = (asked, registry.history.latest().sequence), None, None
    account.save()
    return False

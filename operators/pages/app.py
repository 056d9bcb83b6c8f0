"""The routes."""

import hmac
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qsl

from airflow.api_fastapi.core_api.security import GetUserDep
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from headframe.operators.account import Account
from headframe.operators.champion import ACTIONS, EXPECTED, MAX_REASON
from headframe.operators.pages import access, database, models
from headframe.operators.pages.status import status_of, steps_of
from headframe.operators.target import Target
from headframe.registry import Registry
from headframe.report.templates import environment
from headframe.schemas.errors import HeadframeError

# Whatever a page holds, it runs no script and loads nothing.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'self'"
_HEADERS = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-store"}
_TEMPLATES = environment(Path(__file__).parent)
_TEMPLATES.filters |= {"age": models.age, "in_utc": models.in_utc}

app = FastAPI(openapi_url=None, dependencies=[access.MAY_READ])
if access.NEEDS_LOGIN_SCRIPT:
    app.add_middleware(access.login_from_cookie)


@app.get("/{dag_id}/report")
def report(
    dag_id: str, run_id: str | None = None, task_id: str | None = None, version: str | None = None
) -> HTMLResponse:
    """The report of any version of the DAG's job, or of a run; or else why that run has none."""
    task_id, target = database.find_target(dag_id, task_id)
    registry = Registry(target.home())
    if not version:
        if not (run := database.find_run(dag_id, run_id)):
            raise HeadframeError(f"{dag_id} has no such run.")
        account = Account.open(registry.home, dag_id, run.run_id, task_id)
        status = status_of(run, account)
        if "publish" not in account.done or status.tone == "bad":
            return _page("run.html", target=target, run=run, status=status, account=account, steps=steps_of(account))
        version = account.version
    for published in registry.versions():
        if published.name == version:
            return HTMLResponse((published.folder / "report.html").read_bytes(), headers=_HEADERS)
    raise HeadframeError(f"There is no report of {version}: it has not been published, or retention has removed it.")


@app.get("/{dag_id}/models")
def overview(
    dag_id: str, user: GetUserDep, left: str | None = None, right: str | None = None, every_decision: bool = False
) -> HTMLResponse:
    _, target = database.find_target(dag_id)
    registry, changer = Registry(target.home()), f"{target.dag_id}.champion"
    is_ours = database.is_paused(changer) is not None and database.find_target(changer)[1] == target
    run = database.find_run(changer) if is_ours else None
    change = run and status_of(run, Account.open(registry.home, changer, run.run_id, "change"))
    return _page(
        "models.html",
        target=target,
        changer=changer if is_ours and access.may_trigger(user, changer) else None,
        changing=run and run.is_active,
        failed_change=change if run and run.state == "failed" and _is_recent(run.ended) else None,
        paused=[each for each in (changer, f"{target.dag_id}.score") if is_ours and database.is_paused(each)],
        **models.overview(registry, (left, right), every_decision),
    )


@app.get("/{dag_id}/confirm", dependencies=[access.MAY_TRIGGER])
def confirm(dag_id: str, user: GetUserDep, action: str, version: str = "") -> HTMLResponse:
    """`dag_id` is the job's champion DAG, whose permissions apply."""
    target = _changed_by(dag_id, action)
    registry = Registry(target.home())
    latest = registry.history.latest()
    if action == "rollback" and len(latest.lineage) < 2:
        raise HeadframeError(f"{target.name} has no earlier champion to roll back to.")
    chosen = registry.resolve({"promote": version, "rollback": "".join(latest.lineage[-2:-1])}.get(action))
    token = access.form_token(user, dag_id)
    return _page(
        "confirm.html", target=target, action=action, chosen=chosen, latest=latest, token=token, most=MAX_REASON
    )


async def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


@app.post("/{dag_id}/change", dependencies=[access.MAY_TRIGGER])
def change(dag_id: str, user: GetUserDep, form: Annotated[dict[str, str], Depends(_form)]) -> Response:
    """A run of the champion DAG makes the change, so that it is on record, and starts scoring."""
    if not hmac.compare_digest(form.get("token", "").encode(), access.form_token(user, dag_id).encode()):
        raise HTTPException(403, "This form is not from Airflow's own page. Open the Models tab again.")
    _changed_by(dag_id, action := form.get("action", ""))
    conf = {"action": action, "hold": "hold" in form, EXPECTED: form.get("champion")}
    database.trigger(dag_id, conf | {key: form.get(key) for key in ("version", "reason")}, user)
    return RedirectResponse("models", 303, _HEADERS)


@app.exception_handler(HeadframeError)
@app.exception_handler(OSError)
def explain(request: Request, error: Exception) -> HTMLResponse:
    return _page("message.html", 404, message=str(error), script=None)


@app.exception_handler(HTTPException)
def refuse(request: Request, error: HTTPException) -> HTMLResponse:
    script = access.LOGIN_SCRIPT if access.NEEDS_LOGIN_SCRIPT else None
    page = _page("message.html", error.status_code, message=error.detail, script=script)
    page.headers["Content-Security-Policy"] += f"; script-src {access.LOGIN_SCRIPT_SOURCE}" if script else ""
    return page


def _is_recent(moment: datetime | None) -> bool:
    return moment is not None and datetime.now(UTC) - moment < timedelta(hours=1)


def _changed_by(dag_id: str, action: str) -> Target:
    task_id, target = database.find_target(dag_id)
    if (dag_id, task_id) != (f"{target.dag_id}.champion", "change") or action not in ACTIONS:
        raise HeadframeError(f"{dag_id} cannot {action} a champion.")
    return target


def _page(template: str, code: int = 200, **content: Any) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render(content), code, _HEADERS)

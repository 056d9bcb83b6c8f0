"""The pages that the plugin shows. Each needs a login that may read the DAG's XComs, which lead to its store."""

from pathlib import Path
from typing import Any

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import requires_access_dag
from airflow.models.xcom import build_xcom_read_query, select_producers, xcom_entity
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader

from headframe.operators.hook import reach
from headframe.operators.training import TICKET, Ticket
from headframe.registry import Registry
from headframe.registry.listing import describe
from headframe.schemas.errors import HeadframeError
from headframe.store import job_home

# Whatever a page holds, it runs no script and loads nothing.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'"
}
_TEMPLATES = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)

app = FastAPI(openapi_url=None, dependencies=[Depends(requires_access_dag("GET", DagAccessEntity.XCOM))])


@app.get("/{dag_id}/report")
def report(
    dag_id: str, run_id: str | None = None, task_id: str | None = None, version: str | None = None
) -> HTMLResponse:
    """The report of a run, or of any version of the DAG's job."""
    ticket = _newest_ticket(dag_id, run_id, task_id)
    wanted = version or ticket["version"]
    for published in _registry(ticket).versions():
        if published.name == wanted:
            return HTMLResponse((published.folder / "report.html").read_bytes(), headers=_HEADERS)
    raise HeadframeError(f"There is no report of {wanted}: it has not been published, or retention has removed it.")


@app.get("/{dag_id}/versions")
def versions(dag_id: str) -> HTMLResponse:
    registry = _registry(_newest_ticket(dag_id))
    return _page(200, versions=describe(registry, registry.versions())[::-1])


@app.exception_handler(HeadframeError)
@app.exception_handler(OSError)
def explain(request: Request, error: Exception) -> HTMLResponse:
    return _page(404, message=str(error))


def _page(status: int, **content: Any) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template("versions.html").render(content), status, _HEADERS)


def _registry(ticket: Ticket) -> Registry:
    return Registry(job_home(ticket["name"], reach(ticket["store"], ticket["conn_id"])))


def _newest_ticket(dag_id: str, run_id: str | None = None, task_id: str | None = None) -> Ticket:
    producers = select_producers(dag_ids=dag_id, run_id=run_id, task_ids=task_id)
    query = build_xcom_read_query(producer_ids=producers, key=TICKET)
    xcom = xcom_entity(query)
    with create_session() as session:
        ticket = session.scalar(query.with_only_columns(xcom.value).order_by(xcom.timestamp.desc()).limit(1))
    if not ticket:
        raise HeadframeError("There is nothing to show until a run has started.")
    return ticket

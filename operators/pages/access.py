"""Who may see a page, and who may act from it."""

import base64
import hashlib
import hmac
from typing import Any

import airflow
from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import requires_access_dag
from airflow.configuration import conf
from airflow.models.dag import DagModel
from fastapi import Depends
from starlette.requests import HTTPConnection

MAY_READ = Depends(requires_access_dag("GET", DagAccessEntity.XCOM))
"""Reports hold values from the data, as XComs may."""
MAY_TRIGGER = Depends(requires_access_dag("POST", DagAccessEntity.RUN))

# Airflow 3.1.0 keeps its login in the browser's storage, and sends none with a frame's request.
NEEDS_LOGIN_SCRIPT = airflow.__version__.partition("+")[0] == "3.1.0"
_COOKIE = "headframe_token"
LOGIN_SCRIPT = f"""
const token = localStorage.getItem("token"), cookie = "{_COOKIE}=" + token;
const path = location.pathname.replace(/[^/]*\\/[^/]*$/, ""), secure = location.protocol == "https:" ? "secure" : "";
if (token && !document.cookie.includes(cookie)) {{
  document.cookie = `${{cookie}}; path=${{path}}; max-age=900; samesite=strict; ${{secure}}`;
  if (document.cookie.includes(cookie)) location.reload();
}}
"""
LOGIN_SCRIPT_SOURCE = f"'sha256-{base64.b64encode(hashlib.sha256(LOGIN_SCRIPT.encode()).digest()).decode()}'"


def login_from_cookie(app: Any) -> Any:
    """Middleware that hands Airflow the token which `LOGIN_SCRIPT` has left."""

    async def with_login(scope: Any, receive: Any, send: Any) -> None:
        request = HTTPConnection(scope)
        if (token := request.cookies.get(_COOKIE)) and "authorization" not in request.headers:
            scope = {**scope, "headers": [*scope["headers"], (b"authorization", f"Bearer {token}".encode())]}
        await app(scope, receive, send)

    return with_login


def may_trigger(user: Any, dag_id: str) -> bool:
    details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id))
    return get_auth_manager().is_authorized_dag(
        method="POST", access_entity=DagAccessEntity.RUN, details=details, user=user
    )


def form_token(user: Any, dag_id: str) -> str:
    """Another site can make a browser send its cookies, but cannot know this."""
    facts = repr(("headframe", user.get_id(), dag_id)).encode()
    return hmac.new(conf.get("api", "secret_key").encode(), facts, "sha256").hexdigest()

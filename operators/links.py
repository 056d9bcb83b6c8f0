"""The buttons on a task's page."""

from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from airflow.sdk import BaseOperatorLink

from headframe.operators.compat import conf

PAGES = "/headframe"


def ui_path(path: str) -> str:
    """A path of Airflow's web server, which a proxy may serve below a prefix."""
    return urlsplit(conf.get("api", "base_url", fallback="")).path.rstrip("/") + path


class ApplicationLink(BaseOperatorLink):
    name = "YARN application"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return operator.application_url


class ReportLink(BaseOperatorLink):
    name = "Report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        run = urlencode({"run_id": ti_key.run_id, "task_id": operator.start_task_id})
        return ui_path(f"{PAGES}/{quote(ti_key.dag_id)}/report?{run}")

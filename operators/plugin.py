"""Adds the Report and Models tabs to Airflow's UI."""

from typing import Any
from urllib.parse import quote

from airflow.plugins_manager import AirflowPlugin

from headframe.operators.links import PAGES, ui_path
from headframe.operators.target import CHAMPION, SCORING, TRAINING

# Before 3.4, Airflow ignores this and shows a plugin's tabs on every DAG.
_OUR_DAGS = {"dag.tags.name": [TRAINING, SCORING, CHAMPION]}


def _icon(path: str) -> str:
    style = "fill='none' stroke='#64748b' stroke-width='2' stroke-linecap='round' stroke-linejoin='round'"
    svg = f"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'><path {style} d='{path}'/></svg>"
    return f"data:image/svg+xml,{quote(svg)}"


async def _pages(scope: Any, receive: Any, send: Any) -> None:
    """Every Airflow process loads its plugins, but only the web server should pay for importing the pages."""
    from headframe.operators.pages import app

    await app(scope, receive, send)


class HeadframePlugin(AirflowPlugin):
    name = "headframe"
    fastapi_apps = [{"name": "Headframe", "app": _pages, "url_prefix": PAGES}]
    external_views = [
        {
            "name": "Report",
            "url_route": "report",
            "destination": "dag_run",
            "icon": _icon("M4 3h16v18H4zM8 17v-4m4 4V8m4 9v-6"),
            "href": ui_path(PAGES + "/{DAG_ID}/report?run_id={RUN_ID}"),
            "applies_to": _OUR_DAGS,
        },
        {
            "name": "Models",
            "url_route": "models",
            "icon": _icon("M12 3l9 5-9 5-9-5zM3 13l9 5 9-5"),
            "destination": "dag",
            "href": ui_path(PAGES + "/{DAG_ID}/models"),
            "applies_to": _OUR_DAGS,
        },
    ]

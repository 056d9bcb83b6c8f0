"""The moment that a DAG run's data stands for."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import Asset

from headframe.schemas.schedule import Schedule

SEARCHED_RUNS = 200


def data_time_in(context: Any, schedule: Schedule | None) -> datetime:
    """The logical date. Without one, the date of the newest event that started the run, or else its start."""
    run = context["dag_run"]
    events = [event for each in context["triggering_asset_events"].values() for event in each]
    if run.run_type == "asset_triggered" and schedule and not events:
        events = [event for asset in schedule.assets for event in _events_of(asset) if event.timestamp <= run.run_after]
    return run.logical_date or (_date_of(max(events, key=lambda event: event.timestamp)) if events else run.run_after)


def _events_of(asset: str) -> list[Any]:
    """Airflow 3.1 does not give a run the events of an asset that its schedule only refers to."""
    from airflow.sdk.execution_time import comms, task_runner

    name, uri = (None, Asset(asset).uri) if "://" in asset else (asset, None)
    answer: Any = task_runner.SUPERVISOR_COMMS.send(comms.GetAssetEventByAsset(name=name, uri=uri))
    return answer.asset_events


def _date_of(event: Any) -> datetime:
    """A producer that ends after midnight, or that is backfilled, delivers another day's data than today's."""
    for stated in ((event.extra or {}).get("data_time"), getattr(event, "partition_key", None)):
        with suppress(ValueError):
            return datetime.fromisoformat(str(stated))
    return (event.source_run_id and _logical_date_of_producer(event)) or event.timestamp


def _logical_date_of_producer(event: Any) -> datetime | None:
    if hasattr(type(event), "source_dag_run"):
        from airflow.sdk.exceptions import AirflowRuntimeError

        with suppress(AirflowRuntimeError):  # The run has been deleted.
            return event.source_dag_run.logical_date
        return None

    # Airflow 3.1 gives a task only the run before a date. A scheduled or backfilled run's id says where to look.
    from airflow.sdk.execution_time import comms, task_runner

    before = datetime(9000, 1, 1, tzinfo=UTC)
    kind, _, stamp = event.source_run_id.partition("__")
    with suppress(ValueError):
        before = datetime.fromisoformat(stamp) + timedelta(seconds=1) if kind in ("scheduled", "backfill") else before
    for _ in range(SEARCHED_RUNS):
        answer: Any = task_runner.SUPERVISOR_COMMS.send(
            comms.GetPreviousDagRun(dag_id=event.source_dag_id, logical_date=before)
        )
        if answer.dag_run is None:
            break
        before = answer.dag_run.logical_date
        if answer.dag_run.run_id == event.source_run_id:
            return before
    return None

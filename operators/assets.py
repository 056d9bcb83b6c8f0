"""Airflow assets, and schedules made of them."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Asset, AssetAny, AssetWatcher

from headframe.operators.compat import AssetOrTimeSchedule, CronTriggerTimetable
from headframe.operators.target import Target
from headframe.operators.triggers import ChampionTrigger
from headframe.schemas.schedule import Schedule


def champion_asset(target: Target) -> Asset:
    """Updated whenever a job's champion changes: by the task that changed it, or else by the watcher."""
    name = f"{target.dag_id}.champion"
    return Asset(name, group="model", watchers=[AssetWatcher(name, ChampionTrigger(target.to_json()))])


def scores_asset(target: Target) -> Asset:
    """Updated whenever a job's champion has scored new data."""
    return Asset(f"{target.dag_id}.scores")


def timetable_of(schedule: Schedule, timezone: str, also: Sequence[Asset] = ()) -> Any:
    """A DAG's `schedule`: at the cron's times, and whenever any of the assets is updated."""
    assets = [*also, *map(_reference, schedule.assets)]
    times = CronTriggerTimetable(schedule.cron, timezone=timezone) if schedule.cron else None
    if not assets:
        return times
    return AssetOrTimeSchedule(timetable=times, assets=AssetAny(*assets)) if times else AssetAny(*assets)


def _reference(asset: str) -> Any:
    """Defining another DAG's asset again would clash with its own definition."""
    return Asset.ref(uri=Asset(asset).uri) if "://" in asset else Asset.ref(name=asset)

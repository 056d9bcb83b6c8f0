"""Airflow assets, and schedules made of them."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Asset, AssetAny, AssetOrTimeSchedule, CronTriggerTimetable

from headframe.schemas.schedule import Schedule


def champion_asset(name: str) -> Asset:
    """Updated whenever a job's champion changes."""
    return Asset(f"{name}.champion", group="model")


def scores_asset(name: str) -> Asset:
    """Updated whenever a job's champion has scored new data."""
    return Asset(f"{name}.scores")


def timetable_of(schedule: Schedule | None, also: Sequence[Asset] = ()) -> Any:
    """A DAG's `schedule`: at the cron's times, and whenever any of the assets is updated."""
    schedule = schedule or Schedule()
    # A name refers to an asset that its producer defines, with a URI that we cannot know.
    assets = [*also, *(Asset(asset) if "://" in asset else Asset.ref(name=asset) for asset in schedule.assets)]
    times = CronTriggerTimetable(schedule.cron, timezone=schedule.timezone) if schedule.cron else None
    if not assets:
        return times
    return AssetOrTimeSchedule(timetable=times, assets=AssetAny(*assets)) if times else AssetAny(*assets)

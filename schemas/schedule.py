"""The job file's `schedule`: when and how Airflow runs the job."""

from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import Field, field_validator, model_validator

from headframe.schemas.errors import SettingError, suggest
from headframe.schemas.section import Section


class Schedule(Section):
    """In a job file, a cron expression or an asset's URI may stand for the whole section."""

    cron: str | None = None
    """Such as "0 3 * * *" or "@daily"."""
    assets: list[str] = []
    """Run whenever one of these Airflow assets, given by URI or by name, is updated."""
    timezone: str = "UTC"
    """Of `cron`, and of the dates in paths."""
    retries: int | None = Field(None, ge=0, le=100)
    """How many more times Airflow tries a failed task."""
    timeout_minutes: float | None = Field(None, gt=0, le=525_600)
    """A task that takes longer fails, and its YARN application is killed."""
    pool: str | None = Field(None, min_length=1, max_length=256)
    """The Airflow pool of the tasks."""
    queue: str | None = Field(None, min_length=1, max_length=256)
    """The executor's queue. YARN's is `hadoop.queue`."""
    owner: str | None = Field(None, min_length=1, max_length=256)
    tags: list[Annotated[str, Field(min_length=1, max_length=100)]] = []

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"assets": [given]} if "://" in given else {"cron": given}
        return given

    @field_validator("cron")
    @classmethod
    def _check_cron(cls, cron: str | None) -> str | None:
        from croniter import croniter

        if cron is not None and not croniter.is_valid(cron):
            raise SettingError(
                f'{cron!r} is not a cron expression such as "0 3 * * *" or "@daily". '
                "To run when an asset is updated, write `schedule: {assets: [NAME]}`."
            )
        return cron

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, timezone: str) -> str:
        try:
            ZoneInfo(timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise SettingError(
                f"{timezone!r} is not a time zone. {suggest(timezone, sorted(available_timezones()))}"
            ) from None
        return timezone

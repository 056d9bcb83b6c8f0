"""Dates in a job's paths, such as `events/{{ ds }}/*.csv`, under the names that Airflow's templates give them."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from headframe.jobs import DATED_KEYS
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import Job

MAX_WINDOW_DAYS = 3660

_EXPRESSION = re.compile(r"\{\{(.*?)\}\}")


def timezone_of(job: Job[Any], *, scoring: bool = False) -> str:
    """Scoring keeps to the job's zone, unless its own schedule names one."""
    own = job.score.schedule if scoring and job.score else None
    schedule = own if own and "timezone" in own.model_fields_set else job.schedule
    return schedule.timezone if schedule else "UTC"


def data_time_of(job: Job[Any], moment: datetime | None = None, *, scoring: bool = False) -> datetime:
    """A moment, by default now, in the job's time zone. One without a zone is taken to be in it."""
    zone = ZoneInfo(timezone_of(job, scoring=scoring))
    moment = moment or datetime.now(UTC)
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def is_backfill(data_time: datetime, champion_time: datetime) -> bool:
    """Whether a run's data is older than the champion's.

    A champion dated ahead of the clock was mistyped, or the clock has been set back, so its date holds nothing up.
    It still orders runs that are themselves dated ahead, within a year of it.
    """
    now = datetime.now(UTC)
    believable = champion_time <= now or (data_time > now and champion_time - data_time < timedelta(days=360))
    return believable and data_time < champion_time


def fill_dates(job: Job[Any], data_time: datetime) -> Job[Any]:
    """The job, with each `{{ expression }}` in its paths worked out for this time."""
    for name, key in DATED_KEYS:
        section = getattr(job, name)
        if (path := getattr(section, key, None)) and "{{" in path:
            filled = _EXPRESSION.sub(lambda match: _evaluate(match[1].strip(), data_time), path)
            job = job.model_copy(update={name: section.model_copy(update={key: filled})})
    return job


def _evaluate(expression: str, moment: datetime) -> str:
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    def last_days(count: int, layout: str = "%Y-%m-%d") -> str:
        """A glob for the `count` days before this one, which is not over yet."""
        if not 1 <= count <= MAX_WINDOW_DAYS:
            raise ValueError(f"last_days takes 1 to {MAX_WINDOW_DAYS} days")
        days = list(dict.fromkeys((moment - timedelta(back)).strftime(layout) for back in range(count, 0, -1)))
        return days[0] if len(days) == 1 else f"{{{','.join(days)}}}"

    names = {
        "ds": f"{moment:%Y-%m-%d}",
        "ds_nodash": f"{moment:%Y%m%d}",
        "logical_date": moment,
        "last_days": last_days,
        "macros": {
            "ds_add": lambda ds, days: (date.fromisoformat(ds) + timedelta(days)).isoformat(),
            "timedelta": timedelta,
        },
    }
    try:
        sandbox = SandboxedEnvironment(undefined=StrictUndefined)
        return str(sandbox.compile_expression(expression, undefined_to_none=False)(names))
    except Exception as error:  # An expression can raise anything.
        raise HeadframeError(
            f"Cannot work out {{{{ {expression} }}}}: {error}. "
            "Use ds, ds_nodash, logical_date, last_days(N), macros.ds_add or macros.timedelta."
        ) from None

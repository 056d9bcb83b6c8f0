import pytest

from headframe.jobs import load_job
from headframe.schemas.errors import HeadframeError
from headframe.schemas.schedule import Schedule


def schedule_of(given):
    job = {"name": "job", "algorithm": "chi", "source": {"path": "a.csv", "target": "y"}, "schedule": given}
    return load_job(job).schedule


def test_the_short_forms():
    assert schedule_of("0 3 * * *") == Schedule(cron="0 3 * * *")
    assert schedule_of("@daily") == Schedule(cron="@daily")
    assert schedule_of("hdfs://namenode/events") == Schedule(assets=["hdfs://namenode/events"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("daily", "'daily' is not a cron expression .* write `schedule: {assets"),
        ("0 25 * * *", "is not a cron expression"),
        ({"timezone": "tokyo"}, "not a time zone. Did you mean 'Asia/Tokyo'"),
        ({"timezone": "../UTC"}, "not a time zone"),
        ({"asset": "events"}, "Did you mean 'assets'"),
    ],
)
def test_a_bad_schedule_is_explained(given, message):
    with pytest.raises(HeadframeError, match=message):
        schedule_of(given)

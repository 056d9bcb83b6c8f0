from datetime import UTC, datetime
from pathlib import Path

import pytest

import headframe
from headframe.dates import data_time_of, fill_dates
from headframe.jobs import load_job
from headframe.registry import Registry
from headframe.schemas.errors import HeadframeError
from headframe.store import job_home

MARCH_2 = datetime(2027, 3, 2, 3, tzinfo=UTC)


def job_with(path, **settings):
    return load_job({"name": "job", "algorithm": "curve", "source": {"path": path, "target": "y"}, **settings})


@pytest.mark.parametrize(
    ("template", "filled"),
    [
        ("{{ ds }}/{{ds_nodash}}.csv", "2027-03-02/20270302.csv"),
        ("{{ macros.ds_add(ds, -2) }}", "2027-02-28"),
        ("{{ (logical_date - macros.timedelta(hours=4)).strftime('%m/%d/%H') }}", "03/01/23"),
        ("{{ last_days(3) }}/*.csv", "{2027-02-27,2027-02-28,2027-03-01}/*.csv"),
        ("{{ last_days(1) }}", "2027-03-01"),
        ("{{ last_days(20, '%Y/%m') }}", "{2027/02,2027/03}"),
        ("a {b,c} {% d %} {# e #} $(f)", "a {b,c} {% d %} {# e #} $(f)"),
    ],
)
def test_a_path_is_filled_in(template, filled):
    assert fill_dates(job_with(f"/{template}"), MARCH_2).source.path == f"/{filled}"


def test_every_path_of_a_job_may_hold_a_date():
    job = job_with("/a", evaluate={"test": "/{{ ds }}"}, score={"path": "/{{ ds }}", "output": "/{{ ds }}"})
    job = fill_dates(job, MARCH_2)
    assert job.evaluate.test == job.score.path == job.score.output == "/2027-03-02"


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("day", "'day' is undefined"),
        ("params.labels", "'params' is undefined"),
        ("ds +", "unexpected"),
        ("last_days(0)", "1 to 3660 days"),
        ("last_days.__globals__", "unsafe"),
    ],
)
def test_a_bad_expression_is_explained(expression, cause):
    with pytest.raises(HeadframeError, match=f"Cannot work out .*{cause}.* Use ds, "):
        fill_dates(job_with(f"/{{{{ {expression} }}}}"), MARCH_2)


def test_dates_are_those_of_the_jobs_time_zone():
    job = job_with("/{{ ds }}", schedule={"timezone": "America/New_York"})
    assert fill_dates(job, data_time_of(job, MARCH_2)).source.path == "/2027-03-01"
    assert fill_dates(job, data_time_of(job, datetime(2027, 3, 2))).source.path == "/2027-03-02"


def test_a_rolling_window_trains_on_its_days_alone(tmp_path, store):
    for day in ("02-26", "02-27", "03-01", "03-02"):
        (tmp_path / f"2027-{day}.csv").write_text("x,y\n" + "".join(f"{x},{2 * x + x % 3}\n" for x in range(20)))
    headframe.run(job_with(f"{tmp_path}/{{{{ last_days(3) }}}}.csv"), store=store, data_time=MARCH_2)
    files = Registry(job_home("job", store)).champion().manifest["files"]
    assert [Path(file["path"]).stem for file in files] == ["2027-02-27", "2027-03-01"]

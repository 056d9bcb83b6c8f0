import pytest

from headframe.jobs import load_job
from headframe.schemas.checks import expected_columns
from headframe.schemas.errors import HeadframeError
from headframe.schemas.expectations import Expectation

TYPE, KWARGS = "expect_column_values_to_not_be_null", {"column": "age", "mostly": 0.9}


def job(**settings):
    return load_job({"name": "job", "algorithm": "chi", "source": {"path": "data.csv"}, **settings})


@pytest.mark.parametrize(
    "entry",
    [
        {"type": TYPE, "kwargs": KWARGS},
        {"expectation_type": TYPE, "kwargs": KWARGS},
        {"type": TYPE, **KWARGS},
        {TYPE: KWARGS},
        {"type": "ExpectColumnValuesToNotBeNull", **KWARGS},
    ],
)
def test_every_spelling_gives_the_same_expectation_and_survives_reloading(entry):
    assert load_job(job(expect=[entry])).expect == [Expectation(type=TYPE, kwargs=KWARGS)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"expect": [{"type": "expect_column_values_to_not_be_nul"}]}, f"expect.0: unknown .* Did you mean '{TYPE}'"),
        ({"expect": ["age > 0"]}, "expect.0: write an expectation as"),
        ({"expect": [KWARGS]}, "expect.0: write an expectation as"),
        ({"drift": {"rows_lots": {}}}, "Did you mean 'rows_lost'"),
        ({"drift": {"shift": {"stops": 1}}}, "Did you mean 'stop'"),
        ({"drift": {"shift": 0.3}}, r"drift.shift: write .*\{warn: 0.3\} or \{stop: 0.3\}"),
        ({"drift": {"rows_lost": {"stop": 25}}}, r"rows_lost is a share .* 0.25"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(HeadframeError, match=message):
        job(**settings)


def test_setting_one_threshold_keeps_the_other():
    drift = load_job(job(drift={"rows_lost": {"warn": 0.1}})).drift
    assert (drift.rows_lost.warn, drift.rows_lost.stop) == (0.1, 0.25)


def test_staging_is_asked_for_the_columns_of_conditions_but_not_of_layouts():
    conditional = {"type": TYPE, "column": "age", "row_condition": "`home town` == 'Leeds' and paid"}
    wanted = expected_columns(job(expect=[conditional, {"expect_column_to_exist": {"column": "notes"}}]).expect)
    assert wanted >= {"age", "home town", "paid"}
    assert "notes" not in wanted

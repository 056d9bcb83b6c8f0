import datetime
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headframe.schemas.errors import HeadframeError
from headframe.schemas.expectations import SCOPES, Expectation
from headframe.steps.validate import expect, gx, jobs, summaries, views
from headframe.steps.validate.step import validate
from tests.steps.validate.judging import findings_of, staged_run
from tests.support import published, train

ROWS = 240


def customers():
    rng = np.random.default_rng(1)
    age = rng.integers(18, 90, ROWS).astype(object)
    age[[5, 70]], age[[11, 200]] = None, [140, -3]
    email = np.array([f"user{n}@example.org" for n in range(ROWS)], object)
    email[[3, 230]], email[[9, 10, 99]] = "twice@example.org", [None, None, "no at sign"]
    return pa.table(
        {
            # Neighbours, which a float64 could not tell apart.
            "customer_id": 2**62 + np.arange(ROWS),
            "email": pa.array(email, pa.string()),
            "joined": [str(datetime.date(2026, 1, 1) + datetime.timedelta(n)) for n in range(ROWS)],
            "age": pa.array(age, pa.int64()),
            "spend": rng.normal(1e6, 10, ROWS),
            "limit": rng.normal(1e6 + 20, 10, ROWS),
            "plan": rng.choice(["basic", "plus", "pro"], ROWS, p=[0.6, 0.3, 0.1]),
            "y": rng.integers(0, 2, ROWS),
            "tags": rng.choice(["[]", "{}"], ROWS),
        }
    )


def rule(name, column=None, **kwargs):
    return {"type": f"expect_{name}", **({"column": column} if column else {}), **kwargs}


PRO = {"row_condition": 'plan == "pro"', "condition_parser": "pandas"}
SUITE = [
    rule("column_values_to_be_between", "age", min_value=0, max_value=120),
    rule("column_values_to_be_between", "age", min_value=0, max_value=120, mostly=0.99),
    rule("column_values_to_be_between", "age", max_value=50, **PRO),
    rule(
        "column_values_to_be_between",
        "age",
        max_value=50,
        row_condition='col("y") == 1',
        condition_parser="great_expectations",
    ),
    rule("column_values_to_not_be_null", "age"),
    rule("column_values_to_not_be_null", "age", mostly=0.99),
    rule("column_values_to_be_null", "email", mostly=0.5),
    rule("column_values_to_be_in_set", "y", value_set=[0, 1]),
    rule("column_values_to_be_in_set", "plan", value_set=["basic", "plus"]),
    rule("column_values_to_match_regex", "email", regex="@"),
    rule("column_values_to_not_match_regex_list", "email", regex_list=["^twice", " "]),
    rule("column_value_lengths_to_be_between", "plan", min_value=4),
    rule("column_values_to_match_strftime_format", "joined", strftime_format="%Y-%m-%d"),
    rule("column_values_to_be_dateutil_parseable", "joined"),
    rule("column_values_to_be_json_parseable", "plan"),
    rule("column_values_to_match_json_schema", "tags", json_schema={"type": "array"}),
    rule("column_pair_values_a_to_be_greater_than_b", column_A="limit", column_B="spend"),
    rule("select_column_values_to_be_unique_within_record", column_list=["spend", "limit"]),
    rule("column_values_to_be_unique", "customer_id"),
    rule("column_values_to_be_unique", "email"),
    rule("column_values_to_be_unique", "age", **PRO),
    rule("compound_columns_to_be_unique", column_list=["age", "plan", "y"]),
    rule("column_min_to_be_between", "age", min_value=0),
    rule("column_max_to_be_between", "age", max_value=140),
    rule("column_max_to_be_between", "age", max_value=140, strict_max=True),
    rule("column_sum_to_be_between", "y", min_value=100, max_value=140),
    rule("column_mean_to_be_between", "age", min_value=60),
    rule("column_mean_to_be_between", "age", min_value=20, **PRO),
    rule("column_stdev_to_be_between", "spend", min_value=8, max_value=12),
    rule("column_proportion_of_non_null_values_to_be_between", "email", min_value=1),
    rule("table_row_count_to_equal", value=ROWS),
    rule("table_row_count_to_be_between", min_value=100, **PRO),
    rule("column_distinct_values_to_equal_set", "y", value_set=[0, 1]),
    rule("column_distinct_values_to_be_in_set", "plan", value_set=["basic"]),
    rule("column_distinct_values_to_contain_set", "age", value_set=[140, -3]),
    rule("column_median_to_be_between", "age", min_value=40, max_value=70),
    rule(
        "column_quantile_values_to_be_between", "age", quantile_ranges={"quantiles": [0.9], "value_ranges": [[0, 50]]}
    ),
    rule("column_most_common_value_to_be_in_set", "plan", value_set=["basic"]),
    rule("column_unique_value_count_to_be_between", "email", min_value=ROWS),
    rule("column_values_to_be_increasing", "customer_id"),
    rule("column_values_to_be_decreasing", "spend"),
    rule("column_value_z_scores_to_be_less_than", "spend", threshold=2, double_sided=True),
    rule(
        "column_kl_divergence_to_be_less_than",
        "y",
        partition_object={"values": [0, 1], "weights": [0.5, 0.5]},
        threshold=0.1,
        bucketize_data=False,
    ),
    rule("column_to_exist", "email", column_index=1),
    rule("column_values_to_be_of_type", "y", type_="int64"),
    rule("column_values_to_be_of_type", "plan", type_="str"),
    rule("column_values_to_be_in_type_list", "plan", type_list=["int", "float"]),
    rule("table_column_count_to_equal", value=7),
    rule("table_columns_to_match_ordered_list", column_list=customers().column_names),
]


def assert_as_on_the_whole_table(findings, table, suite):
    frame = table.to_pandas()
    frame = frame.astype(dict.fromkeys([each.name for each in table.schema if each.type == pa.string()], object))
    outcomes = gx.judge(frame, [Expectation.model_validate(entry) for entry in suite])
    for entry, finding, (success, result) in zip(suite, findings, outcomes, strict=True):
        assert finding["success"] == success, entry
        if finding["unexpected_count"] is not None:
            assert finding["unexpected_count"] == result["unexpected_count"], entry
        elif isinstance(result.get("observed_value"), Real):
            assert finding["observed"] == pytest.approx(result["observed_value"], rel=1e-9), entry


def test_splits_and_buckets_give_the_answers_of_gx_on_the_whole_table(tmp_path, monkeypatch):
    monkeypatch.setattr(expect, "BUCKET_ROWS", 100)
    findings = findings_of(staged_run(tmp_path, customers(), splits=3, expect=SUITE), "expect")
    assert_as_on_the_whole_table(findings, customers(), SUITE)
    assert 15 < sum(finding["success"] for finding in findings) < len(SUITE) - 15


def test_gaps_timestamps_padding_and_conditions_of_either_form_give_the_answers_of_gx(tmp_path):
    rng, row = np.random.default_rng(2), np.arange(60)
    table = pa.table(
        {
            "count": pa.array(rng.integers(0, 10, 60), mask=row % 7 == 0),
            "weight": pa.array(rng.random(60) * 10, mask=row % 5 == 0),
            "serial": 9 * 10**18 + row,
            "seen": pa.array(np.datetime64("2026-01-01", "us") + row * np.timedelta64(12, "h")),
            "zoned": pa.array(row * 3600, pa.timestamp("s", "UTC")),
            "code": rng.choice(["a", " a", "b ", "b"], 60),
            "y": row % 2,
        }
    )

    def comparison(name, operator, parameter):
        return {"type": "comparison", "column": {"name": name}, "operator": operator, "parameter": parameter}

    texts = ['seen > "2026-01-10"', "seen.dt.day == 3", 'zoned <= "1970-01-01T06:00:00+01:00"', "count != 3"]
    objects = [
        comparison("seen", "<=", "2026-01-10T00:00:00"),
        comparison("code", "IN", ["a", "b"]),
        comparison("serial", ">", 9 * 10**18 + 5),
        {"type": "and", "conditions": [comparison("count", ">", 3), comparison("seen", ">", "2026-01-10")]},
    ]
    conditions = [{"row_condition": each, "condition_parser": "pandas"} for each in texts]
    conditions += [{"row_condition": each} for each in objects]
    suite = [
        *(rule("column_values_to_be_null", "y", **condition) for condition in conditions),
        rule("column_values_to_be_null", "serial", row_condition=objects[2]),
        rule("column_pair_values_a_to_be_greater_than_b", column_A="count", column_B="weight"),
        rule("column_pair_values_to_be_equal", column_A="weight", column_B="count"),
        rule("column_values_to_be_unique", "serial"),
        rule("column_values_to_be_in_set", "code", value_set=["a", "b"]),
        rule("column_value_lengths_to_equal", "code", value=1),
    ]
    findings = findings_of(staged_run(tmp_path, table, splits=3, expect=suite), "expect")
    assert_as_on_the_whole_table(findings, table, suite)


@settings(max_examples=8)
@given(
    values=st.lists(st.none() | st.integers(-5, 30), min_size=1, max_size=25),
    splits=st.integers(1, 4),
    bucket_rows=st.sampled_from([3, 100]),
    mostly=st.sampled_from([0.5, 0.8, 1]),
)
def test_no_answer_depends_on_how_the_rows_are_dealt(tmp_path_factory, values, splits, bucket_rows, mostly):
    table = pa.table({"x": [1, 2, *values], "y": np.arange(len(values) + 2) % 2})
    suite = [
        rule("column_values_to_be_unique", "x", mostly=mostly),
        rule("column_values_to_be_between", "x", min_value=0, mostly=mostly),
        rule("column_stdev_to_be_between", "x", max_value=7.1),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(expect, "BUCKET_ROWS", bucket_rows)
        findings = findings_of(staged_run(tmp_path_factory.mktemp("job"), table, splits=splits, expect=suite), "expect")
    assert_as_on_the_whole_table(findings, table, suite)


def test_rows_that_the_profiles_vouch_for_need_no_job(tmp_path):
    suite = [
        rule("column_values_to_be_between", "age", min_value=-3, max_value=140),
        rule("column_values_to_not_be_null", "spend"),
        rule("column_values_to_match_regex", "plan", regex="^[bp]"),
        rule("column_values_to_be_in_set", "y", value_set=[0, 1]),
    ]
    run = staged_run(tmp_path, customers(), expect=suite)
    findings = findings_of(run, "expect")
    assert_as_on_the_whole_table(findings, customers(), suite)
    assert ([finding["element_count"] for finding in findings], run.step.jobs) == ([238, 240, 240, 240], [])


def test_the_profiles_do_not_vouch_for_a_gap_in_a_range_or_for_a_bad_test_file(tmp_path):
    pq.write_table(pa.table({"x": [9.0], "y": [0]}), tmp_path / "test.parquet")
    suite = [
        rule("column_values_to_not_be_in_set", "x", value_set=[2]),
        rule("column_values_to_be_between", "x", max_value=3),
    ]
    table, test = pa.table({"x": [1.0, 2, 3], "y": [0, 1, 0]}), {"test": str(tmp_path / "test.parquet")}
    findings = findings_of(staged_run(tmp_path, table, expect=suite, evaluate=test), "expect")
    assert [finding["sample_rows"] for finding in findings] == [[2], [4]]


def test_a_failure_stops_the_run_names_the_rows_and_is_kept(tmp_path):
    (tmp_path / "in").mkdir()
    for name, start in (("a.csv", 0), ("b.csv", 120)):
        pyarrow.csv.write_csv(customers().slice(start, 120), tmp_path / "in" / name)
    with pytest.raises(HeadframeError) as error:
        train(tmp_path, "chi", tmp_path / "in", source={"target": "y"}, splits=4, expect=SUITE[:1])
    assert (
        "expect_column_values_to_be_between: 'age' (min_value=0, max_value=120): 2 of 238 rows break it (0.84%), "
        f"such as 140 in line 13 of {tmp_path}/in/a.csv; -3 in line 82 of {tmp_path}/in/b.csv."
    ) in str(error.value)
    home = tmp_path / "store" / "job"
    [kept] = home.glob("_failed/*/validation")
    assert str(kept) in str(error.value)
    [failure] = [row for row in pq.read_table(kept).to_pylist() if not row["success"]]
    assert (failure["column"], failure["unexpected_count"]) == ("age", 2)
    assert (failure["sample_rows"], failure["sample_values"]) == ([12, 201], ["140", "-3"])
    assert not (home / "versions").exists()


def test_an_offenders_line_is_the_editors_whatever_was_skipped_before_it(tmp_path):
    lines = ["Monthly export", "", "age, note, y"]
    for n in range(600):
        lines += [[f"{20 + n % 50}, ok, {n % 2}"], ["", f'30, "two\nlines", {n % 2}'], ["old, ok, 1"]][
            (n % 97 > 94) + (n % 97 > 95)
        ]
    lines[500] = "140, ok, 0"
    (tmp_path / "data.csv").write_text(text := "\n".join(lines))
    suite = [SUITE[0], rule("column_values_to_match_regex", "note", regex="^[a-z]")]
    source = {"max_rejected": 20, "numeric": ["age"], "where": "age <> 25"}
    aged, noted = findings_of(staged_run(tmp_path, tmp_path / "data.csv", source=source, expect=suite), "expect")
    assert f"140 in line {text.splitlines().index('140, ok, 0') + 1} of" in aged["message"]
    assert noted["success"]


def test_a_warning_is_noted_and_published(tmp_path):
    settings = {"expect": [SUITE[0] | {"severity": "warning"}], "promote": {"mode": "always"}}
    result = train(tmp_path, "curve", customers(), source={"target": "spend"}, **settings)
    [warning] = [row for row in published(result, "validation").to_pylist() if not row["success"]]
    assert (warning["severity"], warning["unexpected_count"], result.promoted) == ("warn", 2, True)


def test_every_table_of_a_large_split_is_judged(tmp_path):
    x = np.arange(2 * views.TABLE_ROWS + 7.0)
    x[-1] = 0
    suite = [rule("column_values_to_be_between", "x", min_value=1), rule("column_values_to_be_unique", "x")]
    run = staged_run(tmp_path, pa.table({"x": x, "y": x}), "curve", splits=1, expect=suite)
    for finding in findings_of(run, "expect"):
        assert (finding["element_count"], finding["sample_rows"]) == (len(x), [1, len(x)])


@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda day: day,
        lambda day: f"{day}T10:00:00Z",
        lambda day: f"{day:%d %b %Y}",
        lambda day: f"{day:%d/%m/%Y}",
    ],
)
def test_dates_are_compared_as_dates(tmp_path, spell):
    table = customers()
    days = [spell(datetime.date.fromisoformat(day)) for day in table["joined"].to_pylist()]
    bound = {"min_value": datetime.date(2026, 1, 11)}
    suite = [
        rule("column_values_to_be_between", "joined", **bound),
        rule("column_max_to_be_between", "joined", **bound),
    ]
    between, latest = findings_of(staged_run(tmp_path, table.set_column(2, "joined", [days]), expect=suite), "expect")
    assert (between["unexpected_count"], latest["success"]) == (10, True)


def test_dates_that_read_two_ways_are_not_compared(tmp_path):
    table = pa.table({"day": ["01/02/2026", "03/04/2026"], "x": [1, 2], "y": [0, 1]})
    run = staged_run(tmp_path, table, expect=[rule("column_values_to_be_between", "day", min_value="2026-01-15")])
    with pytest.raises(HeadframeError, match=r"dates in 'day', such as '0./0./2026', .* day or month first"):
        validate(run)


def test_baskets_are_judged_by_item_and_by_size(tmp_path):
    (tmp_path / "baskets.csv").write_text("tea,jam\ntea\njam,NONE,tea,milk\n007,tea\n")
    suite = [
        rule("column_values_to_not_be_in_set", "item", value_set=["NONE", "7"]),
        rule("column_values_to_be_between", "size", min_value=2),
        rule("column_mean_to_be_between", "size", max_value=3),
        rule("table_row_count_to_equal", value=4),
    ]
    item, size, mean, count = findings_of(
        staged_run(tmp_path, tmp_path / "baskets.csv", "apriori", expect=suite), "expect"
    )
    assert (item["element_count"], item["sample_rows"], item["sample_values"]) == (9, [3], ["'NONE'"])
    assert (size["element_count"], size["sample_rows"]) == (4, [2])
    assert (mean["observed"], count["success"]) == (2.25, True)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (rule("column_values_to_not_be_null", "aeg"), "there is no column 'aeg'. Did you mean 'age'?\n"),
        (
            rule("column_values_to_be_between", "age", min_val=0),
            "expect.0: .* no argument 'min_val'. Did you mean 'min_value'",
        ),
        (rule("column_values_to_be_in_set", "age"), "expect.0: .*value_set: field required"),
        (
            rule("column_values_to_not_be_null", "age", mostly=95),
            "expect.0: .*mostly: ensure this value is less than or equal to 1",
        ),
        (
            rule("column_values_to_be_between", "plan", min_value=0),
            "cannot judge expect_column_values_to_be_between on 'plan'",
        ),
        (
            rule("column_values_to_not_be_null", "age", row_condition="plna == 1", condition_parser="pandas"),
            "cannot judge .*'plna'",
        ),
        (
            rule("column_mean_to_be_between", "plan", min_value=0),
            "needs numbers, but the column holds text such as 'basic'",
        ),
        (rule("column_median_to_be_between", "age", min_value=0), "limited to 200 rows. Bound the mean"),
        (
            rule("column_distinct_values_to_be_in_set", "email", value_set=["a"]),
            "distinct values of 'email', which is limited to 50",
        ),
    ],
)
def test_what_cannot_be_judged_is_explained(tmp_path, monkeypatch, entry, message):
    monkeypatch.setattr(jobs, "MAX_GROUP_ROWS", 200)
    monkeypatch.setattr(summaries, "MAX_DISTINCT", 50)
    with pytest.raises(HeadframeError, match=message.replace("?", r"\?")):
        validate(staged_run(tmp_path, customers(), expect=[entry]))


def test_the_listed_types_are_those_of_gx():
    registered = gx.load().expectations.registry.list_registered_expectation_implementations()
    assert set(SCOPES) <= set(registered)
    for name in set(registered) - set(SCOPES):
        with pytest.raises(ValueError, match="needs a SQL database"):
            Expectation(type=name)


def test_an_expectation_exported_from_gx_is_taken_as_it_is(tmp_path):
    kind = gx.load().expectations
    condition = kind.row_conditions.Column("plan") == "pro"
    exported = kind.ExpectColumnValuesToBeBetween(column="age", max_value=50, row_condition=condition, severity="info")
    [finding] = findings_of(staged_run(tmp_path, customers(), expect=[exported.configuration.to_json_dict()]), "expect")
    frame = pd.DataFrame(customers().to_pydict())
    assert (finding["severity"], finding["unexpected_count"]) == (
        "warn",
        len(frame.query("plan == 'pro' and age > 50")),
    )


@pytest.mark.hadoop
@pytest.mark.long
def test_hadoop_finds_what_the_local_engine_finds(tmp_path, hadoop_store, monkeypatch):
    monkeypatch.setattr(expect, "BUCKET_ROWS", 120)
    suite = [
        SUITE[0],
        rule("column_values_to_be_unique", "email"),
        rule("column_mean_to_be_between", "age", min_value=60),
    ]
    local, hadoop = (
        findings_of(staged_run(tmp_path, customers(), splits=2, expect=suite, **where), "expect")
        for where in ({}, {"store": hadoop_store, "engine": "hadoop"})
    )
    assert hadoop == local
    assert [row["unexpected_count"] for row in hadoop] == [2, 2, None]

"""Expectations on decimals and long ids, against Python's own exact arithmetic."""

from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe.jobs import load_job
from headframe.schemas.expectations import Expectation
from headframe.steps.validate import expect
from headframe.steps.validate.views import View
from tests.steps.validate.judging import findings_of, staged_run
from tests.steps.validate.test_expect import rule

ROWS = 300
FIRST = 10**20 + 7
OFFSETS = st.integers(-3, 3)


@given(
    base=st.sampled_from([0, 1, -(10**19), 10**23, 10**32]),
    scale=st.sampled_from([0, 2, 20]),
    offsets=st.lists(st.none() | OFFSETS, min_size=1, max_size=12),
    bound=OFFSETS,
    strict=st.booleans(),
)
def test_comparisons_are_exact_at_any_length(base, scale, offsets, bound, strict):
    def text(offset):
        return None if offset is None else f"{Decimal(f'{base + offset}e-{scale}'):f}"

    suite = [
        rule("column_values_to_be_between", "x", min_value=text(bound), strict_min=strict),
        rule("column_values_to_not_be_in_set", "x", value_set=[text(bound)]),
        rule("column_values_to_be_unique", "x"),
    ]
    table = pa.table({"x": pa.array(map(text, offsets), pa.string())})
    outcomes = View((("x", "float"),)).judge(table, list(map(Expectation.model_validate, suite)))
    known = [offset for offset in offsets if offset is not None]
    assert [outcome.result["unexpected_count"] for outcome in outcomes] == [
        sum(offset < bound + strict for offset in known),
        known.count(bound),
        sum(known.count(offset) > 1 for offset in known),
    ]


def ledger():
    ids = [FIRST + row for row in range(ROWS - 1)] + [FIRST]
    return {
        "account_id": ids,
        "fee": [Decimal("0.10"), Decimal("0.20")] * (ROWS // 2),
        "tax": [Decimal("0.20"), Decimal("0.10")] * (ROWS // 2),
        "y": [0, 1, 1] * (ROWS // 3),
    }


SUITE = [
    (rule("column_values_to_be_unique", "account_id"), 2),
    (rule("column_values_to_be_between", "account_id", min_value=FIRST + 1, max_value=FIRST + 296), 4),
    (rule("column_values_to_not_be_in_set", "account_id", value_set=[FIRST + 5]), 1),
    (rule("column_values_to_match_regex", "account_id", regex=r"^\d{21}$"), 0),
    (rule("column_values_to_be_increasing", "account_id", strictly=True), 1),
    (rule("column_max_to_be_between", "account_id", min_value=FIRST + 298, max_value=FIRST + 298), True),
    (rule("column_max_to_be_between", "account_id", max_value=FIRST + 297), False),
    (rule("column_sum_to_be_between", "fee", min_value=45, max_value=45), True),
    (rule("column_mean_to_be_between", "fee", min_value=0.15, max_value=0.15), True),
    (rule("column_values_to_be_between", "fee", min_value=0.1, max_value=0.2), 0),
    (rule("column_values_to_be_between", "fee", min_value="0.10000000000000000001"), 150),
    (rule("multicolumn_sum_to_equal", column_list=["fee", "tax"], sum_total=0.3), 0),
    (rule("multicolumn_sum_to_equal", column_list=["fee", "tax"], sum_total=0.31), ROWS),
]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_ledger_is_judged_to_the_last_digit(tmp_path, monkeypatch, form):
    monkeypatch.setattr(expect, "BUCKET_ROWS", 100)
    columns = ledger()
    if form == "csv":
        data = tmp_path / "ledger.csv"
        data.write_text("\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)]))
    else:
        data = pa.table(columns | {"account_id": pa.array(columns["account_id"], pa.decimal128(21))})
    findings = findings_of(staged_run(tmp_path, data, splits=3, expect=[entry for entry, _ in SUITE]), "expect")
    answers = [row["success"] if row["unexpected_count"] is None else row["unexpected_count"] for row in findings]
    assert answers == [answer for _, answer in SUITE]
    assert f"observed {FIRST + 298}." in findings[6]["message"]


def test_a_job_file_keeps_every_digit_of_a_bound(tmp_path):
    (tmp_path / "job.yaml").write_text(
        "name: a\nalgorithm: chi\nsource: {path: a.csv, target: y}\nevaluate: {holdout: 0.30000000000000000001}\n"
        "expect: [{expect_column_min_to_be_between: {column: x, min_value: 1.00000000000000000001, max_value: 2.5}}]"
    )
    job = load_job(tmp_path / "job.yaml")
    assert job.expect[0].kwargs == {"column": "x", "min_value": "1.00000000000000000001", "max_value": 2.5}
    assert job.evaluate.holdout == 0.3

from datetime import date

import pyarrow as pa
import pytest

from headframe import HeadframeError
from tests.steps.stage.staged import staged

COLUMNS = {
    "customerId": lambda row: 1000 + row,
    "day": lambda row: row,
    "email": lambda row: f"user{row}@example.com",
    "joined": lambda row: f"{row % 9 + 1}/1/2027",
    "comment": lambda row: f"said thing {row}",
    "blank": lambda row: "",
    "zip": lambda row: f"0123{row % 3}",
    "doors": lambda row: ["2", "3", "4", "5more"][row % 4],
    "member": lambda row: ["TRUE", "false"][row % 2],
    "y": lambda row: row % 2,
}
CSV = "\n".join([",".join(COLUMNS), *(",".join(str(make(row)) for make in COLUMNS.values()) for row in range(60))])


def test_ids_dates_and_free_text_are_left_out_and_the_run_says_so(tmp_path):
    outcome = staged(tmp_path, CSV)
    assert outcome.kinds == {
        "customerId": ("ignored", "id"),
        "day": ("feature", "numeric"),
        "email": ("ignored", "id"),
        "joined": ("ignored", "date"),
        "comment": ("ignored", "text"),
        "blank": ("ignored", "empty"),
        "zip": ("feature", "categorical"),
        "doors": ("feature", "categorical"),
        "member": ("feature", "categorical"),
        "y": ("target", "categorical"),
    }
    assert outcome.run.dataset.target.source_type == "integer"
    assert outcome.staged.profiles["member"].categories == {"false": 30, "true": 30}
    assert "'joined' (it holds dates)" in outcome.run.step.notes[0]


def test_the_job_file_overrules(tmp_path):
    source = {"features": ["day", "zip", 3, "customerId"], "categorical": ["day", "joined"], "numeric": ["zip"]}
    first_row = {name: values[0] for name, values in staged(tmp_path, CSV, source=source).values.items()}
    assert first_row == {"customerId": 1000, "day": "0", "joined": "1/1/2027", "zip": 1230, "y": "0"}


def test_parquet_types_are_believed(tmp_path):
    table = pa.table({"code": ["1", "2"], "on": [date(2027, 1, 1)] * 2, "tags": [[1], []], "y": [True, False]})
    outcome = staged(tmp_path, table, algorithm="curve")
    assert outcome.values == {"code": ["1", "2"], "y": [1, 0]}
    assert [column.kind for column in outcome.staged.columns] == ["categorical", "date", "nested", "numeric"]


def test_a_column_that_starts_empty_is_judged_by_the_rest(tmp_path):
    outcome = staged(tmp_path, "a,b,c,x,y\n" + ",,,1,p\n" * 6_000 + "2.5,red,,1,q\n")
    assert {name: values[-1] for name, values in outcome.values.items()} == {"a": 2.5, "b": "red", "x": 1, "y": "q"}


def test_a_column_that_expect_names_is_staged_but_is_no_feature(tmp_path):
    expect = [{"type": "expect_column_values_to_be_unique", "column": "customerId"}]
    dataset = staged(tmp_path, CSV, expect=expect, shuffle=False).run.dataset
    assert next(dataset.splits[0].batches(["customerId"]))["customerId"][0].as_py() == "1000"
    assert "customerId" not in [column.name for column in dataset.features]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source": {"target": None}}, "source.target is required"),
        ({"source": {"target": "membre"}}, "source.target: .* no column 'membre'. Did you mean 'member'"),
        ({"source": {"target": 10}}, "Its 10 columns count from 0"),
        ({"source": {"ignore": ["zap"]}}, "source.ignore: .* no column 'zap'"),
        ({"source": {"target": "blank"}}, "target 'blank' has no values"),
        ({"source": {"features": ["day", "y"]}}, "'y' in both target and features"),
        ({"source": {"features": ["joined"]}}, "'joined', but it holds dates"),
        ({"source": {"ignore": ["day", "zip", "doors", "member"]}}, "no column to learn from"),
        ({"source": {"target": "doors"}, "algorithm": "curve"}, "holds text, and this algorithm predicts numbers"),
    ],
)
def test_a_wrong_choice_of_columns_is_explained(tmp_path, settings, message):
    with pytest.raises(HeadframeError, match=message):
        staged(tmp_path, CSV, **settings)


def test_too_many_categories_or_classes_are_refused(tmp_path):
    late_ids = ["a"] * 5_000 + [f"id{row}" for row in range(10_001)]
    with pytest.raises(HeadframeError, match="'x' has over 10,000 categories"):
        staged(tmp_path, pa.table({"x": late_ids, "y": [0] * len(late_ids)}), source={"categorical": "x"})
    with pytest.raises(HeadframeError, match="'y' has over 1,000 classes"):
        staged(tmp_path, pa.table({"x": range(1_001), "y": range(1_001)}))


def test_a_spreadsheets_day_numbers_are_dates_only_under_a_dates_name(tmp_path):
    kinds = staged(tmp_path, "Order Date,salary,days_to_date,y\n46096,46096,3,a\n46120,31000,9,b\n").kinds
    assert [kind for _, kind in kinds.values()] == ["date", "numeric", "numeric", "categorical"]


def test_the_run_tells_of_categories_that_differ_only_in_case(tmp_path):
    [note] = staged(tmp_path, "x,plan\n1,pro\n2,Pro\n3,basic\n").run.step.notes
    assert "In 'plan'" in note and "'Pro' and 'pro'" in note

import pyarrow as pa
import pytest

from headframe.schemas.errors import HeadframeError
from headframe.steps.validate.step import validate
from tests.steps.validate.judging import findings_of, staged_run


def at_most(limit):
    return [{"type": "expect_column_max_to_be_between", "column": "x", "max_value": limit}]


def write(folder, last):
    (folder / "data.csv").write_text(f"x,y\n1,a\n2,b\n{last},a\n")
    return folder / "data.csv"


def test_rows_are_judged_again_only_if_they_or_the_expectations_change(tmp_path):
    def judge(data, limit):
        run = staged_run(tmp_path, data, expect=at_most(limit))
        [finding] = findings_of(run, "expect")
        return finding["success"], len(run.step.jobs)

    data = write(tmp_path, 3)
    assert [judge(data, 5), judge(data, 5), judge(data, 2), judge(data, 2)] == [
        (True, 1),
        (True, 0),
        (False, 1),
        (False, 0),
    ]
    assert judge(write(tmp_path, 0), 2) == (True, 1)


def test_a_failure_can_be_retried_and_only_the_newest_are_kept(tmp_path):
    runs = [staged_run(tmp_path, write(tmp_path, 3), expect=at_most(2), keep=2) for _ in range(3)]
    for run in [*runs, runs[-1]]:
        with pytest.raises(HeadframeError, match="failed 1 check, so nothing was trained"):
            validate(run)
    assert [entry.location.name for entry in (run.home / "_failed").children()] == [run.version for run in runs[1:]]


def test_a_long_list_of_failures_is_cut_in_the_message_but_not_in_the_table(tmp_path):
    run = staged_run(tmp_path, pa.table({"x": [20, 30], "y": [0, 1]}), expect=[at_most(n)[0] for n in range(13)])
    with pytest.raises(HeadframeError, match=r"(?s)failed 13 checks.*and 3 more"):
        validate(run)
    assert len(findings_of(run, "expect")) == 13

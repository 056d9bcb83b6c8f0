import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headframe.schemas.errors import HeadframeError
from headframe.steps.validate.step import validate
from tests.steps.validate.judging import failures_of, findings_of, staged_run
from tests.support import public

X = np.random.default_rng(0).normal(size=400)
Y = np.arange(400) % 2


def test_sound_data_passes_every_rule(tmp_path):
    run = staged_run(tmp_path, pa.table({"x": X, "y": Y}))
    findings = findings_of(run, "built_in")
    assert {row["rule"] for row in findings} == {
        "rows",
        "classes",
        "smallest_class",
        "varies",
        "missing",
        "target_leak",
    }
    assert all(row["success"] for row in findings)
    assert run.step.notes == []


def test_one_class_stops_a_classifier(tmp_path):
    with pytest.raises(HeadframeError, match=r"classes: The target 'y' has 1 class\. A classifier needs two"):
        validate(staged_run(tmp_path, pa.table({"x": X, "y": 0 * Y})))


def test_one_row_stops_a_curve(tmp_path):
    with pytest.raises(HeadframeError, match=r"rows: The source has 1 row\."):
        validate(staged_run(tmp_path, pa.table({"x": [1.0], "y": [2.0]}), "curve"))


def test_poor_columns_and_rare_classes_only_warn_and_share_a_note(tmp_path):
    table = pa.table({"a": 0 * X, "b": ["same"] * 400, "sparse": pa.array(X, mask=X < 1), "y": [*Y[:-1], 7]})
    run = staged_run(tmp_path, table)
    warned = [("varies", "a"), ("varies", "b"), ("missing", "sparse"), ("smallest_class", "y")]
    assert failures_of(run, "built_in") == dict.fromkeys(warned, "warn")
    assert "varies: 'a' never varies. Nothing can be learned from a constant. Likewise 'b'." in run.step.notes


def test_a_test_file_that_spells_classes_otherwise_is_flagged(tmp_path):
    pq.write_table(pa.table({"x": X, "y": np.where(Y, "yes.", "no")}), tmp_path / "test.parquet")
    run = staged_run(
        tmp_path, pa.table({"x": X, "y": np.where(Y, "yes", "no")}), evaluate={"test": str(tmp_path / "test.parquet")}
    )
    validate(run)
    assert "200 rows of classes that the source lacks, such as 'yes.'" in run.step.notes[0]


def test_baskets_of_one_item_are_flagged(tmp_path):
    (tmp_path / "baskets.txt").write_text("tea+jam\ntea\njam\ntea+jam\n")
    assert failures_of(staged_run(tmp_path, tmp_path / "baskets.txt", "apriori"), "built_in") == {
        ("longest_basket", "items"): "warn"
    }


def test_columns_that_give_a_class_away_are_flagged_in_a_sorted_file(tmp_path):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [1500, 400, 100])
    leaks = {
        "code": np.array(["p", "q", "r"])[y],
        "unordered_code": np.array([[1, 4], [2, 5], [3, 6]])[y, rng.integers(0, 2, 2000)],
        "amount": y + rng.random(2000),
    }
    honest = {
        "strong": y + rng.normal(0, 0.25, 2000),
        "noise": rng.random(2000),
        "constant": np.ones(2000),
        "town": rng.integers(0, 900, 2000).astype(str),
    }
    failures = failures_of(staged_run(tmp_path, pa.table({**leaks, **honest, "y": y})), "built_in")
    assert {column for rule, column in failures if rule == "target_leak"} == set(leaks)


def test_a_column_that_is_missing_for_just_one_class_is_flagged(tmp_path):
    run = staged_run(tmp_path, pa.table({"cancelled_after": pa.array(X, mask=Y == 0), "y": Y}))
    assert failures_of(run, "built_in") == {("target_leak", "cancelled_after"): "warn"}


def test_a_copy_of_a_numeric_target_is_flagged_but_not_a_curves_only_predictor(tmp_path):
    table = pa.table({"cents": 100 * X, "close": X + 0.05 * Y, "y": X})
    assert failures_of(staged_run(tmp_path, table, "curve"), "built_in") == {("target_leak", "cents"): "warn"}
    assert failures_of(staged_run(tmp_path, table.drop_columns("close"), "curve"), "built_in") == {}


@pytest.mark.parametrize(("file", "target"), [("iris.data", -1), ("wine.data", 0), ("breast-cancer.arff", -1)])
def test_good_predictors_in_public_data_are_not_taken_for_leaks(tmp_path, file, target):
    run = staged_run(tmp_path, public(f"classification/{file}"), source={"target": target})
    assert failures_of(run, "built_in") == {}

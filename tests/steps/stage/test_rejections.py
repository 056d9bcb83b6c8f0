import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headframe import HeadframeError
from tests.steps.stage.staged import staged
from tests.support import published, train

DIRTY = "x,y\n" + "1,0\n2,1\n" * 100 + "oops,1\n3\n4,\n\n5,maybe\ninf,0\n"
FAULTS = [
    (202, "x", "oops", "is not a finite number"),
    (203, None, "3", "has 1 field(s), not 2"),
    (204, "y", None, "is missing, and a row needs its target"),
    (206, "y", "maybe", "is not a finite number"),
    (207, "x", "inf", "is not a finite number"),
]


def faults_in(table):
    return [tuple(row.values()) for row in table.select(["line", "column", "value", "reason"]).to_pylist()]


def test_a_stray_word_on_row_900_000_is_reported_with_its_file_and_line(tmp_path):
    rows = ["1234.5,a\n"] * 1_000_000
    rows[899_999] = "broken,a\n"
    with pytest.raises(HeadframeError, match=r"(?s)1 of 1,000,000 rows.*data, line 900,001, column 'x': 'broken'"):
        staged(tmp_path, "x,y\n" + "".join(rows))


def test_rejected_rows_fail_the_run_and_are_kept(tmp_path):
    (tmp_path / "a.csv").write_text(DIRTY)
    with pytest.raises(HeadframeError, match="Rejected 5 of 205 rows"):
        train(tmp_path, "chi", tmp_path / "a.csv", source={"target": "y", "max_rejected": 4})
    assert faults_in(pq.read_table(tmp_path / "store" / "job" / "rejected")) == FAULTS
    assert not (tmp_path / "store" / "job" / "versions").exists()


@pytest.mark.parametrize("allowed", [5, 0.03])
def test_allowed_rejections_are_published(tmp_path, allowed):
    (tmp_path / "a.csv").write_text(DIRTY)
    result = train(tmp_path, "chi", tmp_path / "a.csv", source={"target": "y", "max_rejected": allowed})
    assert faults_in(published(result, "rejected")) == FAULTS


def test_rows_in_are_rows_staged_plus_rows_rejected(tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    (folder / "a.csv").write_text(DIRTY)
    (folder / "b.jsonl").write_text('{"x": 1, "y": 0}\n\n{"x": "one", "y": 1}\n{"x": 2,\n')
    pq.write_table(pa.table({"x": ["7", "seven"], "y": [0, 1]}), folder / "c.parquet")
    outcome = staged(tmp_path, folder, source={"max_rejected": 8})
    assert (outcome.staged.rows_read, outcome.staged.rows_rejected, len(outcome.rows)) == (210, 8, 202)
    assert [file.rows for file in outcome.staged.files] == [200, 1, 1]
    rejected = pq.read_table((outcome.run.draft / "rejected").uri).slice(5).to_pylist()
    assert [(row["file"].rpartition("/")[2], row["line"]) for row in rejected] == [
        ("b.jsonl", 3),
        ("b.jsonl", 4),
        ("c.parquet", 2),
    ]


def test_rejections_have_a_limit(tmp_path):
    with pytest.raises(HeadframeError, match=r"Over 100,000 rows are rejected.*line 5,002, column 'x': 'a'"):
        staged(tmp_path, "x,y\n" + "1,0\n" * 5_000 + "a,0\n" * 100_001, source={"numeric": "x"})

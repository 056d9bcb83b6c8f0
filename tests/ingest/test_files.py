import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headframe import HeadframeError
from headframe.ingest.files import find_files
from headframe.ingest.table import open_table
from headframe.schemas.source import Source
from tests.steps.stage.staged import staged


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("", ["1/a.csv", "1/deep/b.txt", "2/a.csv", "10/a.csv", "{x}.csv"]),
        ("*/*.csv", ["1/a.csv", "2/a.csv", "10/a.csv"]),
        ("**/*.txt", ["1/deep/b.txt"]),
        ("[2-9]", ["2/a.csv"]),
        ("{10,2,absent}/a.???", ["2/a.csv", "10/a.csv"]),
        ("{x}.csv", ["{x}.csv"]),
    ],
)
def test_paths_name_their_data_files_in_natural_order(tmp_path, path, expected):
    root = tmp_path / "sales [2027]"
    data = ["10/a.csv", "2/a.csv", "1/a.csv", "1/deep/b.txt", "{x}.csv"]
    others = ["1/_SUCCESS", "1/.a.csv.crc", "_temporary/a.csv", "2/b.csv._COPYING_", "2/~$a.xlsx"]
    write(root, {**dict.fromkeys(data + others, "1"), "2/empty.csv": ""})
    assert [file.location.uri for file in find_files(str(root / path))] == [str(root / name) for name in expected]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(HeadframeError, match=r"No file or folder matches .*absent\.csv"):
        staged(tmp_path, tmp_path / "absent.csv")


def test_files_may_differ_in_column_order_dialect_and_header(tmp_path):
    files = {"a": "x,y\n1,p\n", "b": "Y;X\nq;2\n", "c": "3,p\n4,q\n", "d": "x,y\n", "e": '{"y": "p", "x": 5}'}
    assert staged(tmp_path, write(tmp_path / "in", files)).values == {"x": [1, 2, 3, 4, 5], "y": list("pqpqp")}


def test_a_file_that_lacks_a_column_is_named(tmp_path):
    folder = write(tmp_path / "in", {"a.csv": "x,z,y\n1,2,p\n", "b.csv": "x,y\n2,q\n"})
    with pytest.raises(HeadframeError, match=r"b\.csv has no column 'z'"):
        staged(tmp_path, folder)


def test_hive_folders_are_columns(tmp_path):
    table = pa.table({"x": [1, 2, 3], "year": [2026, 2026, 2027], "shop": ["a/b", None, "a/b"], "y": list("pqp")})
    pq.write_to_dataset(table, tmp_path / "in", partition_cols=["year", "shop"])
    rows = staged(tmp_path, tmp_path / "in", source={"target": "y"}).rows.sort_by("x")
    assert rows.select(table.column_names).to_pydict() == table.to_pydict()
    assert open_table(find_files(str(tmp_path / "in" / "year=2027")), Source(path="")).spec.names == ["x", "y", "shop"]


def test_a_thousand_small_files_make_a_few_tasks_and_one_split(tmp_path):
    folder = write(tmp_path / "in", {f"{index}.csv": f"x,y\n{index},{index % 2}\n" for index in range(1_000)})
    outcome = staged(tmp_path, folder)
    assert outcome.values["x"] == list(range(1_000))
    table = open_table(find_files(str(folder)), Source(path=""))
    assert len(table.parts(table.spec)) <= 5
    assert len(outcome.splits) == 1

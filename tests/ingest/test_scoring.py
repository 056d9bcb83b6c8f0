import pytest

from headframe import HeadframeError
from headframe.ingest.files import find_files
from headframe.ingest.rejections import describe
from headframe.ingest.scoring import open_like
from headframe.ingest.spec import ColumnSpec
from tests.ingest.reading import carried, trained_on

FEATURES = [ColumnSpec("size", "feature", "numeric", "integer"), ColumnSpec("grade", "feature", "categorical")]
TRAINED = trained_on([ColumnSpec("y", "target", "categorical"), *FEATURES])


def read(folder, text):
    (folder / "new.csv").write_text(text)
    table = open_like(find_files(str(folder / "new.csv")), TRAINED, {each.name: each for each in FEATURES}, "The model")
    rows, account = carried(table, TRAINED)
    if account.rejected:
        raise HeadframeError(describe(account.rejected_rows(), len(rows)))
    return rows


@pytest.mark.parametrize("text", ["a,1,1.10\nb,2,x\n", "1,1.10\n2,x\n", "grade,extra,size\n1.10,,1\nx,,2\n"])
def test_columns_are_found_by_name_or_by_their_training_position(tmp_path, text):
    assert read(tmp_path, text).select(["size", "grade"]).to_pydict() == {"size": [1, 2], "grade": ["1.10", "x"]}


def test_types_fit_the_whole_file_and_lose_nothing(tmp_path):
    rows = read(tmp_path, "id,zip,note,size,grade\n" + "9007199254740993,01234,5,1,a\n" * 6_000 + "1,2,five,1.5,b\n")
    assert rows.take([0, 6_000]).to_pylist() == [
        {"id": 9007199254740993, "zip": "01234", "note": "5", "size": 1.0, "grade": "a"},
        {"id": 1, "zip": "2", "note": "five", "size": 1.5, "grade": "b"},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size,grade\n1,a\n2,a\nbig,b\n", "line 4, column 'size': 'big' is not a finite number"),
        ("size,grade\n1,a\n2,a\n3\n", "line 4: '3' has 1 field"),
        ("1,2,3,4\n", "no header and 4 columns, but the training data had 3"),
    ],
)
def test_no_row_is_dropped_in_silence(tmp_path, text, message):
    with pytest.raises(HeadframeError, match=message):
        read(tmp_path, text)

import pandas as pd
import pyarrow as pa
import pytest

from headframe import HeadframeError
from headframe.core.dataset import Column
from tests.ingest.reading import conform


@pytest.mark.parametrize(
    ("source_type", "values", "expected"),
    [
        ("integer", [1, None], ["1", None]),
        ("integer", [1.0, float("nan")], ["1", None]),
        ("integer", [" 1", "1.0", "NA"], ["1", "1", None]),
        ("float", ["0.50", "5e-1"], ["0.5", "0.5"]),
        ("float", pa.array([0.1], pa.float32()), ["0.1"]),
        ("boolean", [True, False], ["true", "false"]),
        ("boolean", ["True", "FALSE"], ["true", "false"]),
        ("text", [" a ", "NA", "?", "", "1.10"], ["a", "NA", None, None, "1.10"]),
        ("text", [7], ["7"]),
        ("text", [None], [None]),
    ],
)
def test_categories_have_one_spelling(source_type, values, expected):
    column = Column("c", "categorical", source_type)
    assert conform(pa.table({"c": values}), [column])["c"].to_pylist() == expected


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"extra": [0, 0], "X": [-999, 2]}, index=[5, 9]),
        {"x": ["", "2"]},
        [{"extra": 1}, {"x": 2}],
    ],
)
def test_any_table_in_memory_conforms(data):
    assert conform(data, [Column("x", "numeric")], missing=["-999"]).to_pydict() == {"x": [None, 2.0]}


@pytest.mark.parametrize(
    ("data", "column", "message"),
    [
        ({"sise": [1]}, Column("size", "numeric"), "needs the column 'size'.* Did you mean 'sise'"),
        ({"size": ["1", "big"]}, Column("size", "numeric"), "row 2 holds 'big'"),
        ({"items": ["tea"]}, Column("items", "items"), "must hold lists"),
        ("a.csv", Column("size", "numeric"), "This str is not a table"),
    ],
)
def test_what_does_not_conform_is_explained(data, column, message):
    with pytest.raises(HeadframeError, match=message):
        conform(data, [column])

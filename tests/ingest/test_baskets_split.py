import csv
import io

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe.ingest.baskets.split import clean, split_lines
from headframe.ingest.values import ValueFormat


@pytest.mark.parametrize(
    ("text", "separator", "baskets"),
    [
        ("", ",", []),
        ("tea,tea,jam", ",", [["tea", "jam"]]),
        ("007 7  7.0 7.5 \r\n\r\n 1\r2", " ", [["007", "7", "7.5"], ["1"], ["2"]]),
        ("whole milk , tea,,\n,,,\ntea ,tea", ",", [["whole milk", "tea"], ["tea"]]),
        ('"a, b", "c,d","say ""hi""",12" pizza,"tea",tea', ",", [["a, b", "c,d", 'say "hi"', '12" pizza', "tea"]]),
        ('"whole milk" tea', " ", [["whole milk", "tea"]]),
        ("NA\tnull\tcafé", "\t", [["NA", "café"]]),
    ],
)
def test_lines(text, separator, baskets):
    assert split_lines(text.encode(), separator, ValueFormat()).to_pylist() == baskets


@given(st.lists(st.lists(st.text('ab é,;"\t', max_size=20))), st.sampled_from(",;\t "))
def test_whatever_the_csv_module_writes_is_read_back(rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([item.strip() for item in row] for row in rows)
    expected = [list(dict.fromkeys(filter(None, map(str.strip, row)))) for row in rows]
    assert split_lines(file.getvalue().encode(), separator, ValueFormat()).to_pylist() == [
        row for row in expected if row
    ]


def test_more_spellings_than_the_first_hash_table_holds():
    items = [f"product-{number}" for number in range(20_000)]
    assert split_lines(" ".join(items * 2).encode(), " ", ValueFormat()).to_pylist() == [items]


def test_clean_keeps_a_row_for_every_list():
    lists = pa.array([[9], [1, None, 1, 2], None, []]).slice(1)
    assert clean(lists, ValueFormat()).to_pylist() == [["1", "2"], [], []]

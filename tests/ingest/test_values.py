import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe.ingest.convert import convert
from headframe.ingest.formats.reader import Layout
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.ingest.values import MISSING_NUMBERS, ValueFormat
from headframe.schemas.source import Source


@given(st.lists(st.floats(-1e12, 1e12), min_size=1), st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]))
def test_numbers_read_back_in_any_convention(numbers, marks):
    words = [f"{number:,.2f}".translate(str.maketrans(",.", marks)) for number in numbers]
    found = ValueFormat(marks[1]).numbers(pa.array(words))
    assert found.to_pylist() == [float(f"{number:.2f}") for number in numbers]


@pytest.mark.parametrize(
    ("decimal", "word"),
    [(".", "1,5"), (".", "12,34.5"), (",", "1.5"), (None, "1,234"), (".", "10²"), (".", "1e999"), (".", "3 apples")],
)
def test_a_doubtful_number_is_a_stray_and_never_another_number(decimal, word):
    spec = ReadSpec(Source(path=""), Layout(""), ValueFormat(decimal), [ColumnSpec("x", "feature", "numeric")])
    converted = convert(pa.record_batch({"x": ["1", word, "NA", " ? "]}), spec)
    assert converted.values["x"].to_pylist() == [1, None, None, None]
    assert list(converted.faults) == [1]


AWKWARD = ["a", "a b", " a", "NA", "NULL", "", "?", "7", "7.0", "07", '="7"', "a-1_b", "é", "e\u0301", "a\nb", None]


@given(st.lists(st.sampled_from(AWKWARD), max_size=4), st.sampled_from([[], ["a"], ["7.0"]]))
def test_the_short_cuts_for_plain_words_change_nothing(words, missing):
    form, values = ValueFormat(missing=missing), pa.array(words, pa.string())
    # A word with spaces around it takes the whole column the long way.
    cleaned = form.categories(pa.array([*words, " x "]), absent=MISSING_NUMBERS).to_pylist()[:-1]
    assert form.categories(values, absent=MISSING_NUMBERS).to_pylist() == form.ids(values).to_pylist() == cleaned


def test_long_codes_keep_every_digit():
    codes = ["9007199254740993", "9007199254740992.0"]
    assert ValueFormat().categories(pa.array(codes), "integer").to_pylist() == ["9007199254740993", "9007199254740992"]

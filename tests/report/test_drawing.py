import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headframe.core.charts import Plot, Series
from headframe.report.drawing import lay_out, number


@pytest.mark.parametrize(
    ("value", "text"), [(0.94667, "0.9467"), (12.0, "12"), (1234567.8, "1,234,568"), (3e-9, "3e-09"), (math.inf, "inf")]
)
def test_numbers(value, text):
    assert number(value) == text


def test_ticks_are_round_and_lie_where_their_values_are_drawn():
    canvas = lay_out(Plot("", series=[Series([0, 40, 100], [0.1, 0.2, 0.35])]), small=False)
    assert [tick.text for tick in canvas.x_ticks] == ["0", "20", "40", "60", "80", "100"]
    assert [tick.text for tick in canvas.y_ticks] == ["0.1", "0.15", "0.2", "0.25", "0.3", "0.35"]
    assert canvas.marks[0].points[1] == (canvas.x_ticks[2].at, canvas.y_ticks[2].at)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.floats(), st.floats() | st.none()), max_size=4), st.booleans())
def test_any_numbers_stay_on_the_canvas(points, small):
    canvas = lay_out(Plot("", series=[Series([x for x, _ in points], [y for _, y in points])]), small)
    assert all(0 <= x <= 100 and 0 <= y <= canvas.height for x, y in canvas.marks[0].points)
    assert len(canvas.x_ticks) < 15

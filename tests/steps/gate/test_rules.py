import pytest

from headframe.schemas.promotion import Gate
from headframe.steps.gate.rules import Evidence, Yardstick, compare

ACCURACY = Yardstick("accuracy", is_error=False)


def passes(challenger, champion, record, rows=10_000, majority=0.5, basis="same_rows", **gate):
    sides = ({"accuracy": value, "majority_share": majority, "rows": rows} for value in (challenger, champion, record))
    return compare(Evidence(basis, *sides), ACCURACY, Gate(**gate))[0]


@pytest.mark.parametrize(
    "figures, settings, expected",
    [
        ((0.885, 0.9, 0.9), {}, True),
        ((0.87, 0.9, 0.9), {}, False),
        ((26 / 30, 27 / 30, 27 / 30), {"rows": 30}, True),
        ((20 / 30, 27 / 30, 27 / 30), {"rows": 30}, False),
        ((0.899, 0.9, 0.9), {"max_drop": 0}, False),
        ((0.8, 0.9, 0.9), {"max_drop": 0.1}, True),
        # The champion had trained on today's rows.
        ((0.8, 1.0, 0.8), {"basis": "own_rows"}, True),
        # Wrong labels.
        ((0.7, 0.7, 0.95), {}, False),
        ((0.7, 0.7, 0.95), {"allow_harder_data": True}, True),
        # Shuffled labels of a rare class, where always guessing the common one beats the champion.
        ((0.99, 0.98, 0.998), {"majority": 0.99}, False),
        # The world has changed, and the challenger has learnt it.
        ((0.85, 0.4, 0.95), {}, True),
    ],
)
def test_verdicts(figures, settings, expected):
    assert passes(*figures, **settings) == expected


def test_errors_at_the_level_of_rounding_tie():
    sides = ({"rmse": rmse, "r2": 1.0, "rows": 100} for rmse in (4e-16, 1e-16, 0.0))
    assert compare(Evidence("same_rows", *sides), Yardstick("rmse", is_error=True), Gate())[0]

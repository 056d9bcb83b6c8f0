import math

import psutil
import pytest

from headframe.schemas.errors import TransientError
from headframe.schemas.expectations import Expectation
from headframe.steps.validate import bounds

FIGURES = {"share": [0.5, 0.500000000000001, math.nan, math.inf, -1.0]}
RULES = [
    Expectation(type="expect_column_values_to_be_between", kwargs={"column": "share", **limit})
    for limit in ({"max_value": 0.5}, {"min_value": 0})
]


def judges():
    return [child for child in psutil.Process().children() if bounds.__name__ in child.cmdline()]


def test_a_process_beside_ours_gives_our_answers_and_ends_with_the_block(tmp_path, monkeypatch):
    (tmp_path / "pandas.py").write_text("raise SystemExit('a file of the user')")
    monkeypatch.chdir(tmp_path)
    with bounds.judged_aside():
        assert bounds.offenders(FIGURES, RULES) == [[1, 3], [4]]
        assert bounds.offenders(FIGURES, RULES[1:]) == [[4]]
        assert len(judges()) == 1
    assert judges() == []
    monkeypatch.undo()
    assert bounds.offenders(FIGURES, RULES) == [[1, 3], [4]]


def test_it_ends_without_a_word(capfd):
    with bounds.judged_aside():
        bounds.offenders(FIGURES, RULES)
        assert judges()[0].children() == [], "a helper would outlive it, and warn of leaks"
    assert capfd.readouterr().err == ""


def test_its_death_is_no_verdict():
    with bounds.judged_aside(), pytest.raises(TransientError, match="Great Expectations ended with status -9"):
        judges()[0].kill()
        bounds.offenders(FIGURES, RULES)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe.mr_tasks.cpbpnn.bootstrap import balanced_bootstrap


@given(st.integers(1, 200), st.integers(2, 15))
def test_every_row_appears_once_for_each_sample(rows, samples):
    drawn = balanced_bootstrap(rows, samples, np.random.default_rng(0))
    assert drawn.shape == (samples, rows)
    assert (np.bincount(drawn.ravel()) == samples).all()


def test_a_sample_leaves_rows_out():
    for drawn in balanced_bootstrap(10_000, 5, np.random.default_rng(0)):
        assert len(np.unique(drawn)) / 10_000 == pytest.approx(1 - (4 / 5) ** 5, abs=0.02)

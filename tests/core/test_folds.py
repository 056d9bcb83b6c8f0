import numpy as np
import pytest

from headframe.core.folds import folds_of


@pytest.mark.parametrize("groups", [2, 3, 40, 1000])
def test_equal_draws_share_a_fold_and_every_row_has_one(groups):
    random = np.random.default_rng(groups)
    draws = random.random(groups)[random.zipf(1.5, 3000) % groups]
    folds = folds_of(draws, 5)
    assert 2 <= len(folds) <= 5 and (np.sum(folds, axis=0) == 1).all()
    assert not any(set(draws[fold]) & set(draws[~fold]) for fold in folds)


def test_distinct_draws_give_equal_folds_and_a_single_draw_none():
    assert [fold.sum() for fold in folds_of(np.random.default_rng(0).random(100), 5)] == [20] * 5
    assert folds_of(np.zeros(10), 5) == folds_of(np.zeros(0), 5) == []

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from headframe.mr_tasks.curve.kmeans import k_means
from headframe.mr_tasks.curve.least_squares import damped_step, free_directions, solve, triangle
from headframe.mr_tasks.curve.qr import update_factor

seeds = st.integers(0, 2**32 - 1)


def factor_of(columns, mask=None):
    factor = np.zeros((len(columns), len(columns)))
    update_factor(factor, np.ascontiguousarray(columns), np.ones(columns.shape[1], bool) if mask is None else mask)
    return factor


@given(seeds, st.integers(1, 9), st.integers(0, 700))
def test_the_factor_is_a_triangle_with_the_masked_rows_cross_products(seed, width, rows):
    random = np.random.default_rng(seed)
    columns, mask = random.normal(size=(width, rows)), random.random(rows) < 0.7
    columns[:, ~mask] = np.nan
    factor = factor_of(columns, mask)
    assert np.array_equal(factor, np.triu(factor))
    np.testing.assert_allclose(factor.T @ factor, columns[:, mask] @ columns[:, mask].T, atol=1e-10)


@given(seeds, st.integers(1, 8))
def test_merged_factors_solve_as_the_whole_matrix_does(seed, splits):
    columns = np.random.default_rng(seed).normal(size=(5, 20))
    solution = solve(triangle(*map(factor_of, np.array_split(columns, splits, axis=1))))
    x, y = columns[:-1].T, columns[-1]
    expected, [residual], *_ = np.linalg.lstsq(x, y)
    np.testing.assert_allclose(solution.coefficients, expected, atol=1e-12)
    np.testing.assert_allclose(solution.residual, residual)
    np.testing.assert_allclose(solution.root @ solution.root.T, np.linalg.inv(x.T @ x), atol=1e-12)


def test_later_collinear_terms_are_left_out():
    a, b, y = np.random.default_rng(0).normal(size=(3, 50))
    columns = np.array([a, 3 * a, 0 * a, b, a - b, y])
    solution = solve(factor := factor_of(columns))
    assert solution.kept.tolist() == [True, False, False, True, False]
    np.testing.assert_allclose(solution.coefficients[[0, 3]], np.linalg.lstsq(np.c_[a, b], y)[0])
    np.testing.assert_allclose(columns[:-1].T @ free_directions(factor, solution), 0, atol=1e-12)


def test_the_damped_step_follows_marquardts_formula():
    columns = np.random.default_rng(0).normal(size=(4, 30))
    gram = columns[:-1] @ columns[:-1].T
    expected = np.linalg.solve(gram + 0.3 * np.diag(gram.diagonal()), columns[:-1] @ columns[-1])
    np.testing.assert_allclose(damped_step(factor_of(columns), np.ones(3, bool), 0.3), expected)


@given(seeds)
def test_k_means_finds_the_best_partition_of_a_few_points(seed):
    points = np.random.default_rng(seed).normal(size=(6, 2))

    def square_error(labels):
        return sum(points[labels == label].var(axis=0).sum() * (labels == label).sum() for label in set(labels))

    best = min(square_error(np.array((0, *labels))) for labels in itertools.product(range(2), repeat=5))
    assert square_error(k_means(points, 2, 0.0, seed)) <= best + 1e-12

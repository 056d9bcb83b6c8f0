"""P-values against SciPy's and scikit-learn's fits, and the flag for rows outside the training range."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression

import headframe
from tests.mr_tasks.curve.fitting import fit
from tests.registry.small_store import KEPT, rows_to_score
from tests.support import train

ROWS = 40
X, Z, NOISE = np.random.default_rng(0).uniform([[1], [1], [-1]], [[5], [3], [1]], (3, ROWS))


def two_sided(estimates, errors, freedom):
    return 2 * stats.t.sf(np.abs(np.divide(estimates, errors)), freedom)


@pytest.mark.parametrize(
    ("family", "x", "y"),
    [
        ("linear", X, 3 + NOISE),
        ("logarithmic", np.log(X), 3 + NOISE),
        ("reciprocal", 1 / X, 3 + NOISE),
        ("exponential", X, np.log(3 + NOISE)),
        ("power", np.log(X), np.log(3 + NOISE)),
    ],
)
def test_a_linearised_fit_has_the_p_values_of_its_straight_line(tmp_path, family, x, y):
    line = stats.linregress(x, y)
    expected = [two_sided(line.intercept, line.intercept_stderr, ROWS - 2), line.pvalue]
    found = fit(tmp_path, {"x": X, "y": 3 + NOISE}, family=family, refine=False).column("p_value")
    assert found == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("family", "curve", "truth"),
    [
        ("polynomial", lambda _, a, b, c, d, e: a + b * X + c * X**2 + d * Z + e * Z**2, [1, 0.3, 0.1, 0, 0]),
        ("exponential", lambda _, a, b, c: np.exp(a + b * X + c * Z), [0.1, 0.4, 0]),
        ("power", lambda _, a, b, c: np.exp(a) * X**b * Z**c, [0.1, 1.2, 0]),
        ("logistic", lambda _, a, b, c, ceiling: ceiling * special.expit(a + b * X + c * Z), [-3, 1.5, 0, 10]),
    ],
)
def test_a_refined_fit_has_the_p_values_of_nonlinear_least_squares(tmp_path, family, curve, truth):
    y = curve(None, *truth) + NOISE / 2
    estimates, covariance = optimize.curve_fit(
        curve, X, y, np.add(truth, 0.05), method="trf", jac="3-point", ftol=1e-14
    )
    expected = two_sided(estimates, np.sqrt(covariance.diagonal()), ROWS - len(truth))
    if family == "logistic":
        expected[-1] = np.nan
    found = fit(tmp_path, {"x": X, "z": Z, "y": y}, family=family).column("p_value")
    assert found == pytest.approx(expected, rel=1e-3, abs=0, nan_ok=True)


def test_a_fit_of_0_and_1_has_walds_normal_p_values(tmp_path):
    y, terms = 1.0 * (X + 3 * NOISE > 3), np.column_stack([np.ones(ROWS), X, Z])
    theirs = LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-12).fit(terms, y)
    information = terms.T * theirs.predict_proba(terms).prod(axis=1) @ terms
    expected = stats.chi2.sf(theirs.coef_[0] ** 2 / np.linalg.inv(information).diagonal(), 1)
    assert fit(tmp_path, {"x": X, "z": Z, "y": y}).column("p_value") == pytest.approx(expected, rel=1e-5)


def test_two_categories_give_students_test_and_a_repeated_column_costs_no_freedom(tmp_path):
    kind = np.where(np.arange(ROWS) < 25, "a", "b")
    found = fit(tmp_path, {"kind": kind, "again": kind, "y": NOISE}).column("p_value")
    assert found[1:] == pytest.approx([stats.ttest_ind(NOISE[:25], NOISE[25:]).pvalue, np.nan], nan_ok=True)


@pytest.mark.parametrize("columns", [{"x": X, "y": 1.0 * (X > 3)}, {"x": [1.5, 2.5], "y": [3.5, 7.5]}])
def test_separated_classes_and_a_line_through_two_points_have_none(tmp_path, columns):
    assert [row["p_value"] for row in fit(tmp_path, columns, splits=1).rows("coefficients")] == [None, None]


def test_the_report_shows_them(tmp_path):
    rows = pa.table({"x": X, "y": X + NOISE / 9})
    result = train(tmp_path, "curve", rows, source={"target": "y"})
    report = Path(result.path, "report.html").read_text()
    assert "p-value" in report and "&lt; 0.0001" in report


@pytest.mark.parametrize("family", ["linear", "reciprocal"])
def test_a_row_is_out_of_range_if_any_number_is_beyond_the_training_rows(tmp_path, family):
    pq.write_table(pa.table({"x": X + 10, "z": Z, "y": NOISE}), tmp_path / "test.parquet")
    evaluate = {"test": str(tmp_path / "test.parquet")}
    outcome = fit(tmp_path, {"x": X, "z": Z, "y": NOISE}, family=family, evaluate=evaluate)
    scored = outcome.predict(
        x=[X.min(), X.max(), None, np.nextafter(X.max(), 9), 12.0, 0.5, 2.0], z=[2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 3.5]
    )
    assert scored["out_of_range"] == [False] * 3 + [True] * 4
    assert None not in scored["prediction"]


@pytest.mark.parametrize("release", ["format-1", "format-2"])
def test_a_version_that_stored_no_range_gives_null(store, release):
    shutil.unpack_archive(KEPT / f"{release}.zip", store.parent)
    scored = headframe.load("pumps", store=store).predict(rows_to_score("pumps"))
    assert scored["out_of_range"] == pa.chunked_array([pa.nulls(3, pa.bool_())])

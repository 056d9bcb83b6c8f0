import numpy as np
import pyarrow as pa
import pytest
from scipy import optimize, stats
from sklearn.linear_model import LinearRegression, LogisticRegression

from headframe import HeadframeError
from headframe.core.run import MODELS
from tests.mr_tasks.curve.fitting import fit

RANDOM = np.random.default_rng(5)
X, Z = RANDOM.uniform(1, 9, (2, 600))
NOISE = RANDOM.normal(size=600)
COLOUR = RANDOM.choice(["red", "blue", "green"], 600, p=[0.5, 0.3, 0.2])

FORMULAS = {
    "linear": (lambda x, a, b: a + b * x, [3, 2]),
    "polynomial": (lambda x, a, b, c: a + b * x + c * x**2, [9, -4, 0.5]),
    "logarithmic": (lambda x, a, b: a + b * np.log(x), [2, 5]),
    "reciprocal": (lambda x, a, b: a + b / x, [2, 12]),
    "exponential": (lambda x, a, b: a * np.exp(b * x), [2, 0.3]),
    "power": (lambda x, a, b: a * x**b, [2, 1.4]),
    "logistic": (lambda x, a, b, ceiling: ceiling / (1 + np.exp(-a - b * x)), [-4, 0.9, 40]),
}


def noisy(family):
    formula, truth = FORMULAS[family]
    return formula(X, *truth) + 0.1 * NOISE


@pytest.mark.parametrize("family", FORMULAS)
def test_each_family_matches_scipy_on_the_original_scale(tmp_path, family):
    formula, truth = FORMULAS[family]
    expected, covariance = optimize.curve_fit(formula, X, noisy(family), truth, xtol=1e-14, ftol=1e-14)
    outcome = fit(tmp_path, {"x": X, "y": noisy(family)}, family=family)
    np.testing.assert_allclose(outcome.column(), expected, rtol=1e-7)
    np.testing.assert_allclose(outcome.column("std_error"), np.sqrt(covariance.diagonal()), rtol=1e-4)
    np.testing.assert_allclose(outcome.predict(x=[2.5])["prediction"], formula(2.5, *expected), rtol=1e-7)
    assert outcome.jobs.count("Refine") <= 5


@pytest.mark.parametrize("family", FORMULAS)
def test_auto_finds_the_family_in_shared_passes(tmp_path, family):
    outcome = fit(tmp_path, {"x": X, "y": noisy(family)}, family="auto", splits=1)
    [chosen] = [row for row in outcome.rows("families") if row["chosen"]]
    assert (chosen["family"], chosen["degree"]) == (family, 2 if family == "polynomial" else 1)
    assert chosen["validation_rmse"] == pytest.approx(0.1, rel=0.1)
    assert outcome.jobs.count("FitSplits") == outcome.jobs.count("Validate") == 1
    assert outcome.jobs.count("Refine") <= 25


def test_auto_prefers_the_simplest_exact_fit_and_passes_over_impossible_families(tmp_path):
    outcome = fit(tmp_path, {"x": X - 5, "y": 2 * X}, family="auto")
    assert "Chose linear. These cannot take the data: logarithmic, power." in outcome.notes


def test_a_plain_linear_fit_is_one_job(tmp_path):
    assert fit(tmp_path, {"x": X, "z": Z, "y": X + NOISE}).jobs == ["FitSplits"]


@pytest.mark.parametrize("intercept", [True, False])
def test_many_predictors_with_categories(tmp_path, intercept):
    y = 1 + 2 * X - Z + 3 * (COLOUR == "blue") + NOISE
    outcome = fit(tmp_path, {"x": X, "z": Z, "colour": COLOUR, "y": y}, intercept=intercept)
    levels = ["blue", "green"] if intercept else ["red", "blue", "green"]
    oracle = LinearRegression(fit_intercept=intercept).fit(np.c_[X, Z, COLOUR[:, None] == levels], y)
    expected = dict(zip(["x", "z", *(f"colour={level}" for level in levels)], oracle.coef_, strict=True))
    expected |= {"intercept": oracle.intercept_} if intercept else {}
    assert {row["term"]: row["estimate"] for row in outcome.rows("coefficients")} == pytest.approx(expected)
    scored = outcome.predict(x=[2.0, 2.0], z=[3.0, 3.0], colour=["red", "mauve"])
    assert scored["prediction"][0] == scored["prediction"][1]
    assert scored["unseen_category"] == [False, True]


def test_a_zero_or_one_response_is_fitted_by_maximum_likelihood(tmp_path):
    y = (NOISE * 2 < X - Z).astype(float)
    outcome = fit(tmp_path, {"x": X, "z": Z, "y": y}, family="auto")
    oracle = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-13).fit(np.c_[X, Z], y)
    np.testing.assert_allclose(outcome.column(), [*oracle.intercept_, *oracle.coef_[0]], rtol=1e-7)
    p, terms = oracle.predict_proba(np.c_[X, Z])[:, 1], np.c_[np.ones(600), X, Z]
    covariance = np.linalg.inv(terms.T * (p * (1 - p)) @ terms)
    np.testing.assert_allclose(outcome.column("std_error"), np.sqrt(covariance.diagonal()), rtol=1e-5)
    reach = stats.norm.ppf(0.975) * np.sqrt(terms[0] @ covariance @ terms[0])
    upper = 1 / (1 + (1 - p[0]) / p[0] * np.exp(-reach))
    assert outcome.predict(x=X[:1], z=Z[:1])["upper"] == pytest.approx([upper])


def test_separated_classes_are_reported(tmp_path):
    outcome = fit(tmp_path, {"x": X, "y": (X > 5).astype(float)}, family="logistic")
    assert np.isfinite(outcome.column()).all()
    assert "A predictor may separate the 0s from the 1s" in outcome.notes
    assert outcome.predict(x=[4.0, 6.0])["prediction"] == pytest.approx([0, 1])


def test_the_papers_linearised_fit_stays_available(tmp_path):
    y = noisy("power")
    outcome = fit(tmp_path, {"x": X, "y": y}, family="power", refine=False, shuffle=False)
    np.testing.assert_allclose(outcome.column("linearised"), np.polyfit(np.log(X), np.log(y), 1)[::-1])
    local = [np.polyfit(np.log(x), np.log(y), 1)[::-1] for x, y in zip(np.split(X, 3), np.split(y, 3), strict=True)]
    np.testing.assert_allclose(outcome.column("linearised", "split_fits"), np.ravel(local))
    assert "Refine" not in outcome.jobs


def test_the_prediction_interval_follows_the_textbook(tmp_path):
    x, y = X[:12], (X + NOISE)[:12]
    line = stats.linregress(x, y)
    spread = np.sqrt(np.sum((y - line.intercept - line.slope * x) ** 2) / 10)
    reach = stats.t.ppf(0.95, 10) * spread * np.sqrt(1 + 1 / 12 + (20 - x.mean()) ** 2 / (12 * x.var()))
    scored = fit(tmp_path, {"x": x, "y": y}, confidence=0.9).predict(x=[20.0])
    assert scored["lower"] + scored["upper"] == pytest.approx(
        line.intercept + 20 * line.slope + np.array([-reach, reach])
    )


@pytest.mark.parametrize("family, refine", [("power", True), ("logistic", True), ("exponential", False)])
def test_intervals_hold_their_share_of_rows(tmp_path, family, refine):
    y = noisy(family) if refine else 2 * np.exp(0.3 * X + 0.1 * NOISE)
    scored = fit(tmp_path, {"x": X[:300], "y": y[:300]}, family=family, refine=refine).predict(x=X[300:])
    assert 0.91 < np.mean((scored["lower"] < y[300:]) & (y[300:] < scored["upper"])) < 0.99


@pytest.mark.parametrize("offset, unit", [(1.7e12, 1), (0, 1e-170), (0, 1e150), (-1e9, 1e-3)])
def test_badly_scaled_or_offset_predictors_stay_accurate(tmp_path, offset, unit):
    x = offset + unit * X
    exact = (x - offset) / unit
    expected = LinearRegression().fit(np.c_[exact, Z], X - Z + NOISE)
    outcome = fit(tmp_path, {"x": x, "z": Z, "y": X - Z + NOISE})
    np.testing.assert_allclose(outcome.column()[1:] * [unit, 1], expected.coef_, rtol=1e-12)
    np.testing.assert_allclose(outcome.predict(x=x, z=Z)["prediction"], expected.predict(np.c_[exact, Z]), atol=1e-12)


def test_a_polynomial_in_timestamps_predicts_well(tmp_path):
    seconds = np.round(X * 1000)
    y = np.polyval([1e-11, -2e-7, 1e-3, 4], seconds)
    outcome = fit(tmp_path, {"x": 1.7e9 + seconds, "y": y}, family="polynomial", degree=3)
    assert [row["term"] for row in outcome.rows("coefficients")] == ["intercept", "x", "x^2", "x^3"]
    np.testing.assert_allclose(outcome.predict(x=1.7e9 + seconds)["prediction"], y, rtol=1e-12)


def test_collinear_and_constant_columns_are_named(tmp_path):
    outcome = fit(tmp_path, {"x": X, "twice": 2 * X + 1, "flat": np.full(600, 0.1), "y": X + NOISE})
    np.testing.assert_allclose(outcome.column(), [*np.polyfit(X, X + NOISE, 1)[::-1], 0, 0])
    assert "collinear with earlier terms: 'twice', 'flat'" in outcome.notes
    assert np.isfinite(outcome.column(table="clusters")).all()


def test_a_feature_constant_in_one_split_takes_its_coefficient_from_the_others(tmp_path):
    z = np.where(np.arange(600) < 200, 2.5, Z)
    outcome = fit(tmp_path, {"x": X, "z": z, "y": 1 + 2 * X + 3 * z}, shuffle=False)
    np.testing.assert_allclose(outcome.column(table="split_fits"), [1, 2, 3] * 3)
    assert "1 of 3 splits cannot fit every term" in outcome.notes


def test_two_distinct_models_give_two_clusters(tmp_path):
    y = np.where(np.arange(600) < 300, 1 + 2 * X, 5 - X)
    outcome = fit(tmp_path, {"x": X, "y": y}, splits=6, shuffle=False, clusters=3)
    np.testing.assert_allclose(outcome.column(table="clusters"), [1, 2, 5, -1])
    assert outcome.column("cluster", "split_fits")[::2].tolist() == [0, 0, 0, 1, 1, 1]
    assert "2 distinct models, so the clusters number 2 rather than 3" in outcome.notes


def test_units_and_origins_do_not_decide_the_clusters(tmp_path):
    def clusters(x, z):
        outcome = fit(tmp_path, {"x": x, "z": z, "y": X + Z + NOISE}, splits=12, shuffle=False)
        return outcome.column("cluster", "split_fits").tolist()

    assert clusters(X, Z) == clusters(X * 1e6, Z / 1e4 + 273)


def test_splits_with_too_few_rows_still_count_in_the_exact_fit(tmp_path):
    outcome = fit(tmp_path, {"x": X[:8], "z": Z[:8], "y": NOISE[:8]}, splits=4, shuffle=False)
    np.testing.assert_allclose(outcome.column()[1:], LinearRegression().fit(np.c_[X, Z][:8], NOISE[:8]).coef_)
    assert "4 of 4 splits have fewer rows than terms" in outcome.notes
    assert outcome.rows("clusters") == []


@pytest.mark.parametrize("sign", [1, -1])
def test_responses_without_a_logarithm_are_counted_and_then_used(tmp_path, sign):
    y = sign * (0.2 * np.exp(0.5 * X) + NOISE)
    outcome = fit(tmp_path, {"x": X, "y": y}, family="exponential")
    expected, _ = optimize.curve_fit(FORMULAS["exponential"][0], X, y, [sign * 0.2, 0.5], xtol=1e-14, ftol=1e-14)
    np.testing.assert_allclose(outcome.column(), expected, rtol=1e-6)
    assert f"leaves out {np.sum(sign * y <= 0)} rows" in outcome.notes


def test_missing_values_keep_their_rows(tmp_path):
    gaps = np.arange(600) % 10 == 0
    columns = {"x": pa.array(X, mask=gaps), "colour": pa.array(COLOUR, mask=np.roll(gaps, 1)), "y": X + NOISE}
    outcome = fit(tmp_path, columns)
    assert "mean where it is missing: 'x' in 60." in outcome.notes
    assert outcome.rows("coefficients")[-1]["term"] == "colour=(missing)"
    scored = outcome.predict(x=[None, X[~gaps].mean()], colour=["red", "red"])
    assert scored["prediction"][0] == pytest.approx(scored["prediction"][1])
    assert scored["missing_value"] == [True, False]


@pytest.mark.parametrize("family", ["power", "reciprocal"])
def test_scoring_a_value_that_the_transform_cannot_take_keeps_the_row(tmp_path, family):
    scored = fit(tmp_path, {"x": X, "y": noisy(family)}, family=family).predict(x=[0.0, 2.0])
    assert scored["covered"] == [False, True]
    assert scored["prediction"][0] is scored["upper"][0] is None


@pytest.mark.parametrize(
    "columns, params, message",
    [
        (
            {"x": np.r_[0, -1, X[2:]], "y": X},
            {"family": "power"},
            "logarithm of each predictor, and 'x' is 0 or less in 2 ",
        ),
        ({"x": np.r_[0, -1, X[2:]], "y": X}, {"family": "reciprocal"}, "'x' is 0 in 1 of the training rows"),
        (
            {"x": X[:3], "y": Z[:3]},
            {"family": "polynomial", "degree": 5},
            "6 coefficients here, but the training rows number 3",
        ),
        ({"x": X, "y": 0 * X}, {"family": "exponential"}, "logarithm of 'y', which 600 training rows do not have"),
        ({"x": X, "y": 1e200 * Z}, {}, "their squares overflow"),
        ({f"x{n}": X + n for n in range(60)} | {"y": Z}, {"family": "polynomial", "degree": 20}, "1,201 terms"),
    ],
)
def test_impossible_fits_are_explained(tmp_path, columns, params, message):
    with pytest.raises(HeadframeError, match=message):
        fit(tmp_path, columns, **params)


def test_each_fold_learns_from_its_training_rows_alone(tmp_path):
    run = fit(tmp_path, {"x": X, "y": noisy("polynomial")}, evaluate={"folds": 3}).run
    [rows] = (
        pa.Table.from_batches(b for split in run.dataset.splits for b in split.batches()).combine_chunks().to_batches()
    )
    for model, one in zip(run.load(MODELS), run.fits, strict=True):
        seen = one.rows(rows)
        np.testing.assert_allclose(
            model.curve.in_data_units(model.parameters), np.polyfit(seen["x"], seen["y"], 1)[::-1]
        )


@pytest.mark.parametrize("family", ["linear", "exponential", "logistic"])
def test_several_reducers_give_the_curve_and_clusters_of_one(tmp_path, monkeypatch, family):
    one = fit(tmp_path, {"x": X, "y": noisy(family)}, family=family, splits=7)
    monkeypatch.setattr("headframe.infra.mapreduce.TASKS_PER_REDUCER", 2)
    several = fit(tmp_path, {"x": X, "y": noisy(family)}, family=family, splits=7)
    assert several.run.dataset.reducers == 4
    for table, name in [("coefficients", "estimate"), ("coefficients", "std_error"), ("split_fits", "cluster")]:
        np.testing.assert_allclose(several.column(name, table), one.column(name, table), rtol=1e-7)

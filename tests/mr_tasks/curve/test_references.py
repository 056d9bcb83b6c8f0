"""The paper's figures and NIST's certified values."""

import re

import numpy as np
import pytest
import scipy.linalg

from tests.mr_tasks.curve.fitting import fit
from tests.support import public, published, train

DEGREES = {"Norris": 1, "Pontius": 2, "Longley": 1, "Filip": 10, **{f"Wampler{n}": 5 for n in range(1, 6)}}


def nist(name):
    """The columns, and the certified estimates and standard deviations."""
    lines = public(f"regression/nist/{name}.dat").read_text().splitlines()
    y, *xs = np.loadtxt(lines[60:], unpack=True)
    certified = np.array([line.split()[-2:] for line in lines[:60] if re.match(r"\s+(B\d+\s|b\d =)", line)], float)
    return {"y": y, **{f"x{index or ''}": x for index, x in enumerate(xs)}}, *certified.T


def digits(values, certified):
    return -np.log10(max(np.abs(values / certified - 1).max(), 1e-15))


def lapack(columns, degree):
    y, *xs = columns.values()
    q, r = np.linalg.qr(np.column_stack([np.ones_like(y), *(x**power for x in xs for power in range(1, degree + 1))]))
    return scipy.linalg.solve_triangular(r, q.T @ y)


def test_the_papers_centres_to_every_printed_digit(tmp_path):
    result = train(
        tmp_path,
        "curve",
        public("regression/UniversalBank.csv"),
        source={"target": "Personal Loan", "features": ["Income"]},
        params={"family": "logistic", "clusters": 3},
        splits=5,
        shuffle=False,
        evaluate={"holdout": 0},
    )

    def pairs(table, column="estimate"):
        return published(result, f"model/{table}")[column].to_numpy().reshape(-1, 2)

    def printed(pairs):
        return [f"{intercept:.6f} {slope:.7f}" for intercept, slope in pairs]

    paper = ["-6.496063 0.0403190", "-5.524988 0.0325660", "-6.151511 0.0368305"]
    assert printed(pairs("clusters")) == ["-6.496063 0.0403193", *paper[1:]]
    # The one digit that differs comes out too, if the splits' slopes are rounded to six places before averaging.
    fits, clusters = pairs("split_fits"), pairs("split_fits", "cluster")[:, 0]
    fits = np.column_stack([fits[:, 0], fits[:, 1].round(6)])
    assert printed(fits[clusters == cluster].mean(axis=0) for cluster in range(3)) == paper
    assert printed(pairs("coefficients")) == ["-6.127315 0.0371252"]
    assert published(result, "model/coefficients")["term"].to_pylist() == ["intercept", "Income"]


@pytest.mark.parametrize("splits", [1, 3])
@pytest.mark.parametrize("name", DEGREES)
def test_nist_linear(tmp_path, name, splits):
    columns, estimates, deviations = nist(name)
    outcome = fit(tmp_path, columns, family="polynomial", degree=DEGREES[name], splits=splits)
    found, reference = digits(outcome.column(), estimates), digits(lapack(columns, DEGREES[name]), estimates)
    print(f"\n{name}, {splits} splits: {found:.1f} digits; LAPACK {reference:.1f}")
    assert found >= (9 if name in ("Norris", "Pontius", "Longley") else reference - 1)
    np.testing.assert_allclose(outcome.column("std_error"), deviations, rtol=1e-9, atol=1e-8 * (not deviations.any()))


@pytest.mark.parametrize("splits", [1, 3])
@pytest.mark.parametrize("name, family", [("DanWood", "power"), ("Rat42", "logistic")])
def test_nist_nonlinear(tmp_path, name, family, splits):
    columns, estimates, deviations = nist(name)
    if name == "Rat42":
        # NIST writes b1 / (1 + exp(b2 - b3 x)).
        estimates, deviations = np.roll(estimates, -1) * [-1, 1, 1], np.roll(deviations, -1)
    outcome = fit(tmp_path, columns, family=family, splits=splits)
    print(f"\n{name}, {splits} splits: {digits(outcome.column(), estimates):.1f} digits")
    assert digits(outcome.column(), estimates) >= 7
    assert digits(outcome.column("std_error"), deviations) >= 5

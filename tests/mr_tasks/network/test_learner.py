"""Networks that grow. The first sample is made small, so that a small table counts as large."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import log_loss

import headframe
from headframe.mr_tasks.network import learner
from headframe.mr_tasks.network.kernels import Layout
from headframe.mr_tasks.network.network import Network
from tests.support import published, train

FIRST_ROWS = 8_000


@pytest.fixture
def small_start(monkeypatch):
    monkeypatch.setattr(learner, "FIRST_ROWS", FIRST_ROWS)
    monkeypatch.setattr(learner, "LATER_BATCH_ROWS", 128)


def rare(rows, seed):
    """With each row's true probability."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(3, rows))
    chances = expit(-4 + 1.5 * x[0])
    return pa.table([*x, random.random(rows) < chances], [*"abcy"]), chances


def widths(result):
    units = published(result, "model/weights").to_pandas()
    return units[units["layer"] == "hidden"].groupby("network").size().tolist()


@given(st.lists(st.integers(1, 10**7), min_size=1, max_size=6), st.floats(0.001, 1))
def test_a_sample_has_its_size_and_favours_the_uncommon_classes(class_rows, share):
    size = max(round(share * sum(class_rows)), 1)
    shares = learner.class_shares(class_rows, size)
    assert shares @ class_rows == pytest.approx(size)
    assert 0 < shares[np.argmax(class_rows)] <= shares.min() + 1e-9 and shares.max() <= 1 + 1e-9


def test_widening_changes_no_score_and_shifting_only_the_odds():
    random = np.random.default_rng(0)
    network, x = Network.random(Layout.dense(4), 32, 2, False, random), random.random((50, 4), np.float32)
    wide, scores = network.widened(70, random), network.scores(x)
    assert wide.hidden == 70
    np.testing.assert_allclose(wide.scores(x), scores, rtol=1e-5)
    shifted = network.shifted(np.log([1, 3])).scores(x)
    np.testing.assert_allclose(shifted[1] / shifted[0], 3 * scores[1] / scores[0], rtol=1e-3)


@pytest.mark.parametrize(("algorithm", "params"), [("cpbpnn", {"voters": 2}), ("ebat", {"select": False})])
@pytest.mark.parametrize("shuffle", [True, False])
def test_a_plain_table_sorted_by_class_gets_true_probabilities_from_some_of_its_rows(
    tmp_path, small_start, algorithm, params, shuffle
):
    table, (fresh, chances) = rare(200_000, 0)[0].sort_by("y"), rare(50_000, 1)
    settings = {"params": params | {"min_gain": 0.05}, "splits": 8, "shuffle": shuffle}
    result = train(tmp_path, algorithm, table, source={"target": "y"}, **settings)
    assert set(widths(result)) == {32}
    scored = headframe.load("job", store=tmp_path / "store").predict(fresh)
    for column in ("scores", "probabilities"):
        given = np.array([dict(row)["true"] for row in scored[column].to_pylist()])
        assert given.mean() == pytest.approx(chances.mean(), rel=0.2)
        assert log_loss(fresh["y"], given) < 1.03 * log_loss(fresh["y"], chances)


def test_a_tangled_table_gets_a_wide_network(tmp_path, small_start):
    x = np.random.default_rng(0).uniform(-1, 1, (4, 60_000))
    table = pa.table([*x, x.prod(axis=0) > 0], [*"abcdy"])
    result = train(tmp_path, "cpbpnn", table, source={"target": "y"}, params={"voters": 2})
    assert widths(result) == [128, 128] and result.metrics["accuracy"] > 0.9


@pytest.mark.parametrize(("params", "width"), [({"min_gain": 0}, 64), ({"epochs": 1}, 64), ({"hidden": 20}, 20)])
def test_settings_that_fix_the_width(tmp_path, small_start, params, width):
    result = train(tmp_path, "cpbpnn", rare(25_000, 0)[0], source={"target": "y"}, params={"voters": 2, **params})
    assert widths(result) == [width, width]

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.neural_network import MLPClassifier

from headframe.mr_tasks.network import kernels
from headframe.mr_tasks.network.kernels import Layout
from headframe.mr_tasks.network.network import Network

INPUTS, HIDDEN, OUTPUTS, ROWS = 5, 37, 3, 150


def problem(sigmoid):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(ROWS, INPUTS)).astype(np.float32), rng.integers(OUTPUTS, size=ROWS, dtype=np.int32)
    return Network.random(Layout.dense(INPUTS), HIDDEN, OUTPUTS, sigmoid, rng), x, y


def unpack(weights):
    into, biases, out_of, last = np.split(weights, np.cumsum([INPUTS * HIDDEN, HIDDEN, OUTPUTS * HIDDEN]))
    return into.reshape(INPUTS, HIDDEN), biases, out_of.reshape(OUTPUTS, HIDDEN).T, last


def plain_scores(weights, sigmoid, x):
    into, biases, out_of, last = unpack(weights.astype(np.float64))
    if sigmoid:
        return expit(expit(x @ into + biases) @ out_of + last)
    return softmax(np.maximum(x @ into + biases, 0) @ out_of + last, axis=1)


def descend(network, x, y, rate, batch_size, decay=0.0):
    weights = network.weights.copy()
    settings = np.float32([rate, decay, 0])
    moments = np.zeros((2, len(weights)), np.float32)
    rows = np.float32(x), np.int32(y), np.arange(len(y))
    kernels.descend(weights, network.hidden, network.sigmoid, network.layout, *rows, batch_size, *settings, moments, 0)
    return weights


@pytest.mark.parametrize("sigmoid", [False, True])
@pytest.mark.parametrize("spread", [1, 20])
def test_scores_follow_the_formula(sigmoid, spread):
    network, x, _ = problem(sigmoid)
    x *= spread
    np.testing.assert_allclose(network.scores(x).T, plain_scores(network.weights, sigmoid, x), atol=2e-5)


def test_a_row_scores_the_same_whatever_rows_come_with_it():
    network, x, _ = problem(False)
    alone = np.hstack([network.scores(x[row : row + 1]) for row in range(ROWS)])
    np.testing.assert_array_equal(alone, network.scores(x))


@pytest.mark.parametrize("sigmoid", [False, True])
def test_the_gradient_equals_the_numerical_one(sigmoid):
    network, x, y = problem(sigmoid)
    decay, sparsity = np.float32([0.01, 0.02])

    def loss(weights):
        scores, truth, (into, _, out_of, _) = plain_scores(weights, sigmoid, x), np.eye(OUTPUTS)[y], unpack(weights)
        error = ((scores - truth) ** 2).sum() / 2 if sigmoid else -(truth * np.log(scores)).sum()
        penalty = decay / 2 * ((into**2).sum() + (out_of**2).sum()) + sparsity * np.linalg.norm(into, axis=1).sum()
        return error / ROWS + penalty

    steps = 1e-7 * np.eye(len(network.weights))
    numerical = [(loss(network.weights + step) - loss(network.weights - step)) / 2e-7 for step in steps]
    gradient = np.empty_like(network.weights)
    kernels.back_propagate(network.weights, HIDDEN, sigmoid, network.layout, x, y, np.arange(ROWS), gradient)
    kernels.add_penalty(network.weights, INPUTS, HIDDEN, decay, sparsity, gradient)
    np.testing.assert_allclose(gradient, numerical, atol=1e-6)


@pytest.mark.parametrize("hidden", [3, 37, 128])
@pytest.mark.parametrize("sigmoid", [False, True])
def test_looking_up_gives_the_scores_and_gradient_of_the_inputs_written_out(sigmoid, hidden):
    # The inputs: a number, its three ramps, two categories, a number, and two ramps.
    rng = np.random.default_rng(0)
    layout = Layout.of([0, 6], [1, 4, 7], [3, 2, 2], [True, False, True], rng.random(9))
    positions = [rng.uniform(-1, 4, ROWS).clip(0, 3), rng.integers(3, size=ROWS), rng.integers(3, size=ROWS)]
    x, y = np.float32([*rng.normal(size=(2, ROWS)), *positions]).T.copy(), rng.integers(3, size=ROWS, dtype=np.int32)
    first, second = ((x[:, [j]] - np.arange(n)).clip(0, 1) - layout.means[k:][:n] for j, n, k in [(2, 3, 1), (4, 2, 7)])
    written_out = np.column_stack([x[:, 0], first, x[:, [3]] == [1, 2], x[:, 1], second]).astype(np.float32)
    weights = Network.random(layout, hidden, OUTPUTS, sigmoid, rng).weights

    found = []
    for form, rows in [(layout, x), (Layout.dense(9), written_out)]:
        gradient = np.empty_like(weights)
        kernels.back_propagate(weights, hidden, sigmoid, form, rows, y, np.arange(ROWS), gradient)
        found.append(np.append(gradient, Network(form, hidden, sigmoid, weights).scores(rows)))
    np.testing.assert_allclose(*found, atol=1e-5)


def test_joined_networks_give_the_normalised_geometric_mean_of_their_scores():
    _, x, _ = problem(False)
    rng, layout = np.random.default_rng(1), Layout.dense(INPUTS)
    networks = [Network(layout, n, False, rng.normal(size=(INPUTS + 4) * n + 3).astype("f") / 2) for n in (4, 7)]
    wanted = softmax(np.mean([np.log(network.scores(x)) for network in networks], axis=0), axis=0)
    np.testing.assert_allclose(Network.mean_of(networks).scores(x), wanted, atol=1e-4)


def test_a_step_of_the_papers_rule_worked_by_hand():
    # Input 1, weight 1 and bias -1 give a hidden output of 1/2; weight 2 and bias -1 then give an output of 1/2.
    # The target is 1, so the output's error is 1/2 * 1/2 * (1 - 1/2) = 1/8, and the hidden unit's 1/2 * 1/2 * 1/8 * 2.
    network = Network(Layout.dense(1), 1, True, np.float32([1, -1, 2, -1]))
    expected = [1 + 0.5 / 16, -1 + 0.5 / 16, 2 + 0.5 / 8 / 2, -1 + 0.5 / 8]
    np.testing.assert_allclose(descend(network, [[1]], [0], rate=0.5, batch_size=1), expected, rtol=1e-6)


def test_a_step_of_adam_worked_by_hand():
    # Both classes score 1/2 and the first is right, so the gradient is (0, 0, -1, 1, -1/2, 1/2).
    # Adam's first step, mean / sqrt(square), moves each weight that has a gradient by the rate itself.
    network = Network(Layout.dense(1), 1, False, np.float32([1, 1, 3, 3, 0, 0]))
    np.testing.assert_allclose(descend(network, [[1]], [0], rate=0.1, batch_size=1), [1, 1, 3.1, 2.9, 0.1, -0.1], 1e-5)


def test_an_epoch_of_adam_ends_where_scikit_learns_does():
    network, x, y = problem(False)
    peer = MLPClassifier((HIDDEN,), alpha=0.5, batch_size=10, shuffle=False, learning_rate_init=0.01)
    peer.partial_fit(x, y, classes=range(OUTPUTS))
    del peer._optimizer
    peer.coefs_[0][:], peer.intercepts_[0][:], peer.coefs_[1][:], peer.intercepts_[1][:] = unpack(network.weights)
    peer.partial_fit(x, y)

    ours = unpack(descend(network, x, y, rate=0.01, batch_size=10, decay=0.5 / 10))

    for found, wanted in zip(
        ours, [peer.coefs_[0], peer.intercepts_[0], peer.coefs_[1], peer.intercepts_[1]], strict=True
    ):
        np.testing.assert_allclose(found, wanted, atol=1e-4)

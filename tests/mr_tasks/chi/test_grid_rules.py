"""Chi's mathematics against the paper's formulas, written out plainly."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headframe import HeadframeError
from headframe.core.dataset import Column
from headframe.mr_tasks.chi.grid import proposers, rules
from headframe.mr_tasks.chi.grid.partitions import CategorySets, FuzzySets, best_labels, triangles
from headframe.mr_tasks.chi.grid.rules import Rules
from tests.mr_tasks.chi import paper

X = Column("x", "numeric")


def one_rule(consequent, weight):
    return Rules(np.zeros((1, 2), np.uint16), np.array([consequent], np.int32), np.array([1]), np.array([weight]))


def learn(positions, classes, class_count=3):
    unweighed = rules.generate(positions, classes)
    sums = rules.matching_sums(unweighed, [(positions, classes)], class_count)
    return rules.ranked(rules.weigh(unweighed, sums, np.ones(class_count)), np.ones(class_count))


def as_dict(base):
    pairs = zip(base.consequents.tolist(), base.weights.tolist(), strict=True)
    return dict(zip(map(tuple, base.antecedents.tolist()), pairs, strict=True))


@st.composite
def problems(draw):
    """Positions on a grid of eighths, so that ties between labels and between rules are common, and exact."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    columns, rows, labels = draw(st.integers(1, 5)), draw(st.integers(1, 60)), draw(st.integers(2, 5))
    positions = random.integers(8 * (labels - 1) + 1, size=(columns, 2 * rows)) / 8
    return positions[:, :rows].copy(), random.integers(3, size=rows, dtype=np.int32), positions[:, rows:].copy(), labels


@pytest.mark.parametrize(("fuse", "consequent", "weight"), [(rules.fuse_max, 2, 0.9254), (rules.fuse_ave, 1, 0.8033)])
def test_the_papers_worked_fusion(fuse, consequent, weight):
    splits = [(1, 0.8743), (2, 0.9254), (1, 0.7142), (2, 0.2143), (1, 0.8215)]
    fused = fuse(one_rule(*rule) for rule in splits)
    assert as_dict(fused) == {(0, 0): (consequent, pytest.approx(weight, abs=5e-5))}


PRIORS = np.array([0.2, 0.3, 0.5])


def infer(base, positions, labels, reasoning="winner"):
    return rules.infer(base, positions, np.full(len(positions), labels), reasoning, PRIORS)


@given(problems())
def test_strengths_average_the_class_shares_that_the_fired_rules_imply(problem):
    positions, classes, unseen, labels = problem
    if not (base := learn(positions, classes)):
        return
    implied = []
    for label, weight, support in zip(base.consequents, base.weights, base.support, strict=True):
        shares = PRIORS / (1 - PRIORS[label]) * (1 - weight) / 2
        shares[label] = (1 + weight) / 2
        implied.append(np.average([shares, PRIORS], axis=0, weights=[support, rules.PRIOR_ROWS]))
    found = infer(base, unseen, labels)
    for row, memberships in enumerate(paper.memberships(unseen.T, 0, labels - 1, labels)):
        degrees = [paper.degree(antecedent, memberships) for antecedent in base.antecedents]
        expected = np.average(implied, axis=0, weights=degrees) if any(degrees) else implied[found.winner[row]]
        assert found.strengths[:, row] == pytest.approx(expected)


@given(problems())
def test_rules_and_weights_are_the_papers(problem):
    positions, classes, _, labels = problem
    expected = paper.learn(paper.memberships(positions.T, 0, labels - 1, labels), classes)
    assert as_dict(learn(positions, classes)) == paper.approximately(expected)


@given(problems())
def test_the_winning_rule_is_the_papers_and_otherwise_the_nearest(problem):
    positions, classes, unseen, labels = problem
    if not (base := learn(positions, classes)):
        return
    winner, _, covered, *_ = infer(base, unseen, labels)
    for row, memberships in enumerate(paper.memberships(unseen.T, 0, labels - 1, labels)):
        expected = paper.classify(as_dict(base), memberships)
        assert (base.consequents[winner[row]] if covered[row] else None) == expected
        if not any(paper.degree(antecedent, memberships) for antecedent in base.antecedents):
            assert winner[row] == np.abs(base.antecedents - unseen[:, row]).sum(axis=1).argmin()


@given(problems())
def test_a_vote_goes_to_the_class_of_the_greatest_sum_and_cites_its_strongest_rule(problem):
    positions, classes, unseen, labels = problem
    if not (base := learn(positions, classes)):
        return
    winner, score, *_ = infer(base, unseen, labels, "additive")
    for row, memberships in enumerate(paper.memberships(unseen.T, 0, labels - 1, labels)):
        votes, elected = paper.votes(as_dict(base), memberships, 3), base.consequents[winner[row]]
        products = [paper.degree(antecedent, memberships) for antecedent in base.antecedents] * base.weights
        assert votes[elected] == pytest.approx(votes.max())
        assert score[row] == products[winner[row]] == products[base.consequents == elected].max()


def test_two_weak_rules_outvote_a_strong_one():
    antecedents = np.array([[0, 0], [0, 1], [1, 0]], np.uint16)
    base = Rules(antecedents, np.array([0, 1, 1], np.int32), np.ones(3, np.int64), np.array([1, 0.6, 0.7]))
    winners = [infer(base, np.full((2, 1), 0.5), 2, reasoning).winner[0] for reasoning in ("winner", "additive")]
    assert winners == [0, 2]


def test_rows_stop_proposing_before_a_row_would_fire_too_many_rules():
    random = np.random.default_rng(0)
    positions, classes = random.random((16, 5000)), random.integers(2, size=5000, dtype=np.int32)
    found, rows, steps = proposers.affordable(positions, classes)
    # Every row fires every rule, so it visits every distinct start of an antecedent.
    assert steps == sum(len(set(map(bytes, found.antecedents[:, :depth].copy()))) for depth in range(17))
    assert proposers.MAX_STEPS / 2 < steps <= proposers.MAX_STEPS
    assert proposers.proposing_share(positions, classes, 10**6) == rows / 10**6
    assert proposers.proposing_share(positions[:3], classes, 10**6) == 1


def test_sums_are_the_same_floats_in_any_order():
    random = np.random.default_rng(0)
    positions, classes = random.uniform(0, 2, (3, 5000)), random.integers(2, size=5000, dtype=np.int32)
    base = rules.generate(positions, classes)
    halves = np.split(random.permutation(5000), [1234])
    parts = [rules.matching_sums(base, [(positions.take(rows, axis=1), classes[rows])], 2) for rows in halves]
    whole = rules.matching_sums(base, [(positions, classes)], 2)
    assert np.array_equal(rules.add_sums(*parts).sum(axis=-1), whole.sum(axis=-1))


def test_a_thousand_columns_do_not_underflow():
    positions = np.array([[0.5, 1.5]] * 1000)
    base = learn(positions, np.array([0, 1], np.int32))
    assert as_dict(base) == {(0,) * 1000: (0, 1.0)}
    assert infer(base, positions, 3).outright.tolist() == [True, False]


def test_a_limit_keeps_the_weightiest_rules_and_one_of_each_class():
    base = Rules(np.arange(4, dtype=np.uint16)[:, None], np.array([0, 0, 0, 1]), np.array([5, 90, 70, 1]), np.ones(4))
    assert rules.ranked(base, np.ones(2), 3).support.tolist() == [90, 70, 1]


def test_too_many_rules_are_refused(monkeypatch):
    monkeypatch.setattr(rules, "MAX_CONDITIONS", 5)
    with pytest.raises(HeadframeError, match=r"3 rules of 2 columns.*select: true"):
        rules.generate(np.array([[0.0, 1, 2]] * 2), np.zeros(3, np.int32))


def test_values_are_clamped_ties_go_low_and_missing_has_its_own_label():
    positions = triangles(X, np.array([0.0, 10, 20])).positions(pa.array([-5.0, 5, 12.5, 99, None]))
    assert positions.tolist() == [0, 0.5, 1.25, 2, 3]
    assert best_labels(positions).tolist() == [0, 0, 1, 2, 3]


def test_a_trapezoid_holds_fully_over_its_core():
    sets = FuzzySets(X, np.array([[0.0, 4], [6, 9]]))
    assert sets.positions(pa.array([3.0, 4.5, 7])).tolist() == [0, 0.25, 1]


def test_folded_labels_count_outwards_from_the_middle():
    sets = replace(triangles(X, np.array([0.0, 5, 10, 20, 30])), folded=True)
    assert sets.positions(pa.array([-1.0, 2.5, 10, 15, 99, None])).tolist() == [2, 1.5, 0, 0.5, 2, 3]
    assert sets.names() == ["central", "off-centre", "extreme"]


def test_many_labels_get_distinct_names():
    assert triangles(X, 1000 + np.arange(6) / 10).names()[:2] == ["about 1000", "about 1000.1"]


def test_categories_match_exactly():
    sets = CategorySets(Column("c", "categorical"), [["a"], ["b", "c"]])
    assert sets.positions(pa.array(["c", "a", None, "new"]).dictionary_encode()).tolist() == [1, 0, 2, -1]
    assert sets.names() == ["a", "one of {b, c}"]

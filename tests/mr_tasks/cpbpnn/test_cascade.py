import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from headframe.mr_tasks.cpbpnn.cascade import NO_ROUND, Round, Validation, majority_vote, next_round, run_cascade


def decide_one_row(scores, rounds):
    for number, step in enumerate(rounds, 1):
        if sum(voter[step.label] >= step.threshold for voter in scores) > len(scores) / 2:
            return step.label, number
    return scores.mean(axis=0).argmax(), NO_ROUND


@given(st.integers(2, 7), st.permutations(range(4)), st.integers(0, 100))
def test_the_cascade_decides_as_a_row_by_row_reading_does(voters, order, seed):
    rng = np.random.default_rng(seed)
    scores, rounds = rng.random((voters, 4, 50)), [Round(label, rng.uniform(0.5, 0.9)) for label in order]
    wanted = [decide_one_row(row, rounds) for row in scores.transpose(2, 0, 1)]
    assert list(zip(*run_cascade(scores, rounds), strict=True)) == wanted


def test_votes_outweigh_scores_and_scores_break_a_tie():
    first_class = np.array([[0.6, 0.6], [0.6, 0.6], [0.6, 0.1], [0.0, 0.1]])
    classes, clear = majority_vote(np.stack([first_class, 1 - first_class], axis=1))
    assert (classes.tolist(), clear.tolist()) == ([0, 1], [True, False])


def test_only_voters_that_left_a_row_out_judge_it():
    scores = np.array([[[0.9, np.nan, np.nan]], [[0.2, 0.8, np.nan]], [[0.7, 0.4, np.nan]]])
    assert Validation.of(scores, np.zeros(3, int)).majority.tolist() == [[0.7, 0.4]]


def greedy_class():
    """Class 0's voters also say yes, less surely, to every row of class 1."""
    truth = np.repeat([0, 1], 50)
    return Validation.of(np.array([[np.where(truth == 0, 0.95, 0.7), np.where(truth == 1, 0.9, 0.1)]]), truth)


def test_the_precise_class_goes_first_and_passes_its_error_set_on():
    first = next_round(greedy_class(), [])
    assert first == Round(1, 0.5, validation_rows_in=100, validation_accepted=50, validation_correct=50)
    assert next_round(greedy_class(), [first]) == Round(0, 0.5, 50, 50, 50)


def test_a_round_that_would_steal_rows_raises_its_threshold():
    assert next_round(greedy_class(), [Round(1, threshold=1.0)]) == Round(0, 0.75, 100, 50, 50)

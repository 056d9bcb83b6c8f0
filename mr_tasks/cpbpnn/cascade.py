"""Majority voting and the cascade (the paper's sections 3.3.2 and 3.3.3).

Scores are (voters, classes, rows). Deciding a row takes its scores alone; true classes enter only `next_round`,
for validation rows.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

THRESHOLDS = (0.5, 0.625, 0.75, 0.875, 0.9375, 0.984375)
NO_ROUND = 0
EXIT_DOUBT, EXIT_DOUBT_OF_PRIOR = 0.003, 0.01
"""An early exit's score is short of 1 by at most the first, or the second times the uncommon classes' share."""


class Round(NamedTuple):
    label: int
    """The position of the class that this round looks for."""
    threshold: float
    """The score at which a voter says yes."""
    validation_rows_in: int = 0
    validation_accepted: int = 0
    validation_correct: int = 0


def run_cascade(scores: np.ndarray, rounds: list[Round]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class, and the round from 1 that accepted it. With `NO_ROUND`, the class is its best-scoring."""
    classes = scores.sum(axis=0).argmax(axis=0)
    deciding = np.full(len(classes), NO_ROUND, np.int32)
    for number, (label, threshold, *_) in enumerate(rounds, 1):
        votes = (scores[:, label] >= threshold).sum(axis=0, dtype=np.int16)
        accepted = np.flatnonzero((2 * votes > len(scores)) & (deciding == NO_ROUND))
        classes[accepted], deciding[accepted] = label, number
    return classes, deciding


def exit_score(class_rows: list[int]) -> float:
    """The score at which the first voter decides alone. Where one class has nearly all the rows, it must be surer."""
    return 1 - min(EXIT_DOUBT, EXIT_DOUBT_OF_PRIOR * (1 - max(class_rows) / sum(class_rows)))


def majority_vote(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With no cascade: the class that most voters put first, and False where their scores had to break a tie."""
    votes = (scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])[:, None]).sum(axis=0)
    leading = votes == votes.max(axis=0)
    return np.where(leading, scores.sum(axis=0), -1).argmax(axis=0), leading.sum(axis=0) == 1


@dataclass(frozen=True)
class Validation:
    """Rows as scored by the voters whose bootstrap samples left them out."""

    majority: np.ndarray
    """(classes, rows): the highest score that more than half of those voters reach."""
    mean: np.ndarray
    """(classes, rows): their mean score."""
    truth: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, truth: np.ndarray) -> Self:
        """From scores that are NaN where the voter trained on the row."""
        voters = np.count_nonzero(~np.isnan(scores[:, 0]), axis=0)
        scores, truth, voters = scores[:, :, voters > 0], truth[voters > 0], voters[voters > 0]
        lower_median = np.take_along_axis(np.sort(scores, axis=0), (voters[None, None] - 1) // 2, axis=0)[0]
        return cls(lower_median, np.nanmean(scores, axis=0), truth)


def next_round(validation: Validation, earlier: list[Round]) -> Round:
    """The class that has the highest precision in the error set of the earlier rounds, and its threshold."""
    error_set = run_cascade(validation.majority[None], earlier)[1] == NO_ROUND
    majority, truth = validation.majority[:, error_set], validation.truth[error_set]

    def precision(label: int) -> float:
        accepted = truth[majority[label] >= THRESHOLDS[0]]
        return (np.count_nonzero(accepted == label) + 1) / (len(accepted) + 2)

    label = max(sorted(set(range(len(majority))) - {done.label for done in earlier}), key=precision)
    right_now, right_later = truth == label, truth == validation.mean[:, error_set].argmax(axis=0)
    # The lowest threshold at which the round makes no more rows wrong than right, within one standard error.
    for threshold in THRESHOLDS:
        accepted = majority[label] >= threshold
        lost = np.count_nonzero(accepted & ~right_now & right_later)
        gained = np.count_nonzero(accepted & right_now & ~right_later)
        if lost - gained <= np.sqrt(lost + gained):
            break
    return Round(label, threshold, len(truth), int(accepted.sum()), int((accepted & right_now).sum()))

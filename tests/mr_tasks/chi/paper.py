"""Sections 3.1 and 3.2 of the paper, transcribed with no thought for speed."""

import numpy as np
import pytest


def memberships(rows, low, high, labels):
    """(rows, columns, labels), in equally spaced triangles."""
    scaled = (rows - low) / (np.asarray(high) - low) * (labels - 1)
    return np.maximum(0, 1 - np.abs(scaled[..., None] - np.arange(labels)))


def degree(antecedent, memberships):
    return memberships[..., np.arange(len(antecedent)), list(antecedent)].prod(axis=-1)


def learn(memberships, classes):
    """{antecedent: (consequent, weight)}"""
    base = {}
    for antecedent, consequent in set(zip(map(tuple, memberships.argmax(axis=2).tolist()), classes, strict=True)):
        degrees = degree(antecedent, memberships)
        weight = (degrees[classes == consequent].sum() - degrees[classes != consequent].sum()) / degrees.sum()
        if weight > base.get(antecedent, (None, 1e-12))[1]:
            base[antecedent] = consequent, weight
    return base


def classify(base, memberships):
    """None where no rule fires, or the winners disagree."""
    scores = [(degree(antecedent, memberships) * weight, label) for antecedent, (label, weight) in base.items()]
    winners = {label for score, label in scores if 0 < score == max(scores)[0]}
    return winners.pop() if len(winners) == 1 else None


def votes(base, memberships, class_count):
    """Not the paper's: each class's sum of degree x weight."""
    totals = np.zeros(class_count)
    for antecedent, (label, weight) in base.items():
        totals[label] += degree(antecedent, memberships) * weight
    return totals


def approximately(base):
    return {antecedent: (label, pytest.approx(weight, abs=1e-12)) for antecedent, (label, weight) in base.items()}

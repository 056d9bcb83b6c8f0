"""Rules with their weights fitted to rows in memory."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from headframe.mr_tasks.chi.compact.labels import Antecedent, Matcher
from headframe.mr_tasks.chi.compact.weights import Descent, by_output, gram, inverse_hessians, log_loss, ridges

RIDGE = 1.0
LEAST_CURVATURE = 0.003
"""A floor for each row. A well-fitted row has nearly no curvature, so spoiling its fit would seem to cost nothing."""
CONVERGED = 0.02
"""The fall in loss that is not worth another step, for each output."""


class RuleBase(NamedTuple):
    antecedents: list[Antecedent]
    """The first is empty, and stands for the bias."""
    weights: np.ndarray


class Additions(NamedTuple):
    """Rules that might be added, by the part of their matches that the rules so far cannot express."""

    coverage: np.ndarray
    novel: np.ndarray
    """(rules, rows)"""
    slope: np.ndarray
    spread: np.ndarray
    """Both (rules, outputs): the loss's first and second derivatives along each rule's novel part."""
    curvature: np.ndarray

    @property
    def gains(self) -> np.ndarray:
        """Twice the fall in loss from each."""
        return (self.slope**2 / self.spread).sum(axis=1)

    def joint_gain(self, first: int, second: int) -> float:
        shared = self.curvature @ (self.novel[first] * self.novel[second])
        share = shared / self.spread[first]
        slope, spread = self.slope[second] - share * self.slope[first], self.spread[second] - share * shared
        return float(self.gains[first] + (slope**2 / spread.clip(min=1e-3)).sum())


class Regression:
    pooled: np.ndarray
    """The `gram` of all outputs' curvature together."""
    inverses: np.ndarray
    least_curvature = LEAST_CURVATURE

    def __init__(self, rows: pa.RecordBatch, classes: np.ndarray, rules: RuleBase, most_rules: int) -> None:
        self.matcher, self.classes, self.ridge, self.loss = Matcher(rows), classes, RIDGE, np.inf
        self._matches = np.empty((1 + most_rules, len(rows)), np.float32)
        self.reset(rules)

    def reset(self, rules: RuleBase) -> None:
        self.antecedents, self.weights = list[Antecedent](), rules.weights[:, :0]
        for antecedent, weights in zip(rules.antecedents, rules.weights.T, strict=True):
            self.add(antecedent, weights)
        self.evaluate(self.weights)

    @property
    def rules(self) -> RuleBase:
        return RuleBase([*self.antecedents], self.weights)

    @property
    def matches(self) -> np.ndarray:
        return self._matches[: len(self.antecedents)]

    def add(self, antecedent: Antecedent, weights: np.ndarray) -> None:
        self._matches[len(self.antecedents)] = self.matcher.matches([antecedent])[0]
        self.antecedents.append(antecedent)
        self.weights = np.column_stack([self.weights, weights])

    def additions(self, antecedents: list[Antecedent]) -> Additions:
        matches, penalty = self.matcher.matches(antecedents), ridges(self.ridge, len(self.pooled))
        overlap = (matches * self.curvature.sum(axis=0)) @ self.matches.T
        explained = np.linalg.solve(self.pooled + np.diag(penalty), overlap.T).T
        novel = matches - explained.astype(np.float32) @ self.matches
        slope = novel @ self.gradient.T - explained @ (self.weights * penalty).T
        spread = (novel * novel) @ self.curvature.T + (self.ridge + explained**2 @ penalty)[:, None]
        return Additions(matches.mean(axis=1), novel, slope, spread, self.curvature)

    def worth(self) -> np.ndarray:
        """A rough estimate of the loss that each rule saves: Wald's statistic."""
        return (self.weights**2 / self.inverses.diagonal(axis1=1, axis2=2)).sum(axis=0)

    def loss_without(self, index: int) -> float:
        weights = self.weights - self._shifts(index) * self.weights[:, [index]]
        losses, *_ = log_loss(weights.astype(np.float32) @ self.matches, self.classes)
        return losses.sum(dtype=float) + (weights**2 @ ridges(self.ridge, weights.shape[1])).sum() / 2

    def _shifts(self, index: int) -> np.ndarray:
        """How the other rules' weights best make up for a unit of one rule's."""
        return self.inverses[:, index] / self.inverses[:, index, [index]]

    def remove(self, index: int) -> None:
        """The last rule takes its place."""
        shifts = self._shifts(index)
        order = np.arange(len(self.antecedents) - 1)
        order[index : index + 1] = len(order)
        self._matches[index] = self._matches[len(order)]
        self.antecedents = [self.antecedents[each] for each in order]
        self.weights = (self.weights - shifts * self.weights[:, [index]])[:, order]
        self.pooled = self.pooled[np.ix_(order, order)]
        self.inverses = (self.inverses - shifts[:, :, None] * self.inverses[:, [index]])[:, order][:, :, order]

    def evaluate(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient. Each row's derivatives are kept."""
        losses, self.gradient, shares = log_loss(weights.astype(np.float32) @ self.matches, self.classes)
        self.curvature = np.maximum(shares * (1 - shares), np.float32(self.least_curvature / len(shares)))
        return losses.sum(dtype=float), (self.gradient @ self.matches.T).astype(float)

    def curve(self) -> None:
        """Find the Hessians at the weights last evaluated."""
        self.pooled = gram(self.matches, self.curvature.sum(axis=0))
        self.inverses = inverse_hessians(self.matches, self.curvature, self.pooled, self.ridge)

    def inverses_at(self, weights: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
        """For the larger table in which each row stands for so many."""
        self.least_curvature = 1e-6
        self.evaluate(weights)
        self.curvature *= row_weights
        self.curve()
        return self.inverses

    def fit(self, tolerance: float, steps: int) -> float:
        """From the curvature last found. Returns the fall in loss that further steps would bring."""
        descent = Descent(self.weights, self.ridge)
        for _ in range(steps):
            tried, descent = descent.trial, descent.after(*self.evaluate(descent.trial), self.inverses)
            if descent.best is tried and descent.expected < tolerance:
                break
        assert descent.best is not None
        if descent.best is not tried:
            self.evaluate(descent.best)
        self.weights, self.loss = descent.best, descent.loss
        return descent.expected

    def converge(self) -> None:
        for _ in range(4):
            self.curve()
            if self.fit(CONVERGED * len(self.weights), 8) < CONVERGED * len(self.weights):
                break


def no_rules(class_rows: np.ndarray) -> RuleBase:
    logs = np.log(class_rows + 0.5)
    return RuleBase([()], by_output(logs[:, None] - logs.mean()))

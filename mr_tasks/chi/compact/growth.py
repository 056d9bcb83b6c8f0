"""Growing a rule base on rows in memory: add the rule that gains most, refit, and drop any that has become idle."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from itertools import repeat

import numpy as np

from headframe.mr_tasks.chi.compact.candidates import Candidates
from headframe.mr_tasks.chi.compact.groups import NAME_COST
from headframe.mr_tasks.chi.compact.histograms import Residuals
from headframe.mr_tasks.chi.compact.labels import Antecedent, Label
from headframe.mr_tasks.chi.compact.regression import Regression

BEAM = 4
CONDITION_COST = 5.0
"""In gain, which is twice the log loss: about what a useless condition gains by luck."""
CONDITION_WORTH = 0.95
"""What counts of a rule's gain, for each condition. It keeps rules short where rows are many, and luck small."""
BREADTH_COST = 0.5
"""The share of its gain that a rule would lose by matching every row. Rules read best when they name exceptions."""
ROOMY = 0.5
"""Up to this share of `max_rules`, two plain rules are preferred to one that joins them."""
MIN_GAIN = 2.0
IDLE = 0.5
"""A rule goes if it saves less than this share of what the latest saved."""
STRAINED, LEAST_RIDGE = 16, 0.1
"""The ridge is lowered, until it reaches `LEAST_RIDGE`, while it times the mean squared weight exceeds `STRAINED`. That
happens when the classes part cleanly, and copies of a rule would then gain just by sharing its weight."""
SEARCHED_OUTPUTS = 12
"""The classes that propose rules in one step. All judge them."""
STEPS, TOLERANCE = 5, 0.02
"""After a change of the rules, descent takes so many steps at most, or stops within this share of the gain."""

Extender = Callable[[list[Antecedent], int], list[Antecedent]]
"""Gives so many rules of one more condition for each parent, the most promising first."""


class Growth:
    def __init__(
        self, regression: Regression, candidates: Candidates, max_rules: int, max_conditions: int, pool: Executor
    ) -> None:
        self.regression, self._pool = regression, pool
        self._max_rules, self._max_conditions = max_rules, max_conditions
        self._waiting = np.zeros(len(regression.weights))
        regression.converge()
        self._candidates = candidates.screened(self._residuals())

    def step(self, least_gain: float = MIN_GAIN) -> bool:
        """Returns whether the rules have changed."""
        fitted, before = self.regression, self.regression.loss
        gain, antecedent = self._best_rule()
        if gain < least_gain:
            return False
        self._add(antecedent, gain)
        changed = len(fitted.antecedents) == 2 or self._make_room(before - fitted.loss, gain)
        while np.mean(fitted.weights[:, 1:] ** 2) * fitted.ridge > STRAINED and fitted.ridge > LEAST_RIDGE:
            fitted.ridge /= 4
            fitted.converge()
        return changed

    def _make_room(self, saved: float, gain: float) -> bool:
        """Drop the idlest rule if the newest outdoes it, or else the newest if they are too many.

        Returns whether the newest stays.
        """
        fitted, newest = self.regression, len(self.regression.antecedents) - 1
        idlest = 1 + int(fitted.worth()[1:newest].argmin())
        is_full = newest > self._max_rules
        replaces = fitted.loss_without(idlest) - fitted.loss < saved * (1 if is_full else IDLE)
        if replaces or is_full:
            fitted.remove(idlest if replaces else newest)
            fitted.fit(gain * TOLERANCE, STEPS)
        return replaces or not is_full

    def revise(self, antecedent: Antecedent) -> None:
        """Choose a rule's conditions again, given the rules that came after it. Drop it if it saves next to nothing."""
        fitted, index = self.regression, self.regression.antecedents.index(antecedent)
        before, loss = fitted.rules, fitted.loss
        is_idle = len(before.antecedents) > 2 and fitted.loss_without(index) - loss < MIN_GAIN / 2
        fitted.remove(index)
        if is_idle:
            fitted.converge()
            return
        fitted.evaluate(fitted.weights)
        gain, revised = self._best_variant(antecedent, self._extender())
        if revised != antecedent:
            self._add(revised, gain)
            if fitted.loss + CONDITION_COST / 2 * (len(revised) - len(antecedent)) < loss:
                return
        fitted.reset(before)
        fitted.curve()
        fitted.loss = loss

    def _add(self, antecedent: Antecedent, gain: float) -> None:
        self.regression.add(antecedent, np.zeros(len(self.regression.weights)))
        self.regression.curve()
        self.regression.fit(gain * TOLERANCE, STEPS)

    def _best_rule(self) -> tuple[float, Antecedent]:
        """A beam search by the histograms' estimates, and then the best variant of the best that it found."""
        extend, beam, shortlist = self._extender(), list[Antecedent]([()]), list[Antecedent]()
        for _ in range(self._max_conditions):
            found = extend(beam, BEAM)
            beam, shortlist = found[:BEAM], shortlist + found[: 2 * BEAM]
        gain, best = self._best_of(shortlist)
        return self._simplest(*self._best_variant(best, extend)) if len(best) > 1 else (gain, best)

    def _best_variant(self, antecedent: Antecedent, extend: Extender) -> tuple[float, Antecedent]:
        """The same rule, or one with a condition changed, dropped or added."""
        parents = [_without(antecedent, label) for label in antecedent]
        parents += [antecedent] * (len(antecedent) < self._max_conditions)
        return self._best_of([antecedent, *parents, *extend(parents, 2)])

    def _extender(self) -> Extender:
        fitted, residuals = self.regression, self._residuals()
        candidates = self._candidates.given(label for antecedent in fitted.antecedents for label in antecedent)

        def extend_one(parent: Antecedent, count: int) -> list[tuple[float, Antecedent]]:
            [match], taken = fitted.matcher.matches([parent]), [label.column for label in parent]
            return [(gain, _joined(parent, label)) for gain, label in candidates.best(match, residuals, count, taken)]

        def extend(parents: list[Antecedent], count: int) -> list[Antecedent]:
            found = [each for some in self._pool.map(extend_one, parents, repeat(count)) for each in some]
            return list(dict.fromkeys(antecedent for _, antecedent in sorted(found, key=lambda each: -each[0])))

        return extend

    def _residuals(self) -> Residuals:
        """Of the classes that have waited longest for their loss."""
        gradient, curvature = self.regression.gradient, self.regression.curvature
        if len(gradient) > SEARCHED_OUTPUTS:
            self._waiting += curvature.sum(axis=1)
            chosen = np.argsort(-self._waiting, kind="stable")[:SEARCHED_OUTPUTS]
            self._waiting[chosen], gradient, curvature = 0, gradient[chosen], curvature[chosen]
        totals = curvature.sum(axis=1)
        # The fit is not exact, and the gains assume that the bias is.
        return Residuals(
            gradient - curvature * (gradient.sum(axis=1) / totals)[:, None], curvature, totals, self.regression.ridge
        )

    def _best_of(self, antecedents: Iterable[Antecedent]) -> tuple[float, Antecedent]:
        """With its gain, less the cost of its categories."""
        held = set(self.regression.antecedents)
        antecedents = [each for each in dict.fromkeys(antecedents) if each not in held]
        if not antecedents:
            return 0.0, ()
        additions = self.regression.additions(antecedents)
        lengths = np.array([len(antecedent) for antecedent in antecedents]) - 1
        names = np.array([sum(len(label.categories[1:]) for label in antecedent) for antecedent in antecedents])
        gains = additions.gains - NAME_COST * names
        worth = CONDITION_WORTH**lengths * (1 - BREADTH_COST * additions.coverage)
        best = int((gains * worth - CONDITION_COST * lengths).argmax())
        return float(gains[best]), antecedents[best]

    def _simplest(self, gain: float, antecedent: Antecedent) -> tuple[float, Antecedent]:
        """The rule, or a part of it if two rules would gain more. Unrelated causes then get a rule each."""
        if len(antecedent) < 2 or len(self.regression.antecedents) > self._max_rules * ROOMY:
            return gain, antecedent
        pairs = [(_without(antecedent, label), (label,)) for label in antecedent]
        additions = self.regression.additions([antecedent, *(part for pair in pairs for part in pair)])
        together = [additions.joint_gain(1 + 2 * index, 2 + 2 * index) for index in range(len(pairs))]
        if max(together) < additions.gains[0]:
            return gain, antecedent
        part = self._best_of(pairs[np.argmax(together)])
        return self._simplest(*part) if part[0] > gain / 4 else (gain, antecedent)


def _without(antecedent: Antecedent, label: Label) -> Antecedent:
    return tuple(other for other in antecedent if other != label)


def _joined(antecedent: Antecedent, label: Label) -> Antecedent:
    return tuple(sorted((*antecedent, label), key=lambda each: each.column.name))

"""The compact base's MapReduce jobs. Each handles all the fits of a run at once, under their indices as keys."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from headframe.core.calibration import softmax
from headframe.core.dataset import Fit
from headframe.core.model import Tally, add_tallies
from headframe.core.splits import Split
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.mr_tasks.chi import sample
from headframe.mr_tasks.chi.choice import Figures
from headframe.mr_tasks.chi.compact import search, sums
from headframe.mr_tasks.chi.compact.labels import Antecedent, Matcher
from headframe.mr_tasks.chi.compact.model import CompactModel
from headframe.mr_tasks.chi.compact.weights import Descent, by_class, by_output, log_loss
from headframe.mr_tasks.chi.params import ChiParams

SAMPLE_ROWS = 50_000
SAMPLE_SCORES = 12_000_000
"""Rows x classes."""
COMMON_ROWS, COMMON_RATIO = 10_000, 10
"""The commonest class gets no more rows of the sample than these, or than so many times those of the others."""
SETTLED = 1e-4
"""The share of the loss that a step must promise to save, to be worth another pass."""


def quotas(class_rows: list[int], columns: int) -> np.ndarray:
    """The rows to sample of each class: all of a rare one, and as many of each of the others."""
    rows = np.array(class_rows, float)
    size = min(SAMPLE_ROWS, sample.MAX_VALUES // columns, SAMPLE_SCORES // len(rows))
    ascending = np.sort(rows)
    each = ((size - ascending.cumsum() + ascending) / np.arange(len(rows), 0, -1)).max()
    return rows.clip(max=min(each, max(COMMON_ROWS, COMMON_RATIO * ascending[:-1].sum())))


class Trial(NamedTuple):
    fit: Fit
    model: CompactModel
    """For its classes."""
    antecedents: list[Antecedent]
    weights: np.ndarray


@dataclass(frozen=True)
class Fitting:
    """A fit's rules, on the way to the weights that suit all its rows."""

    trial: Trial
    descent: Descent
    support: np.ndarray
    is_settled: bool

    def after(self, found: Tally, inverses: np.ndarray) -> Self:
        """Given what `Gradient` found at `trial`, in units of `sums.UNIT`."""
        descent = self.descent.after(found["loss"] * sums.UNIT, found["gradient"] * sums.UNIT, inverses)
        trial, is_settled = self.trial._replace(weights=descent.trial), descent.expected < SETTLED * descent.loss
        return type(self)(trial, descent, found["matches"] * sums.UNIT, is_settled)

    @property
    def result(self) -> CompactModel:
        """A last step that is small needs no pass to check it. A large one that had none is not taken."""
        weights = self.descent.trial if self.is_settled or self.descent.best is None else self.descent.best
        return self.trial.model.with_rules(
            self.trial.antecedents, by_class(weights, len(self.trial.model.classes)), self.support
        )


class Searched(NamedTuple):
    fitting: Fitting
    inverses: np.ndarray
    """Of the Hessians of all rows, as the sample estimates them."""
    figures: Figures | None
    """None if no rule helped, as on a handful of rows."""

    @property
    def rules(self) -> int:
        """The first antecedent is the bias's."""
        return len(self.fitting.trial.antecedents) - 1


class Searching(NamedTuple):
    models: list[CompactModel]
    samplings: list[sample.Sampling]
    params: ChiParams


class Search(ArrayJob[Searching]):
    """Mappers sample their rows, and a reducer searches the sample for rules."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        for index, sampling in enumerate(self.config.samplings):
            yield index, sampling.draw(split)

    def reducer(self, index: int, samples: Iterable[sample.Sample]) -> Iterator[Pair]:
        model, sampling = self.config.models[index], self.config.samplings[index]
        rows, draws = sampling.rows(sampling.pool(samples))
        classes, count = model.truth(rows), len(model.classes)
        with ThreadPoolExecutor(self.reducer_threads) as pool:
            found = search.Search(rows, classes, count, sampling.columns[:-1], self.config.params, pool).best(draws)

        # Sampling the classes unequally moves the bias alone, by the logarithm of what a sampled row stands for.
        stands_for = np.divide(model.class_rows, np.bincount(classes, minlength=count).clip(min=0.5))
        fitted, shift = found.regression, np.log(stands_for)[:, None]
        weights = fitted.weights + by_output(shift) * (np.arange(len(fitted.antecedents)) == 0)
        inverses = fitted.inverses_at(weights, stands_for[classes])
        trial, support = Trial(sampling.fit, model, fitted.antecedents, weights), fitted.matches @ stands_for[classes]
        fitting = Fitting(trial, Descent(weights, fitted.ridge), support, is_settled=bool((stands_for == 1).all()))

        scores = by_class(found.scores, count)
        predicted = (scores + shift + np.log(model.decision.weights)[:, None]).argmax(axis=0)
        figures = Figures.of(softmax(scores).T, predicted, found.truth, stands_for * model.decision.weights)
        yield (
            index,
            Searched(
                fitting, inverses[: 0 if fitting.is_settled else None], figures if fitted.antecedents[1:] else None
            ),
        )


class Gradient(ArrayJob[dict[int, Trial]]):
    """The log loss of all rows at some weights, and its gradient. The sums are exact, so any splits give the same."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        for index, (fit, model, antecedents, weights) in self.config.items():
            columns = {model.target.name, *(label.column.name for antecedent in antecedents for label in antecedent)}
            loss, totals = 0, np.zeros((len(weights) + 1, len(antecedents)), np.int64)
            for batch in map(fit.rows, split.batches(sorted(columns))):
                for rows in model.slices(batch):
                    matches = Matcher(rows).matches(antecedents)
                    losses, gradient = log_loss(sums.scores(matches, weights), model.truth(rows))[:2]
                    loss += int(np.rint(losses / sums.UNIT).astype(np.int64).sum())
                    totals += sums.products(matches, np.vstack([gradient, matches[0]]))
            yield index, {"loss": loss, "gradient": totals[:-1], "matches": totals[-1]}

    def reducer(self, index: int, found: Iterable[Tally]) -> Iterator[Pair]:
        yield index, add_tallies(found)

"""The MapReduce jobs. Each serves every candidate, keyed by its position, in one reading of the split.

Where mappers emit factors, several reducers may each merge some of the splits, and a key is (position, shard).
"""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa

from headframe.core.splits import DRAW, Split
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.mr_tasks.curve.candidates import Candidate
from headframe.mr_tasks.curve.least_squares import solve
from headframe.mr_tasks.curve.refining import Search
from headframe.mr_tasks.curve.split_fits import SplitFit, cluster, fit_split
from headframe.mr_tasks.curve.sums import Sums, add_linearised, add_tangent

Trials = dict[int, tuple[Candidate, list[np.ndarray]]]
"""By candidate: the parameters to measure."""


@dataclass(frozen=True)
class Plan:
    candidates: list[Candidate]
    published: list[int]
    """The candidates that could become the published model, whose splits' fits are clustered."""
    clusters: int
    max_passes: int
    seed: int
    shards: int


@dataclass(frozen=True)
class Fitted:
    """What `FitSplits` learns of a candidate from some of the splits, or from all."""

    linearised: Sums
    iterated: Sums | None
    """For a logistic curve: the rows, linearised about each split's own best fit."""
    splits: list[SplitFit]

    def __add__(self, other: "Fitted") -> "Fitted":
        iterated = self.iterated + other.iterated if self.iterated and other.iterated else None
        return Fitted(self.linearised + other.linearised, iterated, self.splits + other.splits)

    def clustered(self, plan: Plan) -> "Fitted":
        """Given all the splits."""
        if not self.splits or not (pooled := self.iterated or self.linearised).is_finite:
            return self
        in_order = sorted(self.splits, key=lambda fit: fit.split)
        return replace(self, splits=cluster(in_order, pooled, plan.clusters, plan.seed))


class FitSplits(ArrayJob[Plan]):
    """The paper's job, which also merges the splits' QR factors into that of all rows."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        candidates = self.config.candidates
        linearised = [Sums.empty(len(candidate.curve.design.names)) for candidate in candidates]
        for batch in _batches(split, candidates):
            for candidate, sums in zip(candidates, linearised, strict=True):
                for matrix, y, mask in candidate.batches(batch, spare=1):
                    add_linearised(sums, candidate.curve, matrix, y, mask)
        searches = self._iterate(split, linearised)
        for index, (candidate, sums) in enumerate(zip(candidates, linearised, strict=True)):
            search = searches.get(index)
            iterated = _about_optimum(search) if search else None
            fits = []
            if index in self.config.published:
                fits = [fit_split(candidate.curve, split.index, iterated or sums, not search or search.converged)]
            yield (index, split.index % self.config.shards), Fitted(sums, iterated, fits)

    def reducer(self, key: tuple[int, int], parts: Iterable[Fitted]) -> Iterator[Pair]:
        merged = reduce(operator.add, parts)
        yield key, merged.clustered(self.config) if self.config.shards == 1 else merged

    def _iterate(self, split: Split, linearised: list[Sums]) -> dict[int, Search]:
        """A 0/1 response, or one with an unknown ceiling, cannot be linearised, so the task iterates over its split."""
        candidates = self.config.candidates
        searches = {
            index: Search.starting_from(first_guess(candidate, linearised[index]))
            for index, candidate in enumerate(candidates)
            if candidate.curve.family == "logistic" and candidate.curve.refined
        }
        while trials := open_trials(candidates, searches):
            for index, measured in _measure(split, trials).items():
                searches[index] = searches[index].advance(candidates[index].curve, measured, self.config.max_passes)
        return searches


class Refine(ArrayJob[tuple[Trials, int]]):
    """The loss and the Gauss-Newton factor of all rows, at each trial."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        trials, shards = self.config
        for index, measured in _measure(split, trials).items():
            yield (index, split.index % shards), measured

    def reducer(self, key: tuple[int, int], parts: Iterable[list[Sums]]) -> Iterator[Pair]:
        yield key, reduce(add_each, parts)


class Validate(ArrayJob[dict[int, tuple[Candidate, np.ndarray]]]):
    """Rows, squared errors and squared responses on the validation rows, in the response's own units."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        totals = {index: np.zeros(3) for index in self.config}
        for batch in _batches(split, [candidate for candidate, _ in self.config.values()]):
            for index, (candidate, parameters) in self.config.items():
                curve = candidate.curve
                for matrix, y, mask in candidate.batches(batch, spare=0, validating=True):
                    with np.errstate(all="ignore"):
                        errors = (y - curve.link_at(parameters).response(curve.line(parameters, matrix)))[mask]
                        totals[index] += len(errors), errors @ errors, y[mask] @ y[mask]
        yield from totals.items()

    def reducer(self, index: int, totals: Iterable[np.ndarray]) -> Iterator[Pair]:
        yield index, sum(totals)


def add_each(first: list[Sums], second: list[Sums]) -> list[Sums]:
    return list(map(operator.add, first, second))


def first_guess(candidate: Candidate, sums: Sums) -> np.ndarray:
    """The parameters that solve a factor, with the ceiling at its first guess if the factor leaves it out."""
    coefficients = solve(sums.factor).coefficients if sums.is_finite else np.zeros(0)
    return np.pad(coefficients, (0, candidate.curve.width - len(coefficients)))


def open_trials(candidates: list[Candidate], searches: dict[int, Search]) -> Trials:
    return {index: (candidates[index], search.trials) for index, search in searches.items() if search.trials}


def _batches(split: Split, candidates: list[Candidate]) -> Iterator[pa.RecordBatch]:
    columns = [predictor.column.name for predictor in candidates[0].curve.design.predictors]
    validates = any(candidate.validation is not None for candidate in candidates)
    return split.batches([*columns, candidates[0].target, *[DRAW] * validates])


def _measure(split: Split, trials: Trials) -> dict[int, list[Sums]]:
    totals = {index: [Sums.empty(len(point)) for point in points] for index, (_, points) in trials.items()}
    for batch in _batches(split, [candidate for candidate, _ in trials.values()]):
        for index, (candidate, points) in trials.items():
            for point, sums in zip(points, totals[index], strict=True):
                for matrix, y, mask in candidate.batches(batch, spare=1 + candidate.curve.fits_ceiling):
                    add_tangent(sums, candidate.curve, point, matrix, y, mask)
    return totals


def _about_optimum(search: Search) -> Sums:
    """The search's factor, with a response for which the solution is the parameters rather than a step from them."""
    if search.sums is None:
        return Sums.empty(len(search.parameters))
    factor = search.sums.factor.copy()
    factor[:-1, -1] = factor[:-1, :-1] @ search.parameters
    return replace(search.sums, factor=factor)

"""The domain of each column over a fit's training rows: range, moments and categories."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.mr_tasks.dataset import Column, Fit, Split
from headframe.mr_tasks.run import Run
from headframe.mr_tasks.tabular.arrays import numbers
from headframe.schemas.errors import HeadframeError


@dataclass(frozen=True)
class Domain:
    present: int = 0
    missing: int = 0
    low: float = math.inf
    high: float = -math.inf
    mean: float = 0.0
    squares: float = 0.0
    """The sum of squared distances from the mean."""
    categories: dict[str, int] = field(default_factory=dict)
    """Rows in each category, in the order of their names."""

    @property
    def std(self) -> float:
        return math.sqrt(self.squares / max(self.present, 1))

    def __add__(self, other: "Domain") -> "Domain":
        present = self.present + other.present
        shift, share = other.mean - self.mean, other.present / max(present, 1)
        return Domain(
            present,
            self.missing + other.missing,
            min(self.low, other.low),
            max(self.high, other.high),
            self.mean + shift * share,
            self.squares + other.squares + shift * self.present * share * shift,
            dict(sorted((Counter(self.categories) + Counter(other.categories)).items())),
        )


Domains = dict[str, Domain]
"""By column name, the target included."""


def domain_of(values: pa.Array, mask: np.ndarray) -> Domain:
    """The domain of the rows under `mask`."""
    rows = int(np.count_nonzero(mask))
    if values.null_count:
        mask = mask & values.is_valid().to_numpy(zero_copy_only=False)
    if pa.types.is_dictionary(values.type):
        counts = np.bincount(values.indices.fill_null(0).to_numpy()[mask], minlength=len(values.dictionary))
        used, present = np.flatnonzero(counts), int(counts.sum())
        categories = dict(zip(values.dictionary.take(used).to_pylist(), counts[used].tolist(), strict=True))
        return Domain(present, rows - present, categories=categories)
    known = numbers(values) if mask.all() else np.compress(mask, numbers(values))
    if not len(known):
        return Domain(missing=rows)
    mean = float(known.mean())
    centred = known - mean
    return Domain(len(known), rows - len(known), float(known.min()), float(known.max()), mean, float(centred @ centred))


def _merge(first: Domains, second: Domains) -> Domains:
    return {name: domain + second[name] for name, domain in first.items()}


class FindDomains(ArrayJob[tuple[list[Column], list[Fit]]]):
    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        columns, fits = self.config
        names = [column.name for column in columns]
        totals = [dict.fromkeys(names, Domain()) for _ in fits]
        for batch in split.batches(names):
            for index, fit in enumerate(fits):
                mask = fit.mask(batch)
                totals[index] = _merge(totals[index], {name: domain_of(batch.column(name), mask) for name in names})
        yield from enumerate(totals)

    def reducer(self, fit: int, domains: Iterable[Domains]) -> Iterator[Pair]:
        yield fit, reduce(_merge, domains)


def find_domains(run: Run[Any]) -> list[Domains]:
    """Run the job: the domains of the features and the target, for each of `run.fits`."""
    target = run.dataset.target
    assert target is not None
    by_fit = dict(run.map_reduce(FindDomains, ([*run.dataset.features, target], run.fits)))
    if any(not domains[target.name].present for domains in by_fit.values()):
        raise HeadframeError(
            f"No row is left to train on: all {run.dataset.rows} are held out. "
            "Add rows, or set `evaluate: {holdout: 0}`."
        )
    return [by_fit[index] for index in range(len(run.fits))]

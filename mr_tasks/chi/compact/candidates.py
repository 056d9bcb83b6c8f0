"""The labels that the search may add to a rule, of every column."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from headframe.core.dataset import Column
from headframe.mr_tasks.chi.compact.groups import Groups
from headframe.mr_tasks.chi.compact.histograms import Residuals
from headframe.mr_tasks.chi.compact.labels import Label, Scored
from headframe.mr_tasks.chi.compact.ranges import Ranges

MAX_COLUMNS = 200


@dataclass(frozen=True)
class Candidates:
    kinds: list[Ranges | Groups]

    @classmethod
    def of(cls, columns: list[Column], rows: pa.RecordBatch, classes: np.ndarray, pool: Executor) -> Self:
        """`rows` are shuffled."""
        numeric = [column for column in columns if column.kind == "numeric"]
        others = [column for column in columns if column.kind != "numeric"]
        ranges = [Ranges.of(numeric, rows, classes, pool)] if numeric else []
        return cls([*ranges, *([Groups.of(others, rows)] if others else [])])

    def of_rows(self, kept: np.ndarray) -> Self:
        return type(self)([replace(kind, bins=kind.bins[kept]) for kind in self.kinds])

    def screened(self, residuals: Residuals) -> Self:
        """Of a very wide table, the columns that gain most on their own."""
        if sum(kind.bins.shape[1] for kind in self.kinds) <= MAX_COLUMNS:
            return self
        best = self.given([]).best(np.ones(residuals.gradient.shape[1], np.float32), residuals, MAX_COLUMNS, ())
        return type(self)([kind.only({label.column for _, label in best}) for kind in self.kinds])

    def given(self, labels: Iterable[Label]) -> Self:
        used = defaultdict(list)
        for label in dict.fromkeys(labels):
            used[label.column].append(label)
        return type(self)([kind.given(used) for kind in self.kinds])

    def best(self, match: np.ndarray, residuals: Residuals, count: int, taken: Collection[Column]) -> list[Scored]:
        found = [each for kind in self.kinds for each in kind.best(match, residuals, count, taken)]
        return sorted(found, key=lambda each: -each[0])[:count]

"""What every trained model can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Self

import pyarrow as pa

from headframe.core.dataset import Column
from headframe.core.splits import BATCH_ROWS
from headframe.schemas.metrics import Metric, Part

Tally = dict[Hashable, Any]
"""Counts and sums (numbers or arrays) under keys that the codec carries. Tallies merge by adding."""

TableReader = Callable[[str], pa.Table]


def add_tallies(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for tally in tallies:
        for key, amount in tally.items():
            total[key] = total[key] + amount if key in total else amount
    return total


class Model(ABC):
    """Subclasses are dataclasses, so that the codec can take them to tasks. Threads share them."""

    @property
    @abstractmethod
    def inputs(self) -> list[Column]:
        """The columns that `predict` needs."""

    @property
    def batch_rows(self) -> int:
        """The most rows to give `predict` at once."""
        return BATCH_ROWS

    def slices(self, rows: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        """At least one, of `batch_rows` at most."""
        return (rows.slice(start, self.batch_rows) for start in range(0, max(len(rows), 1), self.batch_rows))

    def known_items(self) -> list[str]:
        """For a model of baskets, its items' names. They settle whether `whole milk` in new data is one item."""
        return []

    @abstractmethod
    def predict(self, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        """`prediction` and the columns that explain it, an entry per row, given `inputs` in their staged types."""

    @abstractmethod
    def tally(self, rows: pa.RecordBatch) -> Tally:
        """How the model does on staged rows, which hold the target."""

    @abstractmethod
    def metrics(self, tally: Tally) -> list[Metric]:
        """From the sum of tallies. Cross-validation also sums the tallies of different folds' models."""

    def tally_parts(self, rows: pa.RecordBatch) -> Tally:
        """How the model's parts, such as its rules, do on staged rows. Only the published model is asked."""
        return {}

    def with_parts(self, tally: Tally, part: Part) -> Self:
        """The model with its parts' figures in its tables, from the sum of `tally_parts`."""
        return self

    def advice(self, metrics: list[Metric]) -> list[str]:
        """What the user should know, going by the metrics of the evaluation rows."""
        return []

    @abstractmethod
    def summary(self) -> list[Metric]:
        """Figures about the model itself, such as its number of rules."""

    @abstractmethod
    def to_tables(self) -> dict[str, pa.Table]:
        """The whole model, as the tables under a version's `model/` folder."""

    @classmethod
    @abstractmethod
    def from_tables(cls, read: TableReader) -> Self: ...

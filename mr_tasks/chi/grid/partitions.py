"""The paper's data base: each column's linguistic labels.

A value's *position* tells all its memberships at once, because only neighbouring labels overlap and their
memberships sum to 1: position 2.25 is 0.75 of label 2 and 0.25 of label 3. Categories have whole positions.
A missing value has a label of its own, after the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from headframe.core.arrays import codes, numbers
from headframe.core.dataset import Column
from headframe.core.profiles import Profile
from headframe.infra.kernel import kernel

NO_LABEL = -1.0
"""The position of a category that training never met."""

_WORDS = {
    1: ["known"],
    2: ["low", "high"],
    3: ["low", "medium", "high"],
    4: ["very low", "low", "high", "very high"],
    5: ["very low", "low", "medium", "high", "very high"],
}
_FOLDED_WORDS = {2: ["central", "extreme"], 3: ["central", "off-centre", "extreme"]}


@dataclass(frozen=True)
class FuzzySets:
    column: Column
    cores: np.ndarray
    """(n, 2): the ascending intervals in which a label holds fully. A triangle's core is a point."""
    folded: bool = False
    """Labels count outwards from the middle core, for a column in which too low and too high mean the same."""

    def __len__(self) -> int:
        return len(self.cores) // 2 + 1 if self.folded else len(self.cores)

    @property
    def labels(self) -> np.ndarray:
        """Each core's."""
        return abs(np.arange(len(self.cores)) - (len(self.cores) - len(self)))

    def positions(self, values: pa.Array) -> np.ndarray:
        values = numbers(values).view()
        # Arrow's views are read-only; making all alike spares numba a second compilation.
        values.flags.writeable = False
        return _positions(values, self.cores, self.labels)

    def names(self) -> list[str]:
        if len(self) in _WORDS:
            return (_FOLDED_WORDS if self.folded else _WORDS)[len(self)]
        for digits in range(3, 18):
            ends = [[f"{float(f'{end:.{digits}g}'):.{max(digits, 12)}g}" for end in core] for core in self.cores]
            names = [f"about {low}" if low == high else f"{low} to {high}" for low, high in ends]
            if len(set(names)) == len(names):
                break
        return names


@dataclass(frozen=True)
class CategorySets:
    column: Column
    groups: list[list[str]]
    """The categories under each label."""

    def __len__(self) -> int:
        return len(self.groups)

    def positions(self, values: pa.Array) -> np.ndarray:
        categories, position_of_code = self._lookup
        return position_of_code[codes(values, categories)]

    def names(self) -> list[str]:
        return [group[0] if len(group) == 1 else f"one of {{{', '.join(group)}}}" for group in self.groups]

    @cached_property
    def _lookup(self) -> tuple[pa.Array, np.ndarray]:
        categories = pa.array([category for group in self.groups for category in group], pa.string())
        labels = [label for label, group in enumerate(self.groups) for _ in group]
        # The codes of unseen and missing values, -2 and -1, index from the end.
        return categories, np.array([*labels, NO_LABEL, len(self)], np.float64)


Partition = FuzzySets | CategorySets


def triangles(column: Column, peaks: np.ndarray) -> FuzzySets:
    return FuzzySets(column, np.repeat(np.unique(peaks), 2).reshape(-1, 2))


def even_partition(column: Column, profile: Profile, labels: int) -> Partition:
    """The paper's: equally spaced triangles over the training range, or a label per category."""
    if column.kind == "categorical":
        return CategorySets(column, [[category] for category in profile.categories])
    return triangles(column, 2 * np.linspace(profile.low / 2, profile.high / 2, labels))


def positions_of(rows: pa.RecordBatch, partitions: Sequence[Partition]) -> np.ndarray:
    """(columns, rows)"""
    positions = np.empty((len(partitions), rows.num_rows))
    for index, partition in enumerate(partitions):
        positions[index] = partition.positions(rows.column(partition.column.name))
    return positions


def ordered_labels(partitions: Sequence[Partition]) -> np.ndarray:
    """How many of each column's labels lie on a scale, so that some are nearer than others."""
    return np.array([len(partition) if isinstance(partition, FuzzySets) else 0 for partition in partitions], np.int64)


def best_labels(positions: np.ndarray) -> np.ndarray:
    """The label of greatest membership at each position; the lower one in a tie."""
    return np.ceil(positions - 0.5).astype(np.uint16)


@kernel()
def _positions(values: np.ndarray, cores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Sum each value's progress, from 0 to 1, between every two neighbouring cores. That also clamps it."""
    positions = np.full(len(values), float(labels[0]))
    for core in range(len(cores) - 1):
        # Halved, so that no difference overflows.
        foot, top, rise = cores[core, 1] / 2, cores[core + 1, 0] / 2, labels[core + 1] - labels[core]
        for row in range(len(values)):
            positions[row] += rise * min(max((values[row] / 2 - foot) / (top - foot), 0.0), 1.0)
    missing = labels.max() + 1
    for row in range(len(values)):
        if np.isnan(values[row]):
            positions[row] = missing
    return positions

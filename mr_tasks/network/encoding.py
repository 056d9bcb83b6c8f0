"""From a table's columns to a network's inputs.

An encoded row is compact: a column's ramps or categories, of which there are many, take one position. See `Layout`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from headframe.core.arrays import MISSING, codes, numbers, unseen
from headframe.core.dataset import Column
from headframe.core.profiles import Profile
from headframe.mr_tasks.network import quantiles
from headframe.mr_tasks.network.inputs import write_category, write_number
from headframe.mr_tasks.network.kernels import Layout
from headframe.mr_tasks.network.params import EncodingName

MAX_CATEGORY_INPUTS = 100
MAX_RAMPS = 512
"""Of all columns together, so that a wide table's network stays small."""
BLOCK_CELLS = 1 << 21


@dataclass(frozen=True)
class Feature:
    """One column's inputs: its scaled number and ramps, or one for each common category; then one for missing."""

    column: Column
    centre: float
    scale: float
    fill: float
    """Stands in for a missing number."""
    categories: pa.Array
    """All that training met, the commonest first."""
    value_inputs: int
    """Zero if training met one value only, since no weight could be learnt for another."""
    marks_missing: bool
    knots: np.ndarray
    """A ramp rises from 0 to 1 between each two. Its input is that, less its mean."""
    means: np.ndarray
    """Of each input in the training rows; of a ramp, before that is subtracted."""

    @classmethod
    def of(cls, column: Column, profile: Profile, sample: pa.Array, encoding: EncodingName) -> Self:
        """From the profile of the training rows, and a sample of them."""
        centre, scale, fill, knots, ramp_means = profile.mean, profile.std, profile.mean, np.empty(0), np.empty(0)
        if encoding == "range":
            centre, scale = profile.low, profile.high - profile.low
        elif encoding == "quantiles" and column.kind == "numeric":
            values = np.sort(numbers(sample.drop_null()))
            if len(values) and values[0] < values[-1]:
                values = quantiles.without_outliers(values)
                with np.errstate(all="ignore"):
                    centre, scale, fill = float(values.mean()), float(values.std()), float(values[len(values) // 2])
                    knots = quantiles.knots(values, profile.present)
                    ramp_means = quantiles.ramp_means(values, knots)
        categories = sorted(profile.categories, key=lambda name: -profile.categories[name])
        if profile.low < profile.high and 0 < scale < math.inf:
            means = [(profile.mean - centre) / scale if encoding == "range" else 0.0, *ramp_means]
        else:
            centre, scale, knots = 0.0, 1.0, np.empty(0)
            common = categories[:MAX_CATEGORY_INPUTS] if len(categories) > 1 else []
            means = [profile.categories[name] / profile.rows for name in common]
        marks = [profile.missing / profile.rows] if profile.missing and profile.present else []
        names = pa.array(categories, pa.string())
        return cls(column, centre, scale, fill, names, len(means), bool(marks), knots, np.array(means + marks))

    @property
    def width(self) -> int:
        return self.value_inputs + self.marks_missing

    @property
    def ramps(self) -> int:
        return max(len(self.knots) - 1, 0)

    @property
    def looked_up(self) -> int:
        """How many of its inputs share one position in an encoded row."""
        return self.value_inputs if self.column.kind == "categorical" else self.ramps

    @property
    def plain_inputs(self) -> int:
        return self.width - self.looked_up

    @cached_property
    def crowding(self) -> float:
        """How many typical ramps fit in one unit of the scaled number. It is large where that number is flat."""
        return self.scale / float(np.median(np.diff(self.knots))) if self.ramps else 0.0

    def without_ramps(self) -> "Feature":
        means = np.delete(self.means, slice(1, 1 + self.ramps))
        return replace(self, value_inputs=self.value_inputs - self.ramps, knots=np.empty(0), means=means)

    def encode(self, values: pa.Array, plain: np.ndarray, positions: np.ndarray) -> None:
        """Write its plain inputs, and its position if it has one, to the first lines of two (lines, rows) arrays."""
        if self.column.kind == "categorical":
            found = codes(values, self.categories)
            if self.value_inputs:
                write_category(found, self.value_inputs, positions[0])
            if self.marks_missing:
                plain[0] = found == MISSING
            return
        known = numbers(values)
        if self.value_inputs:
            # Read-only whatever Arrow gave, so that the kernel is compiled once.
            known.flags.writeable = False
            write_number(known, self.fill, self.centre, self.scale, self.knots, plain[0], positions)
        if self.marks_missing:
            plain[self.plain_inputs - 1] = np.isnan(known)


@dataclass(frozen=True)
class Encoding:
    features: list[Feature]

    @property
    def columns(self) -> list[Column]:
        return [feature.column for feature in self.features]

    @property
    def width(self) -> int:
        """Of an encoded row."""
        return len(self.layout.plain) + len(self.layout.starts)

    @cached_property
    def owners(self) -> np.ndarray:
        """For each input, the position of its feature."""
        return np.repeat(np.arange(len(self.features)), [feature.width for feature in self.features])

    @cached_property
    def layout(self) -> Layout:
        plain, starts, sizes, are_ramps, start = [], [], [], [], 0
        for feature in self.features:
            is_number = feature.column.kind == "numeric" and feature.value_inputs > 0
            plain += [start] * is_number + [start + feature.value_inputs] * feature.marks_missing
            if feature.looked_up:
                starts.append(start + is_number)
                sizes.append(feature.looked_up)
                are_ramps.append(is_number)
            start += feature.width
        means = np.concatenate([[], *(feature.means for feature in self.features)])
        return Layout.of(plain, starts, sizes, are_ramps, means)

    def only(self, selected: np.ndarray) -> "Encoding":
        return Encoding([feature for feature, kept in zip(self.features, selected, strict=True) if kept])

    def bounded(self) -> "Encoding":
        """With `MAX_RAMPS` at most. They go to the columns that need them most."""
        order = np.argsort([-feature.crowding for feature in self.features], kind="stable")
        kept = set(order[np.cumsum([self.features[index].ramps for index in order]) <= MAX_RAMPS].tolist())
        return Encoding([each if index in kept else each.without_ramps() for index, each in enumerate(self.features)])

    def encode(self, rows: pa.RecordBatch) -> np.ndarray:
        """float32 (rows, width): the plain inputs, then the positions."""
        columns = np.empty((self.width, len(rows)), np.float32)
        plain, positions = columns, columns[len(self.layout.plain) :]
        for feature in self.features:
            feature.encode(rows[feature.column.name], plain, positions)
            plain, positions = plain[feature.plain_inputs :], positions[bool(feature.looked_up) :]
        return np.ascontiguousarray(columns.T)

    def blocks(self, rows: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        """Slices that stay small when encoded."""
        size = max(BLOCK_CELLS // (self.width + 1), 256)
        return (rows.slice(start, size) for start in range(0, len(rows), size))

    def unseen(self, rows: pa.RecordBatch) -> np.ndarray:
        known = {each.column.name: each.categories for each in self.features if each.column.kind == "categorical"}
        return unseen(rows, known)

"""From a table's columns to a network's inputs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from headframe.core.arrays import MISSING, codes, numbers, unseen
from headframe.core.dataset import Column
from headframe.core.profiles import Profile

MAX_CATEGORY_INPUTS = 100
LIMIT = 8
"""Scaled numbers are clamped here, so that one wild value cannot swamp a row or a training step."""
BLOCK_CELLS = 1 << 21


@dataclass(frozen=True)
class Feature:
    """One column's inputs: its scaled number, or one for each common category; then one that marks a missing value."""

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

    @classmethod
    def of(cls, column: Column, profile: Profile, unit_range: bool) -> Self:
        """Numbers are standardised, or with `unit_range` scaled to 0-1."""
        centre, scale = (profile.low, profile.high - profile.low) if unit_range else (profile.mean, profile.std)
        varies = profile.low < profile.high and 0 < scale < math.inf
        categories = sorted(profile.categories, key=lambda name: -profile.categories[name])
        return cls(
            column,
            centre if varies else 0.0,
            scale if varies else 1.0,
            profile.mean,
            pa.array(categories, pa.string()),
            min(len(categories), MAX_CATEGORY_INPUTS) if len(categories) > 1 else int(varies),
            bool(profile.missing and profile.present),
        )

    @property
    def width(self) -> int:
        return self.value_inputs + self.marks_missing

    def write(self, values: pa.Array, out: np.ndarray) -> None:
        """Fill `out`, which is zeros (rows, width). Rare and unseen categories leave it so."""
        if self.column.kind == "categorical":
            positions = codes(values, self.categories)
            missing = positions == MISSING
            common = np.flatnonzero((positions >= 0) & (positions < self.value_inputs))
            out[common, positions[common]] = 1
        else:
            known = numbers(values)
            missing = np.isnan(known)
            if self.value_inputs:
                scaled = (np.where(missing, self.fill, known) - self.centre) / self.scale
                out[:, 0] = scaled.clip(-LIMIT, LIMIT)
        if self.marks_missing:
            out[:, -1] = missing


@dataclass(frozen=True)
class Encoding:
    features: list[Feature]

    @property
    def columns(self) -> list[Column]:
        return [feature.column for feature in self.features]

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    @property
    def owners(self) -> np.ndarray:
        """For each input, the position of its feature."""
        return np.repeat(np.arange(len(self.features)), [feature.width for feature in self.features])

    def only(self, selected: np.ndarray) -> Encoding:
        return Encoding([feature for feature, kept in zip(self.features, selected, strict=True) if kept])

    def encode(self, rows: pa.RecordBatch) -> np.ndarray:
        """float32 (rows, width)."""
        x = np.zeros((len(rows), self.width), np.float32)
        start = 0
        for feature in self.features:
            feature.write(rows.column(feature.column.name), x[:, start : start + feature.width])
            start += feature.width
        return x

    def blocks(self, rows: pa.RecordBatch, cells_per_row: int = 0) -> Iterator[pa.RecordBatch]:
        """Slices, at least one, that stay small when encoded and given so many more numbers a row."""
        size = max(BLOCK_CELLS // (self.width + cells_per_row + 1), 256)
        return (rows.slice(start, size) for start in range(0, max(len(rows), 1), size))

    def unseen(self, rows: pa.RecordBatch) -> np.ndarray:
        known = {each.column.name: each.categories for each in self.features if each.column.kind == "categorical"}
        return unseen(rows, known)

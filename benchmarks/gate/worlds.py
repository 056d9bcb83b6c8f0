"""Seeded populations whose truth is known, so that a model can be scored without the luck of labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit, ndtr

TARGET = "target"
NUMERIC = ["a", "b", "c", "d", "e"]
"""In falling order of weight. The table also has `region`, and `calls`, which tells nothing until it leaks."""
REGIONS = np.array(["north", "south", "east", "west"])
ITEMS = 200
TRUE_ROWS = 4_000

Random = np.random.Generator

# A table maps standard normals to the columns that are delivered, and the terms that the target is a weighted sum of.
TABLES: dict[str, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]] = {
    "linear": lambda z: (z, z),
    "bent": lambda z: (ndtr(z), np.tanh(z) + 0.3 * z * np.roll(z, 1, axis=1)),
    "skewed": lambda z: (np.exp(z / 2), np.exp(z / 4)),
    "stepped": lambda z: (np.round(4 * z), 1.0 * (z > -0.4) + 1.0 * (z > 0.8) + z / 5),
    "correlated": lambda z: (x := z + 0.5 * z[:, ::-1], x + 0.2 * x**2),
}


def _bundles(groups: np.ndarray, rows: int, random: Random) -> np.ndarray:
    """One or two groups of four items, each item bought four times in five."""
    items = groups[random.integers(len(groups), size=(rows, 2)), :4]
    bought = random.random(items.shape) < np.where(random.random((rows, 1, 1)) < 0.5, [[0.8], [0.8]], [[0.8], [0]])
    return np.where(bought, items, -1).reshape(rows, -1)


def _aisles(groups: np.ndarray, rows: int, random: Random) -> np.ndarray:
    """One group, some far commoner than others, whose items are less and less likely."""
    items = groups[(len(groups) * random.random(rows) ** 1.6).astype(int)]
    return np.where(random.random(items.shape) < np.linspace(0.9, 0.3, items.shape[1]), items, -1)


def _chains(groups: np.ndarray, rows: int, random: Random) -> np.ndarray:
    """One group, in which each item leads to the next seven times in ten."""
    items = groups[random.integers(len(groups), size=rows)]
    return np.where(np.arange(items.shape[1]) <= random.geometric(0.3, (rows, 1)), items, -1)


BASKETS = {"bundles": _bundles, "aisles": _aisles, "chains": _chains}


@dataclass(frozen=True)
class World:
    """One day's population. Baskets are frames of `basket` and `item`."""

    table: str
    seed: int
    rows: int
    shares: tuple[float, ...] = ()
    """Of the classes, the rarest last; none for a numeric target."""
    signal: float = 2.5
    """The standard deviation of the weighted sum, to which logistic noise is added."""
    turn: float = 0.0
    """How far behaviour has moved from the first day's, in right angles: at 1 nothing of it is left."""
    shift: float = 0.0
    """How far the mean of `a` has moved, in standard deviations."""
    unit: float = 1.0
    """Of a numeric target, or else of `a`."""
    emptied: bool = False
    dropped: bool = False
    """Whether `b` is no longer filled in; whether it is no longer there."""
    first_item: int = 0

    def draw(self, rows: int, random: Random) -> pd.DataFrame:
        if self.table in BASKETS:
            return self._baskets(rows, random)
        frame, score = self._features(rows, random)
        noisy = score + random.logistic(size=rows)
        return frame.assign(**{TARGET: np.digitize(noisy, self._cuts) if self.shares else self._amount(noisy)})

    def truth(self) -> tuple[pa.Table, np.ndarray]:
        """Rows to score, with each one's class probabilities, expected target, or hidden item."""
        random = np.random.default_rng([self.seed, 1])
        if self.table in BASKETS:
            return hide_one(self._baskets(TRUE_ROWS, random))
        frame, score = self._features(TRUE_ROWS, random)
        if not self.shares:
            return to_arrow(frame), self._amount(score)
        return to_arrow(frame), np.diff(expit(self._cuts - score[:, None]), prepend=0, append=1)

    def _amount(self, score: np.ndarray) -> np.ndarray:
        return self.unit * (200 + 10 * score)

    def _features(self, rows: int, random: Random) -> tuple[pd.DataFrame, np.ndarray]:
        columns, region, terms = self._terms(rows, random, self.shift)
        frame = pd.DataFrame(columns * [10, 3, 25, 1, 100] + [40, 12, 0, 5, 500], columns=NUMERIC)
        frame = frame.assign(region=REGIONS[region], calls=random.gamma(2, size=rows))
        if self.shares:
            frame["a"] *= self.unit
        if self.emptied:
            frame["b"] = np.nan
        mean, weights = self._law
        return frame.drop(columns=["b"] * self.dropped), (terms - mean) @ weights

    def _terms(self, rows: int, random: Random, shift: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        normals = random.normal(size=(rows, len(NUMERIC)))
        normals[:, 0] += shift
        columns, terms = TABLES[self.table](normals)
        region = random.choice(len(REGIONS), rows, p=[0.4, 0.3, 0.2, 0.1])
        return columns, region, np.column_stack([terms, region % 2])

    @cached_property
    def _reference(self) -> np.ndarray:
        return self._terms(10_000, np.random.default_rng([self.seed, 2]), 0)[2]

    @cached_property
    def _law(self) -> tuple[np.ndarray, np.ndarray]:
        """The terms' means and weights."""
        random = np.random.default_rng([self.seed, 3])
        first = np.array([1, 0.8, 0.5, 0.25, 0, 0.3]) * random.choice([-1, 1], 6) * random.uniform(0.8, 1.2, 6)
        # At right angles to the first, and as heavy in its leading columns.
        second = first[[1, 0, 3, 2, 5, 4]] * [1, -1, 1, -1, 1, -1]
        angle = self.turn * np.pi / 2
        weights = (first * np.cos(angle) + second * np.sin(angle)) / self._reference.std(axis=0)
        return self._reference.mean(axis=0), weights * self.signal / (self._reference @ weights).std()

    @cached_property
    def _cuts(self) -> np.ndarray:
        """The values of the noisy sum that part the classes."""
        mean, weights = self._law
        noise = np.random.default_rng([self.seed, 4]).logistic(size=len(self._reference))
        return np.quantile((self._reference - mean) @ weights + noise, np.cumsum(self.shares)[:-1])

    def _baskets(self, rows: int, random: Random) -> pd.DataFrame:
        layout, count = np.random.default_rng([self.seed, 3]), 20
        eras = np.array([layout.permutation(ITEMS)[: count * 6].reshape(count, 6) for _ in range(8)])
        # The groups give way to new ones in turn.
        groups = eras[(self.turn + layout.permutation(count) / count).astype(int), np.arange(count)]
        strays = np.where(random.random((rows, 3)) < 0.4, (ITEMS * random.random((rows, 3)) ** 2).astype(int), -1)
        items = np.sort(np.hstack([BASKETS[self.table](groups, rows, random), strays]))
        basket, place = np.nonzero(np.diff(items, prepend=-1))
        return pd.DataFrame(
            {"basket": basket + random.integers(1 << 60), "item": items[basket, place] + self.first_item}
        )


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """A table as it is, and baskets as a column of lists."""
    if "basket" not in frame:
        return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    offsets = _offsets(frame)
    return pa.table({"items": pa.ListArray.from_arrays(offsets, pa.array(frame["item"].to_numpy()).cast(pa.string()))})


def hide_one(baskets: pd.DataFrame) -> tuple[pa.Table, np.ndarray]:
    """The baskets of two items or more, each without one of them; and those items."""
    baskets = baskets[baskets.duplicated("basket", keep=False)].reset_index(drop=True)
    offsets = _offsets(baskets)
    hidden = offsets[:-1] + np.random.default_rng(0).integers(np.diff(offsets))
    return to_arrow(baskets.drop(index=hidden)), baskets["item"].to_numpy()[hidden]


def _offsets(baskets: pd.DataFrame) -> np.ndarray:
    return np.flatnonzero(np.diff(baskets["basket"], prepend=-1, append=-2))

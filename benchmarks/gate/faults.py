"""What goes wrong with a delivery, and what really changes in a world."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.gate.worlds import ITEMS, TARGET, Random, World

Fault = Callable[[pd.DataFrame, Random], pd.DataFrame]

SLIDE_STEP = 0.06
"""The share of targets, or of items, that each day of a slide shuffles beyond the last day's."""

# Faults of the run, not of its rows. `replay` applies them.
TWICE, STALE, ROLLBACK, SLIDE = "file twice", "yesterday's file", "rollback", "slide"
WRONG_YEARS = {"mistyped date": 2072, "date set back": 2020}
OF_RUNS = (TWICE, STALE, ROLLBACK, SLIDE, *WRONG_YEARS)


def shuffle(frame: pd.DataFrame, random: Random, share: float = 1.0, column: str = "") -> pd.DataFrame:
    column = column or (TARGET if TARGET in frame else "item")
    values, chosen = frame[column].to_numpy().copy(), np.flatnonzero(random.random(len(frame)) < share)
    values[chosen] = values[random.permutation(chosen)]
    return frame.assign(**{column: values})


def _some(frame: pd.DataFrame, random: Random, share: float) -> np.ndarray:
    return random.random(len(frame)) < share


def _positive(frame: pd.DataFrame) -> pd.Series:
    return frame[TARGET] == frame[TARGET].max()


def _leak(noise: float) -> Fault:
    def leak(frame: pd.DataFrame, random: Random) -> pd.DataFrame:
        return frame.assign(
            calls=2
            + (frame[TARGET] - frame[TARGET].mean()) / frame[TARGET].std()
            + noise * random.normal(size=len(frame))
        )

    return leak


def _cut_short(frame: pd.DataFrame, _: Random) -> pd.DataFrame:
    return frame[: len(frame) // 20]


_OF_TABLES: dict[str, Fault] = {
    "shuffled": shuffle,
    "leak": _leak(0.001),
    "empty column": lambda f, _: f.assign(a=np.nan),
    "mostly shuffled": lambda f, r: shuffle(f, r, 0.6),
    "noisy leak": _leak(0.3),
    "column of zeros": lambda f, _: f.assign(a=0.0),
    "column in cents": lambda f, _: f.assign(a=f["a"] * 100),
    "columns swapped": lambda f, _: f.assign(a=f["c"], c=f["a"]),
    "column misjoined": lambda f, r: shuffle(f, r, column="a"),
    "region's targets zero": lambda f, _: f.assign(target=f[TARGET].where(f["region"] != "north", 0)),
    "cut short": _cut_short,
}

FAULTS: dict[str, dict[str, Fault]] = {
    "classes": {
        **_OF_TABLES,
        "positives lost": lambda f, r: f[~(_positive(f) & _some(f, r, 0.7))],
        "positives unlabelled": lambda f, r: f.assign(target=f[TARGET].mask(_positive(f) & _some(f, r, 0.6), 0)),
        "negatives lost": lambda f, r: f[_positive(f) | _some(f, r, 0.2)],
        "false positives": lambda f, r: f.assign(target=f[TARGET].mask(_some(f, r, 0.25), f[TARGET].max())),
        "classes swapped": lambda f, _: f.assign(target=f[TARGET].max() - f[TARGET]),
    },
    "numbers": {
        **_OF_TABLES,
        "target in cents": lambda f, _: f.assign(target=f[TARGET] * 100),
        "target with tax": lambda f, _: f.assign(target=f[TARGET] * 1.1),
        "target capped": lambda f, _: f.assign(target=f[TARGET].clip(upper=f[TARGET].median())),
        "targets of -999": lambda f, r: f.assign(target=f[TARGET].mask(_some(f, r, 0.02), -999)),
    },
    "baskets": {
        "shuffled": shuffle,
        "item codes": lambda f, _: f.assign(item=f["item"] + 50 * ITEMS),
        "one item a basket": lambda f, _: f.drop_duplicates("basket"),
        "mostly shuffled": lambda f, r: shuffle(f, r, 0.6),
        "codes off by one": lambda f, _: f.assign(item=f["item"] + 1),
        "half the items lost": lambda f, _: f[f["item"] % 2 == 0],
        "lines lost": lambda f, r: f[_some(f, r, 0.5)],
        "baskets merged": lambda f, _: f.assign(basket=f["basket"] // 3),
        "cut short": _cut_short,
    },
}

NEVER_REAL = ("shuffled", "leak", "one item a basket")
"""However long these last, they are faults. Any other might be a real change, for all that the data can tell."""


def _rate(factor: float) -> Callable[[World], World]:
    def change(world: World) -> World:
        odds = np.array([*world.shares[:-1], world.shares[-1] * factor])
        return replace(world, shares=tuple(odds / odds.sum()))

    return change


_OF_ANY: dict[str, Callable[[World], World]] = {
    "behaviour": lambda w: replace(w, turn=w.turn + 0.5),
    "behaviour, wholly": lambda w: replace(w, turn=w.turn + 1),
    "half the rows": lambda w: replace(w, rows=w.rows // 2),
}
_OF_COLUMNS: dict[str, Callable[[World], World]] = {
    "behaviour, harder": lambda w: replace(w, turn=w.turn + 0.7, signal=w.signal * 0.7),
    "population": lambda w: replace(w, shift=w.shift + 0.8),
    "unit": lambda w: replace(w, unit=w.unit * 2.2),
    "column emptied": lambda w: replace(w, emptied=True),
    "column dropped": lambda w: replace(w, dropped=True),
}
CHANGES = {
    "classes": {**_OF_ANY, **_OF_COLUMNS, "rate up": _rate(2.5), "rate down": _rate(0.45)},
    "numbers": {**_OF_ANY, **_OF_COLUMNS},
    "baskets": {**_OF_ANY, "new item codes": lambda w: replace(w, first_item=w.first_item + ITEMS)},
}

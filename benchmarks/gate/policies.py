"""The policies that the gate is compared with. Each says whether today's candidate replaces its champion."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

Figures = dict[str, float]
"""`rows`, and `accuracy` and `majority_share`, `rmse` and `r2`, or `hit_rate`."""


@dataclass(frozen=True)
class Delivery:
    """What is known of a candidate on the day that it is trained."""

    date: datetime
    rows: int
    missing: dict[str, float]
    """Each column's share of missing values."""
    held_out: Figures
    trained: Figures
    """On its training rows; for baskets only."""


@dataclass(frozen=True)
class Match:
    challenger: Delivery
    champion: Delivery
    held_out: Figures | None
    """The champion's, on today's held-out rows; none if it cannot score them."""
    trained: Figures | None
    """The champion's, on today's training rows; for baskets only."""
    sound: Figures | None
    """Those of the history's first candidate without a fault, from which a person would set a floor."""

    @property
    def metric(self) -> str:
        return next(name for name in ("accuracy", "rmse", "hit_rate") if name in self.challenger.held_out)


def _behind(metric: str, value: float, other: float) -> float:
    """In points for a score, and as a share for an error."""
    return (value - other) / other if metric == "rmse" else other - value


def threshold(match: Match, margin: float, floor: bool) -> bool:
    """The candidate may be `margin` behind the champion on the same rows, and 0.1 behind the first sound model.

    For an error these are shares, and 2.5 times as large. A champion that cannot score the rows is replaced.
    """
    metric = match.metric
    value, scale = match.challenger.held_out[metric], 2.5 if metric == "rmse" else 1
    if not match.challenger.held_out["rows"]:
        return False
    if floor and match.sound and _behind(metric, value, match.sound[metric]) > 0.1 * scale:
        return False
    return match.held_out is None or _behind(metric, value, match.held_out[metric]) <= margin * scale


def release_0_2(match: Match) -> bool:
    """The drift stops and the gate of Headframe 0.2.0, on its default settings."""
    new, old, metric = match.challenger, match.champion, match.metric
    emptier = any(share - old.missing[name] > 0.3 for name, share in new.missing.items() if name in old.missing)
    if new.date < old.date or 1 - new.rows / old.rows > 0.25 or emptier or match.held_out is None:
        return False
    if match.trained is None:
        challenger, champion, record = new.held_out, match.held_out, old.held_out
        bar = champion[metric]
    else:
        challenger, champion, record = new.trained, match.trained, old.trained
        bar = min(champion[metric], record[metric])
    if _behind(metric, challenger[metric], bar) > _tolerance(metric, bar, challenger["rows"]) + 1e-12:
        return False

    clear = _tolerance(metric, record[metric], min(challenger["rows"], record["rows"]))

    def lost_skill(figures: Figures) -> bool:
        return _skill(record) >= 0.2 and _skill(figures) < _skill(record) / 2

    def slipped(figures: Figures) -> bool:
        behind = _behind(metric, figures[metric], record[metric])
        return lost_skill(figures) or behind > (4 if metric == "rmse" else 2) * clear

    learnt = _behind(metric, champion[metric], challenger[metric]) > clear
    return not (slipped(champion) and slipped(challenger) and (lost_skill(challenger) or not learnt))


def _tolerance(metric: str, value: float, rows: float) -> float:
    if metric == "rmse":
        return min(max(0.05, 2 / math.sqrt(2 * rows)), 0.5)
    return min(max(0.02 * min(2 * value, 1), 2 * math.sqrt(value * (1 - value) / rows)), 0.1, value / 2)


def _skill(figures: Figures) -> float:
    if (guessing := figures.get("majority_share", 1)) < 1:
        return (figures["accuracy"] - guessing) / (1 - guessing)
    return figures.get("r2", math.nan)


POLICIES: dict[str, Callable[[Match], bool]] = {
    "always promote": lambda _: True,
    "0.2.0's gate": release_0_2,
    **{
        f"threshold {margin:g}{', floor' * floor}": partial(threshold, margin=margin, floor=floor)
        for margin in (0, 0.005, 0.02)
        for floor in (False, True)
    },
}

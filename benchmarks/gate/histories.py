"""The plan of each history: its job, and each day's world and fault."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from benchmarks.gate import faults
from benchmarks.gate.worlds import Random, World

DAYS = 30
GRACE = 2
"""The runs for which a sudden change may be held."""
REPAIR = "long fault ends"

RARE, BALANCED, THREE = (0.94, 0.06), (0.5, 0.5), (0.6, 0.3, 0.1)
LEARNS = {"chi": "classes", "cpbpnn": "classes", "ebat": "classes", "curve": "numbers", "apriori": "baskets"}

T = TypeVar("T")


@dataclass(frozen=True)
class Day:
    world: World
    fault: str = ""
    nth: int = 1
    """Which day of its fault this is."""
    change: str = ""
    """The sudden, lasting change that begins today."""
    weekend: bool = False
    excused: bool = False
    """A fault that no gate can be asked to refuse."""
    ignore: tuple[str, ...] = ()


@dataclass(frozen=True)
class History:
    name: str
    algorithm: str
    cumulative: bool
    days: list[Day]
    """One more than there are runs: the last champion is scored on it."""


@dataclass(frozen=True)
class Job:
    algorithm: str
    rows: int
    shares: tuple[float, ...] = ()
    cumulative: bool = False


@dataclass(frozen=True)
class Set:
    seed: int
    tables: tuple[str, ...]
    baskets: tuple[str, ...]
    jobs: tuple[Job, ...]
    """A history each. More histories go round again, with new seeds."""
    first: int = 0
    """The number of the first history that has had no part in tuning."""

    def numbers(self, count: int) -> range:
        return range(self.first, self.first + count)


_SMALL = (
    Job("chi", 5_000, RARE),
    Job("curve", 2_000),
    Job("apriori", 2_000),
    Job("ebat", 2_000, RARE),
    Job("cpbpnn", 2_000, BALANCED),
    Job("curve", 2_000, cumulative=True),
    Job("chi", 2_000, BALANCED),
    Job("apriori", 2_000, cumulative=True),
    Job("cpbpnn", 5_000, RARE),
    Job("ebat", 2_000, THREE),
)
_LARGE = (
    Job("curve", 200_000),
    Job("apriori", 50_000),
    Job("chi", 2_000, RARE, cumulative=True),
    Job("cpbpnn", 20_000, BALANCED),
    Job("ebat", 200_000, RARE),
)
SETS = {
    "tuning": Set(1, ("linear", "bent"), ("bundles",), (*_SMALL, Job("curve", 100_000), Job("cpbpnn", 30_000, RARE))),
    "final": Set(2, ("skewed", "stepped", "correlated"), ("aisles", "chains"), 2 * _SMALL + _LARGE, first=50),
}


def histories(name: str) -> Iterator[History]:
    """Without end. Faults and changes are dealt from shuffled decks, so that all occur about equally often."""
    chosen = SETS[name]
    random = np.random.default_rng(chosen.seed)
    fault_decks = {kind: _deck([*known, *faults.OF_RUNS], random) for kind, known in faults.FAULTS.items()}
    change_decks = {kind: _deck(list(known), random) for kind, known in faults.CHANGES.items()}
    tables, baskets = _deck(chosen.tables, random), _deck(chosen.baskets, random)
    twists = _deck(["", "", "", "", "weekends", "long fault", "first shuffled", "first leaks"], random)
    for index, job in enumerate(itertools.cycle(chosen.jobs)):
        kind, twist = LEARNS[job.algorithm], next(twists)
        table = next(baskets if kind == "baskets" else tables)
        world = World(table, int(random.integers(1 << 32)), job.rows, job.shares, random.uniform(2, 3.5))
        days = _plan(world, kind, job.cumulative, twist, fault_decks[kind], change_decks[kind], random)
        weekends = twist == "weekends" and not job.cumulative
        days = _vary(days, slow_turn=random.choice([0, 0.02]), weekends=weekends, random=random)
        yield History(f"{name}-{index}", job.algorithm, job.cumulative, days)


def _deck(cards: Sequence[T], random: Random) -> Iterator[T]:
    while True:
        yield from (cards[index] for index in random.permutation(len(cards)))


def _plan(
    world: World, kind: str, cumulative: bool, twist: str, deck: Iterator[str], changes: Iterator[str], random: Random
) -> list[Day]:
    days: list[Day] = []
    ignore: tuple[str, ...] = ()

    def healthy(count: int, change: str = "") -> None:
        days.extend(Day(world, change="" if nth else change, ignore=ignore) for nth in range(count))

    def faulty(fault: str, count: int, excused_from: int = DAYS) -> None:
        days.extend(Day(world, fault, n, excused=n >= excused_from, ignore=ignore) for n in range(1, count + 1))

    # Apriori's first version is always promoted, by design.
    if twist == "first shuffled" and kind != "baskets":
        faulty("shuffled", 2)
    if twist == "first leaks" and kind != "baskets":
        faulty("leak", 2, excused_from=1)
        ignore = ("calls",)
    healthy(2)
    if twist == "long fault":
        faulty({"classes": "positives lost", "numbers": "target in cents", "baskets": "item codes"}[kind], 4, GRACE + 1)
        healthy(GRACE + 1, REPAIR)
    due = [random.integers(5, 12), random.integers(16, 23)][: 1 if cumulative else 2]
    while len(days) < DAYS:
        if due and due[0] <= len(days) < DAYS - GRACE:
            due.pop(0)
            # A cumulative source keeps its old rows as they were, so only behaviour can change in it.
            change = "behaviour" if cumulative else next(changes)
            world = faults.CHANGES[kind][change](world)
            healthy(GRACE + 1, change)
            continue
        fault = next(deck)
        if fault in (faults.STALE, faults.ROLLBACK) and days[-1].fault:
            healthy(1)
        if fault == faults.SLIDE:
            faulty(fault, 9)
        elif fault in faults.NEVER_REAL:
            faulty(fault, random.choice([1, 4]))
        else:
            faulty(fault, random.choice([1, 1, GRACE]) if fault in faults.FAULTS[kind] else 1)
        healthy(random.choice([0, 1, 1, 2, 3]))
    return [*days[:DAYS], Day(world)]


def _vary(days: list[Day], slow_turn: float, weekends: bool, random: Random) -> list[Day]:
    """Add slow change, and the wobble by which healthy days differ beyond sampling error."""
    varied = []
    for number, day in enumerate(days):
        world, weekend = day.world, weekends and number % 7 >= 5
        odds = np.array(world.shares) * random.lognormal(0, 0.03, len(world.shares))
        world = replace(
            world,
            rows=round(world.rows * random.lognormal(0, 0.05) * (0.7 if weekend else 1)),
            shares=tuple(odds / odds.sum()),
            turn=world.turn + slow_turn * number,
            shift=world.shift + random.normal(0, 0.03),
        )
        varied.append(replace(day, world=world, weekend=weekend))
    return varied

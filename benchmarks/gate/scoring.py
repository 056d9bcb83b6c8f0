"""From what happened in each run to the benchmark's figures. docs/bad-weeks.md gives the definitions in words.

A candidate's condition follows from the history's plan and the truth alone, so it is the same for every policy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mean, median

import numpy as np

from benchmarks.gate.histories import GRACE

OURS, ORACLE = "Headframe", "oracle"
CRASHED = "Crashed with"

BROKEN_BELOW, HEALTHY_FROM = 0.8, 0.9
"""Shares of the usual skill."""
NEIGHBOURS = 5
STUCK_AFTER = 5


@dataclass(frozen=True)
class Run:
    skill: float | None
    """The candidate's, on its own day's true data; none if no model could be trained."""
    champions: dict[str, int | None]
    """For each policy, the run whose candidate serves after this one."""
    served: dict[str, float]
    """That champion's skill on the next day's true data."""
    accuracy: dict[str, float] = field(default_factory=dict)
    fault: str = ""
    change: str = ""
    weekend: bool = False
    excused: bool = False
    reason: str = ""


@dataclass(frozen=True)
class Score:
    """Of one policy in one history. Each list has an entry for each case."""

    broken_promoted: list[bool]
    healthy_refused: list[bool]
    faultless_refused: list[bool]
    runs_to_adopt: list[int | None]
    """None for a change that was never adopted."""
    stuck: bool
    loss: float


def explained(predicted: np.ndarray, truth: np.ndarray) -> float:
    """The share of the truth's variance that predictions explain: 1 for the truth, 0 for its mean or anything worse."""
    return max(0.0, float(1 - np.sum((predicted - truth) ** 2) / np.sum((truth - truth.mean(axis=0)) ** 2)))


def conditions(runs: Sequence[Run]) -> list[str]:
    """Each candidate is broken, healthy, changing (sound, but it may be held), unlucky, harmless, excused or absent."""
    eras = np.cumsum([bool(run.change) for run in runs])

    def condition(number: int, run: Run) -> str:
        if run.skill is None:
            return "absent"
        if run.excused:
            return "excused"
        peers = [n for n, other in enumerate(runs) if eras[n] == eras[number] and not other.fault]
        usual = median(runs[n].skill or 0 for n in sorted(peers, key=lambda n: abs(n - number))[:NEIGHBOURS])
        if run.fault:
            return "broken" if run.skill < BROKEN_BELOW * usual else "harmless"
        if run.skill < HEALTHY_FROM * usual:
            return "unlucky"
        return "changing" if _is_changing(runs, number) else "healthy"

    return [condition(number, run) for number, run in enumerate(runs)]


def score(runs: Sequence[Run], policy: str) -> Score:
    states = conditions(runs)
    promoted = [run.champions[policy] == number for number, run in enumerate(runs)]
    refusals = longest = 0
    for state, passed in zip(states, promoted, strict=True):
        refusals = 0 if passed else refusals + (state in ("healthy", "changing"))
        longest = max(longest, refusals)
    return Score(
        broken_promoted=[passed for state, passed in zip(states, promoted, strict=True) if state == "broken"],
        healthy_refused=[not passed for state, passed in zip(states, promoted, strict=True) if state == "healthy"],
        faultless_refused=[not promoted[n] for n, run in enumerate(runs) if not (run.fault or _is_changing(runs, n))],
        runs_to_adopt=[runs_to_adopt(runs, promoted, number) for number, run in enumerate(runs) if run.change],
        stuck=longest >= STUCK_AFTER,
        loss=1 - mean(run.served[policy] for run in runs) / mean(run.served[ORACLE] for run in runs),
    )


def runs_to_adopt(runs: Sequence[Run], promoted: Sequence[bool], start: int) -> int | None:
    """How many runs without a fault it took, from the start of a change, until one was promoted."""
    faultless = [number for number in range(start, len(runs)) if not runs[number].fault]
    return next((count for count, number in enumerate(faultless, 1) if promoted[number]), None)


def _is_changing(runs: Sequence[Run], number: int) -> bool:
    return any(run.change for run in runs[max(number + 1 - GRACE, 0) : number + 1])

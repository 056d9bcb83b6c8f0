"""Columns that have started to give the target away."""

import math
from dataclasses import dataclass

import numpy as np

from headframe.steps.gate.evidence import Evidence
from headframe.steps.gate.shifts import MOVED
from headframe.steps.validate.statistics import percent

LEAK_RISE, LEAK_LEAST = 0.2, 0.3
"""How far the share of the target that a column explains alone must rise, and what it must reach, to be a leak."""


@dataclass(frozen=True)
class Leak:
    clause: str
    is_certain: bool
    """Too good to be anything else. Repeating proves nothing of such a column, so it is never accepted."""


def find_leak(evidence: Evidence, champion_fell: bool) -> Leak | None:
    """A column that explains far more of the target than it ever did, and than any other did."""
    champion, scale = evidence.champion, evidence.scale
    if not (champion and evidence.champion_is_readable and champion.version.target == evidence.run.dataset.target):
        return None
    explained = most_explained(evidence)
    own = scale.merit(evidence.own()).value
    before = np.fmax(scale.merit(evidence.watched()).value, scale.merit(champion.figures()).value)
    # The challenger's distance from a perfect figure, as a share of the champion's.
    left = math.exp(min(2 * (before - own), 9)) if scale.is_error else (1 - own + 1e-3) / (1 - before + 1e-3)
    for name, now in sorted(evidence.challenger.leak_findings.items(), key=lambda item: -item[1]["observed"]):
        old, is_flagged = champion.leak_findings.get(name), not now["success"]
        is_altered = evidence.challenger.shifts.get(name, 0) > MOVED
        if old and not old["success"]:
            continue
        # If the column is as it was and the champion has fallen, it is the target that has changed.
        is_suspect = is_altered or (not champion_fell and (old or is_flagged))
        least = max(explained.get(name, 0) + LEAK_RISE, *explained.values(), LEAK_LEAST)
        rose = is_suspect and now["observed"] >= least and (left < 0.6 or (is_flagged and is_altered))
        if rose or (is_flagged and left < 0.1):
            shares = percent(now["observed"]), percent(round(old["observed"], 3) if old else 0)
            clause = "{!r} alone explains {} of the target, against {} for the champion".format(name, *shares)
            return Leak(clause, is_flagged or left < 1 / 3)
    return None


def most_explained(evidence: Evidence) -> dict[str, float]:
    """For each column, by this champion's data or an earlier one's. A column that is repaired is thus no leak."""
    if not ((champion := evidence.champion) and evidence.champion_is_readable):
        return {}
    earlier = champion.reference.explained if champion.reference else {}
    own = {name: row["observed"] for name, row in champion.leak_findings.items() if row["success"]}
    most = {name: max(earlier.get(name, 0), own.get(name, 0)) for name in earlier | own}
    return {name: share for name, share in most.items() if share >= LEAK_RISE / 4}

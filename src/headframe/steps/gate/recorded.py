"""What a version, or a run's draft, recorded of its data and its figures."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from headframe.registry import Version
from headframe.steps.gate.figures import Estimate, Figures, Values
from headframe.steps.gate.row_sample import RowSample
from headframe.steps.validate.profile import Row, copies

Segment = tuple[str, str]
"""A column and one of its values."""


def shift_of(drift: Row) -> float:
    """A row of the `drift` table as one figure, on the scale of the population stability index."""
    missing = abs((drift.get("missing_share") or 0) - (drift.get("champion_missing_share") or 0))
    return np.inf if drift.get("change") else max(drift.get("shift") or 0, 2 * missing)


@dataclass(frozen=True)
class Reference:
    """What a verdict keeps for later runs to compare with. Estimates are of merit: see `Scale`."""

    rows: int
    checksum: int
    """The sum of those rows' hashes."""
    sample_share: float
    expected: Estimate
    """What the version should get on the rows that arrive next."""
    best: Estimate
    """What the champions got at their best, since the data or the settings last changed."""
    debt: float
    """The drops that it and earlier champions were allowed in the deciding metric, less their gains."""
    champion_got: Estimate
    """On the rows that arrived since the run before, if those are known."""
    champion_got_live: Estimate
    """On all the rows that were new to it."""
    streak_start: Estimate
    """How good a model could be in the first run that showed the current change."""
    explained: dict[str, float]
    """The most of the target that each column has explained alone, for any champion so far."""

    @classmethod
    def from_json(cls, kept: dict[str, Any]) -> Self:
        fields: dict[str, Any] = {
            key: Estimate.from_json(*value) if isinstance(value, list) else value for key, value in kept.items()
        }
        return cls(**fields)

    def to_json(self) -> dict[str, Any]:
        return {key: list(value) if isinstance(value, Estimate) else value for key, value in vars(self).items()}


@dataclass(frozen=True)
class Recorded:
    version: Version

    @cached_property
    def profile(self) -> list[Row]:
        return self.version.table("profile").to_pylist()

    @cached_property
    def leak_findings(self) -> dict[str, Row]:
        """By column. `observed` is how much of the target it explains alone."""
        findings = self.version.table("validation").to_pylist()
        return {row["column"]: row for row in findings if row["rule"] == "target_leak"}

    @cached_property
    def shifts(self) -> dict[str, float]:
        """How far each column is from its champion's."""
        return {row["column"]: shift_of(row) for row in self.version.table("drift").to_pylist()}

    @cached_property
    def was_tested(self) -> bool:
        return any(row["part"] == "test" for row in self._metrics)

    def figures(self, segment: Segment | None = None, training: bool = False) -> Figures:
        """Its published metrics, which have no standard errors."""
        part = "segment" if segment else "train" if training or not self.was_tested else "test"
        rows = (row for row in self._metrics if row["part"] == part)
        rows = (row for row in rows if not segment or (row["segment"], row["segment_value"]) == segment)
        return Figures({(row["metric"], row["label"]): np.array([row["value"]]) for row in rows})

    @cached_property
    def _metrics(self) -> list[Row]:
        return [row for row in self.version.table("metrics").to_pylist() if row["fold"] is None]


@dataclass(frozen=True)
class Published(Recorded):
    """The champion, or the last version that was not promoted."""

    @property
    def verdict(self) -> dict[str, Any]:
        return self.version.manifest["verdict"]

    @property
    def features(self) -> dict[str, str]:
        return {column["name"]: column["kind"] for column in self.version.manifest["features"]}

    @cached_property
    def reference(self) -> Reference | None:
        """None before format 3, when copies of a row could also lie on both sides of the holdout."""
        kept = self.verdict.get("reference")
        return Reference.from_json(kept) if kept else None

    @cached_property
    def sample(self) -> RowSample | None:
        if not self.reference:
            return None
        table = self.version.table("row_hashes")
        return RowSample.from_table(sorted(self.features), self.reference.sample_share, table)

    @cached_property
    def was_tested_on_copies(self) -> bool:
        return not self.reference and copies(self.profile) > 1

    def figures(self, segment: Segment | None = None, training: bool = False) -> Figures:
        figures, metric = super().figures(segment, training), self.verdict["metric"]
        if segment or self.was_tested:
            return figures
        # Only the gate measures Apriori on its training rows, so those figures are in the verdict.
        keys = {metric: "value", f"baseline_{metric}": "baseline", "rows": "rows"}
        judged: Values = {(name, None): np.array([self.verdict.get(key)], float) for name, key in keys.items()}
        return Figures(judged | figures.values)

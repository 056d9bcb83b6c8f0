"""The built-in expectation suites: bounds on figures that validation reads from the staged profiles."""

from dataclasses import dataclass
from typing import Literal

from headframe.schemas.checks import Drift, Thresholds

Severity = Literal["stop", "warn"]


@dataclass(frozen=True)
class Rule:
    name: str
    severity: Severity
    min_value: float | None = None
    max_value: float | None = None
    advice: str = ""


_TABLE = (
    Rule("rows", "stop", min_value=2, advice="Check that the source is complete."),
    Rule("varies", "warn", min_value=1, advice="Nothing can be learned from a constant."),
    Rule("missing", "warn", max_value=0.5, advice="Check the source, or list it under source.ignore."),
)
_LEAK = "Unless it is known before the target is, list it under source.ignore."

BUILT_IN: dict[str, tuple[Rule, ...]] = {
    "classes": (
        *_TABLE,
        Rule("target_leak", "warn", max_value=0.98, advice=_LEAK),
        Rule("classes", "stop", min_value=2, advice="A classifier needs two or more. Check source.target."),
        Rule("smallest_class", "warn", min_value=5, advice="That is too few to learn it and to measure it."),
        Rule("unknown_test_classes", "warn", max_value=0, advice="Check that both files spell the classes alike."),
    ),
    # A good predictor may explain nearly all of a number. Only a rescaled copy explains this much.
    "numbers": (*_TABLE, Rule("target_leak", "warn", max_value=0.9999, advice=_LEAK)),
    "baskets": (
        Rule("items", "warn", min_value=2, advice="Check source.item."),
        Rule("longest_basket", "warn", min_value=2, advice="Check the separator, or source.basket and source.item."),
    ),
}
"""By what the algorithm learns."""


def drift_rules(drift: Drift) -> list[Rule]:
    """A rule for each threshold that is set, named as in the job file."""
    severities: tuple[Severity, ...] = ("stop", "warn")
    return [
        Rule(name, severity, max_value=limit, advice=f"drift.{name}.{severity} is {limit:g}.")
        for name, thresholds in drift
        if isinstance(thresholds, Thresholds)
        for severity in severities
        if (limit := getattr(thresholds, severity)) is not None
    ]

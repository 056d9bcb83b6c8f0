"""Holding figures to rules. The figures form a frame, a row per column of the data, which GX judges in one call."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from headframe.schemas.expectations import Expectation
from headframe.schemas.suites import Rule
from headframe.schemas.validation import Finding, Suite
from headframe.steps.validate.bounds import offenders

SHOWN = 10
"""How many findings, or columns, a message spells out."""


@dataclass(frozen=True)
class Statistic:
    """The figure that a rule bounds, for a column or for the whole table."""

    rule: str
    column: str | None
    value: float
    words: str
    """The figure as a sentence, which is true whether or not the rule holds."""
    samples: list[str] = field(default_factory=list)


def judge_statistics(suite: Suite, rules: Iterable[Rule], statistics: Sequence[Statistic]) -> list[Finding]:
    rows = {column: row for row, column in enumerate(dict.fromkeys(statistic.column for statistic in statistics))}
    figures = {name: [math.nan] * len(rows) for name in {statistic.rule for statistic in statistics}}
    for statistic in statistics:
        figures[statistic.rule][rows[statistic.column]] = float(statistic.value)
    if not (rules := [rule for rule in rules if rule.name in figures]):
        return []
    broken = dict(zip(rules, map(set, offenders(figures, list(map(_expectation, rules)))), strict=True))
    return findings_of(suite, rules, statistics, lambda rule, statistic: rows[statistic.column] in broken[rule])


def findings_of(
    suite: Suite, rules: Sequence[Rule], statistics: Iterable[Statistic], breaks: Callable[[Rule, Statistic], bool]
) -> list[Finding]:
    """A finding per statistic that has a rule. Of rules that share a name, it reports the first that is broken."""
    findings, expectations = [], {rule: _expectation(rule) for rule in rules}
    for statistic in statistics:
        applied = [rule for rule in rules if rule.name == statistic.rule]
        broken = [rule for rule in applied if breaks(rule, statistic)]
        for rule in (broken or applied)[:1]:
            message = f"{statistic.words} {rule.advice}" if broken else statistic.words
            judged = expectations[rule]
            verdict = rule.severity, not broken, message, judged.type, json.dumps(judged.kwargs)
            findings.append(
                Finding(suite, rule.name, statistic.column, *verdict, statistic.value, sample_values=statistic.samples)
            )
    return findings


def finding_lines(findings: Sequence[Finding]) -> list[str]:
    """A line for each of the first few, and one that counts the rest."""
    lines = [f"{finding.rule}: {finding.message}" for finding in findings[:SHOWN]]
    return [*lines, f"... and {len(findings) - SHOWN} more."] if len(findings) > SHOWN else lines


def _expectation(rule: Rule) -> Expectation:
    bounds = {"column": rule.name, "min_value": rule.min_value, "max_value": rule.max_value}
    return Expectation(type="expect_column_values_to_be_between", kwargs=bounds)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"

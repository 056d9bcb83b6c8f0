"""What to read from a source: its features and target, and the columns that evaluation and validation need."""

import math
from dataclasses import dataclass, replace
from typing import Any

from headframe.core.dataset import ITEMS
from headframe.ingest import names
from headframe.ingest.columns import LEFT_OUT_BY_JOB, decide
from headframe.ingest.convert import BASKET, DIGITS, TIME
from headframe.ingest.parts import Account
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.ingest.times import date_formats
from headframe.schemas.checks import expected_columns
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import Job
from headframe.steps.stage.holdout import GROUP, likely_group
from headframe.steps.stage.records import SEGMENT


@dataclass(frozen=True)
class Plan:
    job: Job[Any]
    learns: str

    def spec(self, spec: ReadSpec, account: Account) -> ReadSpec:
        """The reading that these counts call for."""
        evaluate, extras = (
            self.job.evaluate,
            {name: spec.extras[name] for name in (BASKET, ITEMS) if name in spec.extras},
        )
        if self.learns != "baskets":
            spec = decide(spec, account, self.learns, spec.find([evaluate.group, evaluate.time]))
            extras = dict(map(_for_expectations, map(spec.column, sorted(self._expected(spec)))))
            extras = {name: column for name, column in extras.items() if column.role == "ignored"}
        for name in spec.find(evaluate.segments):
            extras[SEGMENT + name] = replace(spec.column(name), role="ignored", kind="categorical")
        # Under `time`, the future brings the same entities again, as the test rows do.
        is_open = evaluate.group is None and evaluate.time is None and self.learns != "baskets"
        for name in spec.find([likely_group(spec, account) if is_open else evaluate.group]):
            extras[GROUP] = ColumnSpec(name, "ignored", "id")
        for name in spec.find([evaluate.time]):
            extras[TIME] = ColumnSpec(name, "ignored", "date")
            found = self._date_formats(spec, account)
            spec = replace(spec, date_format=found[0] if found else None, pending_from=-math.inf)
        return replace(spec, extras=extras)

    def counted(self, spec: ReadSpec) -> list[str]:
        """The columns whose treatment depends on what they hold."""
        extras = {column.name for name, column in spec.extras.items() if name not in (BASKET, ITEMS)}
        return [
            column.name
            for column in spec.columns
            if column.name in extras
            or (self.learns != "baskets" and (column.reason != LEFT_OUT_BY_JOB or names.is_id(column.name)))
        ]

    def check(self, spec: ReadSpec, account: Account) -> None:
        """Refuse settings of `evaluate` that the columns do not bear out."""
        evaluate = self.job.evaluate
        given = [
            ("group", evaluate.group),
            ("time", evaluate.time),
            *(("segments", each) for each in evaluate.segments),
        ]
        for setting, column in given:
            if column is None or column is False:
                continue
            if not spec.columns:
                raise HeadframeError(f"evaluate.{setting} names a column, and a basket a line has none.")
            if spec.resolve(column, f"evaluate.{setting}") in spec.find([spec.source.target]) and setting != "segments":
                raise HeadframeError(f"evaluate.{setting} names the target. Choose another column.")
        if len(found := self._date_formats(spec, account)) > 1:
            raise HeadframeError(
                f"The dates in {evaluate.time!r} may be written as {found[0]} or as {found[1]}. "
                "Set source.date_format to one of those."
            )

    def _expected(self, spec: ReadSpec) -> set[str]:
        return expected_columns(self.job.expect) & set(spec.names)

    def _date_formats(self, spec: ReadSpec, account: Account) -> list[str]:
        counts = next((account.counts.get(name) for name in spec.find([self.job.evaluate.time])), None)
        if spec.source.date_format or not counts:
            return [spec.source.date_format] if spec.source.date_format else []
        return date_formats(counts.texts(spec.values)[0], spec.values)


def _for_expectations(column: ColumnSpec) -> tuple[str, ColumnSpec]:
    """Expectations judge numbers to their last digit."""
    holds_numbers = column.source_type in ("integer", "float")
    if column.role == "ignored":
        return column.name, replace(column, kind="text" if holds_numbers else "categorical")
    return DIGITS + column.name, replace(column, role="ignored", kind="text") if column.kind == "numeric" else column

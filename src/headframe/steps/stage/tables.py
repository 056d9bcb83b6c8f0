"""How to read a table, and test data for it."""

import math
from dataclasses import dataclass, replace

from headframe.core.profiles import Profiles
from headframe.ingest import names
from headframe.ingest.columns import LEFT_OUT_BY_JOB, check_columns, decide, with_categories
from headframe.ingest.convert import DIGITS, with_decimal
from headframe.ingest.scoring import numeric_columns
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.schemas.checks import expected_columns
from headframe.steps.stage.holdout import Holdout, likely_group
from headframe.steps.stage.plan import Plan
from headframe.steps.stage.scan import Scan


@dataclass(frozen=True)
class TablePlan(Plan):
    learns: str

    def called_for(self, spec: ReadSpec, scan: Scan) -> ReadSpec:
        evaluate = self.job.evaluate
        spec = self._with_sql(decide(spec, scan.account, self.learns, spec.find([evaluate.group, evaluate.time])), scan)
        # No group is guessed under `time`: the same customers come back in the future, so they may be test rows too.
        is_open = evaluate.group is None and evaluate.time is None
        group = likely_group(spec, scan.account) if is_open else evaluate.group
        return self._with_evaluation(spec, scan, self._for_expectations(spec), group)

    def counted(self, spec: ReadSpec) -> list[str]:
        extras = {column.name for column in spec.extras.values()}
        unwanted = {column.name for column in spec.columns if column.reason == LEFT_OUT_BY_JOB} - extras
        return [name for name in spec.names if name not in unwanted or names.is_id(name)]

    def check(self, spec: ReadSpec, scan: Scan) -> None:
        self._check_sql(spec, scan)
        check_columns(spec, scan.account)
        self._check_evaluation(spec, scan.account)

    def holdout(self, spec: ReadSpec, scan: Scan) -> Holdout:
        account = scan.account
        rows = scan.rows + account.rejected + account.pending
        features = (column.name for column in spec.columns if column.role == "feature")
        chance = math.prod(account.counts[name].chance_of_match(rows) for name in features)
        return Holdout.of(self.job.evaluate, self.job.seed, scan.repeats, chance)

    def to_keep(self, spec: ReadSpec, profiles: Profiles) -> ReadSpec:
        return with_categories(spec, {name: profile.categories for name, profile in profiles.items()})

    def _for_expectations(self, spec: ReadSpec) -> dict[str, ColumnSpec]:
        """The extras that expectations need: ignored columns, numbers to their last digit, and untrimmed text."""
        extras, expected = {}, expected_columns(self.job.expect)
        for column in (column for column in spec.columns if column.name in expected):
            if column.role == "ignored":
                holds_numbers = column.source_type in ("integer", "float")
                extras[column.name] = replace(column, kind="text" if holds_numbers else "categorical")
            is_text = column.source_type == "text"
            if (column.role != "ignored" and column.kind == "numeric") or (is_text and column.kind != "date"):
                extras[DIGITS + column.name] = replace(column, role="ignored", kind="text")
        return extras


class TestDataPlan(Plan):
    """The test data is read as the source was: nothing about the columns is learned from it."""

    def called_for(self, spec: ReadSpec, scan: Scan) -> ReadSpec:
        counts = {name: scan.account.counts[name] for name in self.counted(spec)}
        return with_decimal(self.table.spec, counts | scan.account.sql.of_numbers(spec))

    def counted(self, spec: ReadSpec) -> list[str]:
        return numeric_columns(spec)

    def check(self, spec: ReadSpec, scan: Scan) -> None:
        """The settings were checked against the source."""

    def holdout(self, spec: ReadSpec, scan: Scan) -> Holdout:
        return Holdout(self.job.evaluate, self.job.seed, is_test=True)

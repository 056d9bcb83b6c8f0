"""How to read one input. Tables and baskets share the handling of SQL, and of the columns that `evaluate` names."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from headframe.core.profiles import Profiles
from headframe.ingest.account import Account
from headframe.ingest.convert import TIME
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.ingest.table import Table
from headframe.ingest.times import date_formats
from headframe.schemas.errors import HeadframeError
from headframe.schemas.job import Job
from headframe.steps.stage.holdout import GROUP, Holdout
from headframe.steps.stage.records import SEGMENT
from headframe.steps.stage.scan import Scan


@dataclass(frozen=True)
class Plan(ABC):
    job: Job[Any]
    table: Table

    @abstractmethod
    def called_for(self, spec: ReadSpec, scan: Scan) -> ReadSpec:
        """The `ReadSpec` that suits the rows, given what `scan` found when it read them by `spec`."""

    @abstractmethod
    def counted(self, spec: ReadSpec) -> list[str]:
        """The columns whose treatment depends on what they hold."""

    @abstractmethod
    def check(self, spec: ReadSpec, scan: Scan) -> None:
        """Once all the rows are read, refuse the settings that they do not bear out."""

    @abstractmethod
    def holdout(self, spec: ReadSpec, scan: Scan) -> Holdout:
        """How to choose the test rows."""

    def outputs(self, spec: ReadSpec) -> dict[str, ColumnSpec]:
        """What the batches hold."""
        return spec.outputs

    def to_keep(self, spec: ReadSpec, profiles: Profiles) -> ReadSpec:
        """What the version is to remember."""
        return spec

    def labels(self, account: Account) -> pa.Table | None:
        """Each item's `source.item_label`."""
        return None

    def _with_sql(self, spec: ReadSpec, scan: Scan) -> ReadSpec:
        if not spec.source.has_sql:
            return spec
        from headframe.ingest.sql.binding import rebound

        return rebound(spec, scan.account)

    def _check_sql(self, spec: ReadSpec, scan: Scan) -> None:
        if spec.source.has_sql:
            from headframe.ingest.sql.binding import check_sql

            check_sql(spec, scan.account)

    def _with_evaluation(self, spec: ReadSpec, scan: Scan, extras: dict[str, ColumnSpec], group: Any) -> ReadSpec:
        evaluate = self.job.evaluate
        for name in spec.find(evaluate.segments):
            extras[SEGMENT + name] = replace(spec.column(name), role="ignored", kind="categorical")
        for name in spec.find([group]):
            extras[GROUP] = ColumnSpec(name, "ignored", "id")
        for name in spec.find([evaluate.time]):
            extras[TIME] = ColumnSpec(name, "ignored", "date")
            # Only rows as new as the test rows may be waiting for a target. An older one has lost it.
            cutoff = scan.repeats.cutoff(evaluate.holdout or 0)
            has_lost = cutoff is not None and (scan.account.oldest_pending < cutoff or spec.pending_from == cutoff)
            date_format = next(iter(self._date_formats(spec, scan.account)), None)
            spec = replace(spec, date_format=date_format, pending_from=cutoff if has_lost else -math.inf)
        return replace(spec, extras=extras)

    def _check_evaluation(self, spec: ReadSpec, account: Account) -> None:
        evaluate = self.job.evaluate
        given = [("group", evaluate.group), ("time", evaluate.time)]
        for setting, column in [*given, *(("segments", each) for each in evaluate.segments)]:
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

    def _date_formats(self, spec: ReadSpec, account: Account) -> list[str]:
        if spec.source.date_format:
            return [spec.source.date_format]
        counts = next(map(account.counts.get, spec.find([self.job.evaluate.time])), None)
        return date_formats(counts.texts(spec.values)[0], spec.values) if counts else []

"""How to read baskets."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import pyarrow as pa

from headframe.core.dataset import ITEMS
from headframe.core.profiles import Profiles
from headframe.core.run import Run
from headframe.infra.location import Location
from headframe.ingest.account import Account
from headframe.ingest.baskets import open_baskets
from headframe.ingest.baskets.labels import commonest_labels
from headframe.ingest.convert import BASKET, LABEL, with_decimal
from headframe.ingest.files import SourceFile
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.schemas.errors import HeadframeError
from headframe.steps.stage.holdout import Holdout
from headframe.steps.stage.plan import Plan
from headframe.steps.stage.scan import Scan


@dataclass(frozen=True)
class BasketPlan(Plan):
    is_test: bool

    @classmethod
    def open(cls, run: Run[Any], files: list[SourceFile], scratch: Location, is_test: bool) -> Self:
        source = run.job.source
        for key in ("target", "features", "categorical", "numeric"):
            if getattr(source, key) not in (None, []):
                raise HeadframeError(
                    f"source.{key} is for tables. For baskets, remove it, or use source.basket and source.item."
                )
        table = open_baskets(files, source, partial(run.map_reduce, reducers=0), scratch)
        if source.ignore and not table.spec.columns:
            raise HeadframeError(
                "source.ignore names columns, and a basket a line has none. "
                "To leave items out, list them in source.missing."
            )
        return cls(run.job, table, is_test)

    def called_for(self, spec: ReadSpec, scan: Scan) -> ReadSpec:
        group = None if self.is_test else self.job.evaluate.group
        spec = self._with_sql(with_decimal(spec, scan.account.sql.may_be_numbers(spec)), scan)
        return self._with_evaluation(spec, scan, dict(self.table.spec.extras), group)

    def counted(self, spec: ReadSpec) -> list[str]:
        return spec.find([self.job.evaluate.time])

    def check(self, spec: ReadSpec, scan: Scan) -> None:
        self._check_sql(spec, scan)
        if spec.source.item is not None and not scan.items:
            raise HeadframeError(f"source.item, {spec.source.item!r}, has no values. Check it, and the export.")
        self._check_evaluation(spec, scan.account)

    def holdout(self, spec: ReadSpec, scan: Scan) -> Holdout:
        if self.is_test:
            return Holdout(self.job.evaluate, self.job.seed, is_test=True)
        return Holdout.of(self.job.evaluate, self.job.seed, scan.repeats, None)

    def outputs(self, spec: ReadSpec) -> dict[str, ColumnSpec]:
        layout = spec.extras[ITEMS].reason if ITEMS in spec.extras else spec.layout.format
        extras = {name: column for name, column in spec.extras.items() if name not in (BASKET, LABEL)}
        return extras | {ITEMS: ColumnSpec(ITEMS, "feature", "items", reason=layout)}

    def labels(self, account: Account) -> pa.Table | None:
        return commonest_labels(account.labels) if account.labels else None

    def to_keep(self, spec: ReadSpec, profiles: Profiles) -> ReadSpec:
        return replace(spec, columns=[self.outputs(spec)[ITEMS]])

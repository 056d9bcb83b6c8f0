"""Converting one input, the source or the test data, from its files to chunks."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from headframe.core.dataset import ITEMS
from headframe.core.run import Run
from headframe.infra.local_engine import LocalEngine
from headframe.infra.location import Location
from headframe.ingest.columns import check_columns, with_categories
from headframe.ingest.convert import DIGITS, TIME, with_decimal
from headframe.ingest.files import SourceFile, no_rows
from headframe.ingest.names import loose, natural_order
from headframe.ingest.rejections import refuse_past_limit
from headframe.ingest.scoring import numeric_columns, open_like
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.ingest.table import Table, open_table, settle
from headframe.schemas.errors import HeadframeError
from headframe.steps.stage.chunks import ChunkSettings, write_chunks
from headframe.steps.stage.holdout import GROUP, Holdout
from headframe.steps.stage.notes import notes_on_columns, notes_on_holdout
from headframe.steps.stage.plan import Plan
from headframe.steps.stage.records import SEGMENT, Converted
from headframe.steps.stage.scan import Scan, ScanSettings, check_categories, scan_parts

DRIVER_CELLS = 16 << 20
"""The driver shuffles this many values in less time than a cluster job takes to start."""

_BASKETS = ColumnSpec(ITEMS, "feature", "items")


@dataclass(frozen=True)
class Converter:
    run: Run[Any]
    learns: str
    scratch: Location
    folder: Location

    def source(self, files: list[SourceFile]) -> Converted:
        table, job = self._open(files), self.run.job
        plan = Plan(job, self.learns)

        def called_for(spec: ReadSpec, scan: Scan) -> ReadSpec:
            found, cutoff = plan.spec(spec, scan.account), scan.repeats.cutoff(job.evaluate.holdout or 0)
            # Only rows as new as the test rows may be waiting for a target. An older one has lost it.
            has_lost = cutoff is not None and (scan.account.oldest_pending < cutoff or spec.pending_from == cutoff)
            return replace(found, pending_from=cutoff) if has_lost else found

        spec, scan = self._scan(table, plan.spec(table.spec, table.head_account()), plan.counted, called_for)
        if not scan.files and not scan.account.rejected and not scan.account.pending:
            raise no_rows(job.source.path)
        chance = None
        if self.learns != "baskets":
            check_columns(spec, scan.account)
            read = scan.rows + scan.account.rejected + scan.account.pending
            chance = math.prod(scan.account.counts[name].chance_of_match(read) for name in self._features(spec))
        elif job.source.item is not None and not scan.items:
            raise HeadframeError(f"source.item, {job.source.item!r}, has no values. Check it, and the export.")
        plan.check(spec, scan.account)
        extras = {
            name: each for name, each in spec.extras.items() if name in scan.filled or not name.startswith(DIGITS)
        }
        holdout = (
            Holdout.of(job.evaluate, job.seed, scan.repeats, chance) if scan.files else Holdout(job.evaluate, job.seed)
        )
        converted = self._write(replace(spec, extras=extras), scan, holdout)
        spec = with_categories(converted.spec, {name: each.categories for name, each in converted.profiles.items()})
        if self.learns == "baskets":
            layout = spec.extras[ITEMS].reason if ITEMS in spec.extras else spec.layout.format
            spec = replace(spec, columns=[replace(_BASKETS, reason=layout)])
        notes = [
            *table.notes,
            *notes_on_columns(spec, converted.profiles),
            *notes_on_holdout(holdout, spec, converted.pending),
        ]
        return replace(converted, spec=spec, notes=notes)

    def test(self, files: list[SourceFile], source: ReadSpec) -> Converted:
        """The test data is read as the source was: nothing about the columns is learned from it."""
        job = self.run.job
        if self.learns == "baskets":
            table = self._open(files)
            guess = Plan(job, self.learns).spec(table.spec, table.head_account())
        else:
            table = open_like(
                files, source, {name: each for name, each in source.outputs.items() if name != GROUP}, "evaluate.test"
            )
            guess = table.spec
        spec, scan = self._scan(
            table, guess, numeric_columns, lambda spec, scan: with_decimal(guess, scan.account.counts)
        )
        if not scan.files and not scan.account.rejected:
            raise no_rows(str(job.evaluate.test))
        return self._write(spec, scan, Holdout(job.evaluate, job.seed, is_test=True))

    def _open(self, files: list[SourceFile]) -> Table:
        source = self.run.job.source
        if self.learns != "baskets":
            if source.item is not None:
                raise HeadframeError("source.basket and source.item are for the algorithm apriori. Remove them.")
            return open_table(files, source)
        # Imported here, so that a table does not pay for the basket kernels.
        from headframe.ingest.baskets import open_baskets

        for key in ("target", "features", "categorical", "numeric"):
            if getattr(source, key) not in (None, []):
                raise HeadframeError(
                    f"source.{key} is for tables. For baskets, remove it, or use source.basket and source.item."
                )
        table = open_baskets(files, source, partial(self.run.map_reduce, reducers=0), self.scratch / "baskets", [])
        if source.ignore and not table.spec.columns:
            raise HeadframeError(
                "source.ignore names columns, and a basket a line has none. "
                "To leave items out, list them in source.missing."
            )
        return table

    def _scan(
        self,
        table: Table,
        guess: ReadSpec,
        counted: Callable[[ReadSpec], list[str]],
        called_for: Callable[[ReadSpec, Scan], ReadSpec],
    ) -> tuple[ReadSpec, Scan]:
        scan = Scan()

        def read_all(spec: ReadSpec) -> ReadSpec:
            nonlocal scan
            listed = spec.find(spec.source.categorical)
            limited = {
                name: each
                for name, each in self._limited(spec).items()
                if each.role != "feature" or each.kind == "items" or name in listed
            }
            settings = ScanSettings(self.scratch / "rows", self.run.job.seed, self._features(spec), limited)
            scan = scan_parts(self.run, table.parts(spec, counted(spec)), settings)
            return called_for(spec, scan)

        return settle(guess, read_all), scan

    def _write(self, spec: ReadSpec, scan: Scan, holdout: Holdout) -> Converted:
        refuse_past_limit(rejected := scan.account.rejected_rows())
        target = next((name for name, column in spec.outputs.items() if column.role == "target"), None)
        used, segments = (
            [*self._features(spec), *filter(None, [target])],
            [name for name in spec.extras if name.startswith(SEGMENT)],
        )
        others = [
            name
            for name in spec.extras
            if name not in (*used, *segments, GROUP) and (self.learns != "baskets" or name == TIME)
        ]
        settings = ChunkSettings(self.folder, self.run.job.shuffle, holdout, target, used, segments, others)
        cells = scan.rows * len(used) + scan.items
        run = replace(self.run, engine=LocalEngine()) if cells <= DRIVER_CELLS else self.run
        chunks, by_fold = write_chunks(run, scan.files, cells, settings) if scan.files else ([], {})
        for name, column in self._limited(spec).items():
            check_categories(column, len({each for fold in by_fold.get(name, {}).values() for each in fold.categories}))
        file_rows = Counter[str]()
        for span in scan.account.ranges if target else ():
            file_rows[span.file] += span.rows
        return Converted(chunks, by_fold, spec, rejected, scan.account.pending, dict(file_rows), [])

    def _features(self, spec: ReadSpec) -> list[str]:
        """In the order of their names, so that moving a column changes nothing."""
        found = [name for name, column in spec.outputs.items() if column.role == "feature"]
        return (
            [ITEMS] if self.learns == "baskets" else sorted(found, key=lambda name: (natural_order(loose(name)), name))
        )

    def _limited(self, spec: ReadSpec) -> dict[str, ColumnSpec]:
        """The outputs that may hold only so many distinct values."""
        found = {
            name: column
            for name, column in spec.outputs.items()
            if column.kind == "categorical" and (column.role != "ignored" or name.startswith(SEGMENT))
        }
        return found | {ITEMS: _BASKETS} if self.learns == "baskets" else found

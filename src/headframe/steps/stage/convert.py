"""Converting one input, the source or the test data, from its files to chunks."""

from dataclasses import replace
from typing import Any

from headframe.core.run import Run
from headframe.infra.location import Location
from headframe.ingest.convert import DIGITS
from headframe.ingest.files import SourceFile, no_rows
from headframe.ingest.origins import Origins
from headframe.ingest.rejections import refuse_past_limit
from headframe.ingest.scoring import open_like
from headframe.ingest.spec import ReadSpec
from headframe.ingest.table import open_with_sql, settle
from headframe.mr_tasks import find_algorithm
from headframe.schemas.errors import HeadframeError
from headframe.steps.stage.chunks import write_chunks
from headframe.steps.stage.columns import StagedColumns
from headframe.steps.stage.holdout import GROUP
from headframe.steps.stage.notes import notes_on_columns, notes_on_holdout, notes_on_sql
from headframe.steps.stage.plan import Plan
from headframe.steps.stage.records import Converted
from headframe.steps.stage.scan import Scan, scan_parts
from headframe.steps.stage.tables import TablePlan, TestDataPlan


def convert(
    run: Run[Any], files: list[SourceFile], source: ReadSpec | None, scratch: Location, folder: Location
) -> Converted:
    """`source` is given for test data: how the source was read."""
    plan = _plan(run, files, source, scratch / "baskets")

    def read(spec: ReadSpec) -> Scan:
        columns = StagedColumns(plan.outputs(spec), spec.find(spec.source.categorical))
        return scan_parts(run, plan.table.parts(spec, plan.counted(spec)), columns, scratch / "rows")

    spec, scan = settle(plan.called_for(plan.table.spec, Scan(plan.table.head_account())), read, plan.called_for)
    account, read_by = scan.account, spec
    if not (scan.rows or account.rejected or account.pending):
        path = str(run.job.evaluate.test) if source else run.job.source.path
        if account.sql.filtered:
            raise HeadframeError(
                f"source.where: {run.job.source.where!r} leaves out all {account.sql.filtered:,} rows of {path}. "
                "Check it against the data."
            )
        raise no_rows(path)
    # If SQL rejected every row, the columns look empty. The checks would blame them, and hide the rejections.
    if scan.rows or not spec.expressions:
        plan.check(spec, scan)
    holdout = plan.holdout(spec, scan)
    refuse_past_limit(rejected := account.rejected_rows())
    if not source:
        unneeded = [name for name in spec.extras if name.startswith(DIGITS) and name not in scan.filled]
        spec = replace(spec, extras={name: column for name, column in spec.extras.items() if name not in unneeded})
    columns = StagedColumns(plan.outputs(spec))
    chunks, by_fold = write_chunks(run, scan, columns, holdout, folder) if scan.rows else ([], {})

    origins = Origins.of(plan.table, read_by, plan.counted(read_by), account) if columns.target else None
    converted = Converted(chunks, by_fold, spec, rejected, account.pending, account.sql.filtered)
    spec = plan.to_keep(spec, converted.profiles)
    notes = [*notes_on_columns(spec, converted.profiles), *notes_on_holdout(holdout, spec, account.pending)]
    notes = [*plan.table.notes, *notes_on_sql(spec, account.sql), *notes]
    return replace(converted, spec=spec, notes=notes, origins=origins, labels=plan.labels(account))


def _plan(run: Run[Any], files: list[SourceFile], source: ReadSpec | None, scratch: Location) -> Plan:
    learns = find_algorithm(run.job.algorithm).learns
    if learns == "baskets":
        # Imported here, so that a table does not pay for the basket kernels.
        from headframe.steps.stage.baskets import BasketPlan

        return BasketPlan.open(run, files, scratch, is_test=source is not None)
    if run.job.source.item is not None:
        raise HeadframeError("source.basket and source.item are for the algorithm apriori. Remove them.")
    if source is None:
        return TablePlan(run.job, open_with_sql(files, run.job.source), learns)
    wanted = {name: column for name, column in source.outputs.items() if name != GROUP}
    like = replace(source, source=source.source.model_copy(update={"header": None, "delimiter": None}))
    return TestDataPlan(run.job, open_like(files, like, wanted, "evaluate.test"))

"""A source's expressions, applied to a batch of its rows."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.ingest.convert import new_counts
from headframe.ingest.counts import ValueCounts
from headframe.ingest.spec import ReadSpec
from headframe.ingest.sql.database import Computed, InvalidSql, compute
from headframe.ingest.sql.expression import NUMBERS, Expression, needed_for, sources_of
from headframe.ingest.sql.operands import IN_WORDS, operand_table, read_operand
from headframe.ingest.values import ValueFormat, positions
from headframe.schemas.errors import HeadframeError

Faults = dict[int, tuple[str, str]]
"""For each row that cannot be used, the column at fault and the reason."""


@dataclass
class SqlAccount:
    """What the expressions have found. Each task keeps one, and they are merged."""

    counts: dict[str, ValueCounts] = field(default_factory=dict)
    """Of the columns that they read, in every row: their types must not depend on what `where` leaves out."""
    filtered: int = 0
    """The rows that `where` left out."""
    failures: dict[str, tuple[int, str]] = field(default_factory=dict)
    """By setting, how many rows a derived column could not be computed for, and DuckDB's reason for one."""
    filled: dict[str, bool] = field(default_factory=dict)
    """The settings that gave any value."""

    def merge(self, other: Self) -> None:
        self.filtered, self.filled = self.filtered + other.filtered, self.filled | other.filled
        for name, counts in other.counts.items():
            self.counts.setdefault(name, new_counts(name)).merge(counts)
        for setting, (rows, error) in other.failures.items():
            self.add_failures(setting, rows, error)

    def add_failures(self, setting: str, rows: int, error: str) -> None:
        before, first = self.failures.get(setting, (0, error))
        self.failures[setting] = before + rows, first

    def may_be_numbers(self, spec: ReadSpec) -> dict[str, ValueCounts]:
        """The `counts` that have a say in the decimal mark, while the columns' types are open."""
        stated = spec.find(spec.source.categorical)
        return {name: counts for name, counts in self.counts.items() if name not in stated}

    def of_numbers(self, spec: ReadSpec) -> dict[str, ValueCounts]:
        """The `counts` of the columns that are read as numbers."""
        read = {each.column for expression in spec.expressions for each in expression.operands if each.type in NUMBERS}
        return {name: counts for name, counts in self.counts.items() if name in read}

    def notes(self) -> list[str]:
        return [
            f"{setting} failed on {rows:,} row(s), where it is missing. {error}."
            for setting, (rows, error) in self.failures.items()
        ]


class Evaluated(NamedTuple):
    derived: dict[str, pa.Array]
    """For every row."""
    filtered: np.ndarray
    """Whether `where` leaves each row out."""
    faults: Faults
    """Of the other rows."""


def evaluate(rows: pa.RecordBatch, spec: ReadSpec, account: SqlAccount) -> Evaluated:
    """`rows` has the columns that `spec.expressions` read, in any types. `account.filtered` is left to the caller."""
    uncounted = {name: account.counts.setdefault(name, new_counts(name)) for name in sources_of(spec.expressions)}
    results: dict[str | None, Computed] = {}
    faults: dict[str | None, Faults] = {}
    for expression in spec.expressions:
        operands, found = {}, Faults()
        for operand in expression.operands:
            if operand.column in results:
                operands[operand.name] = results[operand.column].values
                continue
            counts = uncounted.pop(operand.column, None)
            operands[operand.name], stray = read_operand(rows[operand.column], operand, spec.values, counts)
            if len(stray) and not operand.is_tried:
                reason = f"is not {IN_WORDS[operand.type]}, as {expression.setting} requires"
                found = dict.fromkeys(stray.tolist(), (operand.column, reason)) | found
        results[expression.column], faults[expression.column] = _compute(expression, operands, len(rows)), found

    filtered, unfit = np.zeros(len(rows), bool), Faults()
    if where := results.pop(None, None):
        unfit = _undecided(where, needed_for(spec.expressions, [None]), faults, rows)
        filtered = ~where.values.fill_null(False).to_numpy(zero_copy_only=False)
        filtered[list(unfit)] = False
    derived = {}
    for expression in spec.expressions:
        unfit = {row: fault for row, fault in faults[expression.column].items() if not filtered[row]} | unfit
        if name := expression.column:
            derived[name], failed, error = results[name]
            if failed and (count := np.count_nonzero(~filtered[positions(failed)])):
                account.add_failures(expression.setting, int(count), error)
            if derived[name].null_count < len(rows):
                account.filled[expression.setting] = True
    return Evaluated(derived, filtered, unfit)


def with_derived(rows: pa.RecordBatch, derived: dict[str, pa.Array]) -> pa.RecordBatch:
    return pa.record_batch([*rows.columns, *derived.values()], [*rows.schema.names, *derived]) if derived else rows


def _compute(expression: Expression, operands: dict[str, pa.Array], rows: int) -> Computed:
    try:
        values, failed, reason = compute(expression.sql, operand_table(operands, rows))
    except InvalidSql as error:
        raise HeadframeError(f"{expression.setting}: cannot compute {expression.sql!r}. {error}.") from None
    return Computed(ValueFormat().finite(values) if pa.types.is_floating(values.type) else values, failed, reason)


def _undecided(
    where: Computed, used: list[Expression], faults: dict[str | None, Faults], rows: pa.RecordBatch
) -> Faults:
    """The rows for which `where` has no answer because of a fault. They are rejected, and not left out in silence."""
    is_open = where.values.is_null().to_numpy(zero_copy_only=False)
    found = {row: fault for each in used for row, fault in faults[each.column].items() if is_open[row]}
    if where.failed:
        column = next(iter(sources_of(used)), rows.schema.names[0])
        fault = column, f"makes source.where fail. {where.error}"
        found = dict.fromkeys(pc.indices_nonzero(where.failed).to_pylist(), fault) | found
    return found

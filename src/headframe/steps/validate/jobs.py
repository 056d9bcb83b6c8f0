"""The jobs that judge the job file's expectations on every row. Both are map-only, and emit small summaries."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from headframe.core.hashing import hash_rows
from headframe.core.splits import ROW, Split
from headframe.infra.location import Location
from headframe.infra.mapreduce import ArrayJob, Pair
from headframe.schemas.errors import HeadframeError
from headframe.schemas.expectations import Expectation
from headframe.steps.validate.summaries import Counts, Distinct, Figures, Observation
from headframe.steps.validate.views import View

MAX_GROUP_ROWS = 10_000_000
"""The most rows that one task holds for GX."""


@dataclass(frozen=True)
class Check:
    position: int
    """In the job file's `expect`."""
    expectation: Expectation
    view: View


@dataclass(frozen=True)
class Plan:
    checks: list[Check]
    buckets: int
    """How many tasks share the rows of a uniqueness check."""
    folder: Location


class JudgeSplits(ArrayJob[Plan]):
    """Judges rows, sums up columns, and sorts keys into buckets for `JudgeGroups`."""

    def mapper(self, _: None, split: Split) -> Iterator[Pair]:
        by_view = defaultdict(list)
        for check in self.config.checks:
            by_view[check.view].append(check)
        for view, checks in by_view.items():
            by_row = [check for check in checks if check.expectation.scope == "row"]
            for number, table in enumerate(view.tables(split)):
                yield from _judge(table, view, by_row)
                for check in checks:
                    match check.expectation.scope:
                        case "figure":
                            yield check.position, Figures.of(view.typed(table), check.expectation)
                        case "distinct":
                            yield check.position, Distinct.of(table, check.expectation)
                        case "key":
                            file = self.config.folder / f"{check.position}-{split.index}-{number}.parquet"
                            _write_buckets(file, table, check.expectation.columns, self.config.buckets)
                            yield check.position, file


@dataclass(frozen=True)
class Group:
    """Rows that GX must see together: a bucket of a key's files, or else all of the splits."""

    check: Check
    sources: list[Any]
    bucket: int | None = None

    def tables(self) -> Iterator[pa.Table]:
        for source in self.sources:
            if self.bucket is None:
                yield from self.check.view.tables(source)
            else:
                with source.open() as file:
                    yield pq.ParquetFile(file).read_row_group(self.bucket, use_threads=False)


class JudgeGroups(ArrayJob[None]):
    def mapper(self, _: None, group: Group) -> Iterator[Pair]:
        tables, rows = [], 0
        for table in group.tables():
            tables.append(table)
            refuse_large_group(group.check.expectation, rows := rows + len(table))
        if rows:
            yield from _judge(pa.concat_tables(tables).sort_by(ROW), group.check.view, [group.check])


def refuse_large_group(expectation: Expectation, rows: int) -> None:
    if rows <= MAX_GROUP_ROWS:
        return
    if expectation.scope == "key":
        raise HeadframeError(f"{expectation} fails: one value fills millions of rows. Check the source.")
    raise HeadframeError(
        f"{expectation} must see a whole column at once, which is limited to {MAX_GROUP_ROWS:,} rows. Bound the "
        "mean, or use expect_column_values_to_be_between with `mostly`, which work at any size."
    )


def _judge(table: pa.Table, view: View, checks: list[Check]) -> Iterable[Pair]:
    if not checks:
        return
    outcomes = view.judge(table, [check.expectation for check in checks])
    for check, outcome in zip(checks, outcomes, strict=True):
        by_row = "partial_unexpected_index_list" in outcome.result and "observed_value" not in outcome.result
        yield check.position, Counts.of(outcome, table, check.expectation) if by_row else Observation.of(outcome)


def _write_buckets(file: Location, table: pa.Table, key: list[str], buckets: int) -> None:
    """A row group per bucket, with equal keys in the same one."""
    # Equal numbers must hash alike however they are written, as 1.5 and 1.50, or 0 and -0.
    keys = [
        pc.utf8_trim(each, "+-0.") if each.type == pa.string() else pc.abs(each) for each in table.select(key).columns
    ]
    bucket_of = hash_rows(keys) % np.uint64(buckets)
    if len(keys) == 1:
        # Missing values are not duplicates, so they can be spread over the buckets.
        bucket_of = np.where(keys[0].is_null().to_numpy(), np.arange(len(table)) % buckets, bucket_of.astype(np.int64))
    order = np.argsort(bucket_of, kind="stable")
    with file.create() as sink, pq.ParquetWriter(sink, table.schema) as writer:
        for rows in np.split(order, np.searchsorted(bucket_of[order], np.arange(1, buckets))):
            writer.write_table(table.take(rows), row_group_size=max(len(rows), 1))

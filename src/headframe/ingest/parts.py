"""One task's share of a table, and the reading of it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import concatenated
from headframe.infra.mapreduce import Place
from headframe.ingest.account import Account, RangeRows
from headframe.ingest.convert import TIME, convert, new_counts, with_common_mark
from headframe.ingest.files import partition_of
from headframe.ingest.formats import open_reader
from headframe.ingest.formats.reader import Block, Fault, Layout, Reader
from headframe.ingest.limits import MAX_REJECTED_ROWS
from headframe.ingest.names import find_name
from headframe.ingest.ranges import FileRange
from headframe.ingest.spec import ReadSpec
from headframe.ingest.sql.expression import sources_of
from headframe.ingest.sql.rows import evaluate, with_derived
from headframe.ingest.values import as_text, positions
from headframe.schemas.errors import HeadframeError

MAX_SHOWN_CHARACTERS = 200


class Batch(NamedTuple):
    """The rows of a block that are not rejected."""

    values: pa.RecordBatch
    """The `outputs` of the `ReadSpec`."""
    came: pa.RecordBatch
    """The columns that were read, as they came."""
    untyped: frozenset[str] = frozenset()
    """Those that came as text only because their file, or folder name, has no types."""
    plain: dict[str, pa.Array | None] = {}
    """As in `Converted`."""
    lines: Callable[[], np.ndarray] | None = None
    """The line of each row, from the start of its file range."""


class Readable(Protocol):
    """One task's share of any input."""

    def batches(self, account: Account) -> Iterator[Batch]: ...


@dataclass(frozen=True)
class Part:
    index: int
    ranges: list[FileRange]
    spec: ReadSpec
    counted: list[str] = field(default_factory=list)
    """The columns whose values to count."""
    carried: list[str] = field(default_factory=list)
    """More columns to read, for `Batch.came`."""

    @property
    def place(self) -> Place:
        return self.ranges[0].place

    def batches(self, account: Account) -> Iterator[Batch]:
        """Every row is in a batch, or in the account as rejected, filtered, pending or skipped."""
        spec = self.spec
        account.counts |= {name: new_counts(name) for name in self.counted if name not in account.counts}
        for span in self.ranges:
            reader = open_reader(span.file, spec.source, spec.layout, spec.values.decimal)
            account.ranges.append(RangeRows(self.index, span.file.location.uri))
            for block, came, untyped in self._blocks(reader, span, account):
                if len((batch := self._converted(block, came, reader.layout, account)).came):
                    yield batch._replace(untyped=untyped)
            names = [*(reader.layout.names if reader.layout.has_header else []), *span.file.partition]
            stated = {find_name(name, spec.names) or name: reader.declared.get(name, pa.null()) for name in names}
            account.declared.widen(stated)

    def _converted(self, block: Block, came: pa.RecordBatch, layout: Layout, account: Account) -> Batch:
        counts = {name: account.counts[name] for name in self.counted}
        rows = with_common_mark(came, self.spec, layout) if self._is_apart(layout) else came
        if self.spec.expressions:
            block, came, rows = self._through_sql(block, came, rows, layout, account)
        values, unfit, plain, pending = convert(rows, self.spec, counts)
        empty = _empty_rows(block.rows, layout)
        unfit, met = {row: unfit[row] for row in unfit.keys() - set(empty)}, account.ranges[-1]
        if account.rejected <= MAX_REJECTED_ROWS:
            met.faults += _faults(block, came, unfit, met.lines)
        if len(pending):
            account.pending += len(pending)
            account.oldest_pending = min(account.oldest_pending, pc.min(values[TIME].take(pending)).as_py())
        kept, lines_before = np.ones(len(came), bool), met.lines
        if unfit or empty or len(pending):
            kept[[*unfit, *empty]] = kept[pending] = False
            values, came = values.filter(kept), came.filter(kept)
            plain = {name: numbers and numbers.filter(kept) for name, numbers in plain.items()}
        account.rejected += len(block.faults) + len(unfit)
        met.lines += block.length
        met.rows += len(came)
        met.skipped += block.skipped + len(empty)
        # In scoring, derived columns are no part of the input.
        return Batch(
            values,
            came.drop_columns([*self.spec.derived.difference(self.spec.names)]),
            plain=plain,
            lines=lambda: lines_before + block.lines()[kept],
        )

    def _through_sql(
        self, block: Block, came: pa.RecordBatch, rows: pa.RecordBatch, layout: Layout, account: Account
    ) -> tuple[Block, pa.RecordBatch, pa.RecordBatch]:
        """With the derived columns, and without the rows that `where` leaves out or that an expression cannot read."""
        derived, filtered, unfit = evaluate(rows, self.spec, account.sql)
        account.declared.widen({name: values.type for name, values in derived.items() if name in self.spec.names})
        filtered[empty := _empty_rows(block.rows, layout)] = False
        account.sql.filtered += int(filtered.sum())
        kept = ~filtered
        kept[[*unfit, *empty]] = False
        narrowed = replace(
            block,
            rows=block.rows.filter(kept),
            lines=lambda: block.lines()[kept],
            faults=_faults(block, came, unfit, 0),
            skipped=block.skipped + len(empty),
        )
        own = with_derived(came, derived).filter(kept)
        return narrowed, own, own if rows is came else with_derived(rows, derived).filter(kept)

    def _is_apart(self, layout: Layout) -> bool:
        """Whether a text file may have its own decimal mark: it has another separator, and the job file sets none."""
        own, first = layout.dialect, self.spec.layout.dialect
        is_other = layout.format == "text" and own and own.delimiter != (first and first.delimiter)
        return bool(is_other and (self.counted or self.spec.expressions) and not self.spec.source.decimal)

    def _blocks(
        self, reader: Reader, span: FileRange, account: Account
    ) -> Iterable[tuple[Block, pa.RecordBatch, frozenset[str]]]:
        """Each block with the table's names for its columns, the partition's among them."""
        if not reader.layout.names:
            return
        spec, folders = self.spec, partition_of(span.file.location) | span.file.partition
        needed = {*(column.name for column in spec.outputs.values()), *sources_of(spec.expressions)}
        names = [name for name in spec.names if name in needed or name in self.counted or name in self.carried]
        names = [name for name in names if name not in spec.derived]
        own = {name: found for name in names if (found := self._name_in(reader, name))}
        constants = {name: find_name(name, list(folders)) for name in names if name not in own}
        first = spec.first_names
        if lacking := [name for name, key in constants.items() if key is None and name in needed and name in first]:
            raise HeadframeError(
                f"{span.file.location} has no column {lacking[0]!r}, which the rest of the data has. "
                "Give it that column, or narrow the path so that it leaves this file out."
            )
        kinds = {column.name: column.kind for column in [*spec.extras.values(), *spec.columns]}
        wanted = {found: kinds[name] == "categorical" for name, found in own.items()} or {reader.layout.names[0]: False}
        untyped = frozenset(names if reader.layout.dialect else constants)
        for block in reader.blocks(wanted, span.start, span.stop):
            columns = {name: block.rows.column(found) for name, found in own.items()}
            for name, key in constants.items():
                columns[name] = pa.repeat(pa.scalar(folders.get(key or ""), pa.string()), len(block.rows))
            yield block, pa.record_batch([columns[name] for name in names], names) if names else block.rows, untyped
            if reader.layout.dialect and spec.values.decimal != "," and not self._is_apart(reader.layout):
                reader.measurements = [own[name] for name in self._measurements(account) if name in own]

    def _measurements(self, account: Account) -> set[str]:
        """The columns that the parser may give as float64: their decimal mark is known, and nothing needs the text."""
        outputs = self.spec.outputs.values()
        need_text = {each.name for each in outputs if (each.kind, each.source_type) != ("numeric", "float")}
        need_text |= set(sources_of(self.spec.expressions))
        need_text |= {name for name in self.carried if self.spec.types.by_name.get(name) != pa.float64()}
        return {
            each.name for each in outputs if each.name in self.counted and account.counts[each.name].shows_mark
        } - need_text

    def _name_in(self, reader: Reader, name: str) -> str | None:
        own, first = reader.layout.names, self.spec.layout.names
        if reader.layout.has_header:
            is_in_folder = reader.is_sparse and find_name(name, list(partition_of(reader.file.location)))
            return find_name(name, own) or (name if reader.is_sparse and not is_in_folder else None)
        if len(own) != len(first):
            raise HeadframeError(
                f"{reader.file.location} has no header and {len(own)} columns, where the rest of the data "
                f"has {len(first)}. Give it the same columns, or narrow the path so that it is left out."
            )
        return own[first.index(found)] if (found := find_name(name, first)) else None


def gathered(
    batches: Iterable[pa.RecordBatch], size: int, size_of: Callable[[pa.RecordBatch], int]
) -> Iterator[pa.RecordBatch]:
    """Joined into batches that reach `size`, but for the last."""
    held: list[pa.RecordBatch] = []
    room = size
    for rows in filter(len, batches):
        held.append(rows)
        if (room := room - size_of(rows)) <= 0:
            rows, held, room = concatenated(held), [], size
            yield rows
    if held:
        yield concatenated(held)


def _empty_rows(rows: pa.RecordBatch, layout: Layout) -> list[int]:
    """The rows that are null in every column, as a spreadsheet's empty rows are in a format that has types."""
    if not rows.num_columns == len(layout.names) > 1 or not all(column.null_count for column in rows.columns):
        return []
    return positions(reduce(pc.and_, (column.is_null() for column in rows.columns))).tolist()


def _faults(block: Block, came: pa.RecordBatch, unfit: dict[int, tuple[str, str]], lines_before: int) -> list[Fault]:
    faults, lines = list(block.faults), block.lines() if unfit else np.empty(0)
    texts = {name: as_text(came.column(name)) for name, _ in set(unfit.values())}
    faults += [
        Fault(int(lines[row]), name, texts[name][row].as_py() or None, why) for row, (name, why) in unfit.items()
    ]
    return [
        fault._replace(line=lines_before + fault.line, value=fault.value and fault.value[:MAX_SHOWN_CHARACTERS])
        for fault in sorted(faults, key=lambda fault: fault.line)
    ]

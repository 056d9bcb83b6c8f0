"""Staged rows as a user's expectation means them: the source's values, in the source's types."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import decoded
from headframe.core.dataset import ITEMS
from headframe.core.splits import ROW, Split
from headframe.ingest.spec import ColumnSpec
from headframe.schemas.errors import HeadframeError
from headframe.schemas.expectations import Expectation
from headframe.steps.validate import decimals, gx

SIZE = "size"
"""What expectations call a basket's length."""
ITEM = "item"

TABLE_ROWS = 500_000
"""Enough rows to make GX's fixed cost per call small."""

_OF_TEXT = re.compile("regex|lengths|strftime|parseable|json_schema")
_ORDERING = ("values_to_be_between", "min_to_be_between", "max_to_be_between", "than_b", "increasing", "decreasing")
_WITH_OFFSET = re.compile(r"\d\d:\d\d(\.\d+)?(Z|[-+]\d\d)")
_EXAMPLES = {"integer": 0, "float": 0.0, "boolean": False, "text": ""}


@dataclass(frozen=True)
class View:
    """The columns that an expectation reads. Expectations with equal views share a call to GX."""

    types: tuple[tuple[str, str], ...]
    """Each column's name and source type; or `date`; or `utc`, a date that keeps its zone."""
    of_baskets: bool = False
    digits: tuple[tuple[str, str], ...] = ()
    """Each column of which staging rounds or trims some values, and the staged column that holds those whole."""

    @staticmethod
    def of(
        expectation: Expectation, columns: Sequence[ColumnSpec], digits: Mapping[str, str], of_baskets: bool
    ) -> "View":
        def type_of(column: ColumnSpec) -> str:
            # Bounds order dates as dates. Patterns and lengths are about a value's text, where that was staged.
            if column.kind == "date" and expectation.type.endswith(_ORDERING):
                return "date"
            if column.kind == "date" and expectation.orders_by(column.name):
                return "utc" if _WITH_OFFSET.search(str(expectation.kwargs["row_condition"])) else "date"
            has_text = column.role == "ignored" or column.name in digits
            is_about_text = column.name in expectation.columns and _OF_TEXT.search(expectation.type)
            return "text" if has_text and is_about_text else column.source_type

        mentions = expectation.mentions
        types = tuple((column.name, type_of(column)) for column in columns if column.name in mentions)
        return View(types, of_baskets, tuple((name, digits[name]) for name, _ in types if name in digits))

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.types]

    def tables(self, split: Split) -> Iterator[pa.Table]:
        """A split's rows with `ROW`, in the staged types but without dictionaries."""
        pending: list[pa.Table] = []
        for batch in split.batches(
            [ITEMS, ROW] if self.of_baskets else [*self.names, *dict(self.digits).values(), ROW]
        ):
            staged = self._of_baskets(batch) if self.of_baskets else batch
            columns = {name: decoded(staged[name]) for name in [*self.names, ROW]}
            for name, digits in self.digits:
                columns[name] = pc.coalesce(decoded(batch[digits]), columns[name].cast(pa.string()))
            pending.append(pa.table(columns))
            if sum(map(len, pending)) >= TABLE_ROWS:
                yield pa.concat_tables(pending)
                pending = []
        if sum(map(len, pending)):
            yield pa.concat_tables(pending)

    def typed(self, table: pa.Table) -> pa.Table:
        return pa.table({name: _restore(name, table[name], kind) for name, kind in self.types})

    def judge(self, table: pa.Table, expectations: Sequence[Expectation]) -> list[gx.Outcome]:
        """An offender's index is its position in `table`."""
        import pandas as pd

        compares = any(len(each.columns) > 1 or each.kwargs.get("row_condition") for each in expectations)
        table, expectations = decimals.for_gx(self.typed(table), expectations)
        # Where a whole number is missing, pandas makes floats of the rest. Its own type for them does not compare.
        whole = {} if compares else {pa.int64(): pd.Int64Dtype()}
        return gx.judge(table.to_pandas(types_mapper=whole.get), expectations)

    def _of_baskets(self, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        """A row per basket, or per item of a basket if the items are wanted."""
        columns = {SIZE: pc.list_value_length(batch[ITEMS]).cast(pa.float64()), ROW: batch[ROW]}
        if items := [name for name in self.names if name != SIZE]:
            basket = pc.list_parent_indices(batch[ITEMS])
            columns = {name: values.take(basket) for name, values in columns.items()}
            columns |= dict.fromkeys(items, batch[ITEMS].flatten())
        return columns


def basket_columns(item: str | int | None) -> list[ColumnSpec]:
    """What an expectation can name in baskets. The items also answer to the name that `source.item` gives them."""
    names = dict.fromkeys([ITEM, item if isinstance(item, str) and item != SIZE else ITEM])
    return [
        *(ColumnSpec(name, "feature", "categorical") for name in names),
        ColumnSpec(SIZE, "feature", "numeric", "integer"),
    ]


def layout_frame(columns: Sequence[ColumnSpec]) -> Any:
    """One made-up row that has the source's column names and types."""
    import pandas as pd

    frame = pd.DataFrame({column.name: [_EXAMPLES[column.source_type]] for column in columns})
    return frame.astype({column.name: object for column in columns if column.source_type == "text"})


def _restore(name: str, values: pa.ChunkedArray, kind: str) -> pa.ChunkedArray:
    if kind in ("date", "utc"):
        dates = _dates(name, values)
        return dates if kind == "date" else pc.assume_timezone(dates, "UTC")
    if kind in ("integer", "float") and pa.types.is_string(values.type):
        return decimals.parse_numbers(values, whole=kind == "integer")
    with suppress(pa.ArrowInvalid):
        return values.cast({"integer": pa.int64(), "boolean": pa.bool_()}.get(kind, values.type))
    return values


def _dates(name: str, texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """In UTC. The format is that of the first value, read day first or month first: whichever fits every value."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    distinct = texts.unique().drop_null()
    example = distinct[0].as_py() if len(distinct) else "2000-01-01"
    with warnings.catch_warnings(action="ignore"):
        formats = {guess_datetime_format(example, dayfirst) for dayfirst in (False, True)} - {None}
    if re.match(r"\d{4}\D", example):
        formats = (
            {"ISO8601"} if example[4] == "-" else {each for each in formats if each.startswith(("%Y/%m", "%Y.%m"))}
        )
    parsed = []
    for pattern in formats:
        with suppress(ValueError):
            parsed.append(pd.to_datetime(distinct.to_pandas(), format=pattern, utc=True).dt.tz_localize(None))
    if not parsed or not parsed[0].equals(parsed[-1]):
        fault = "could be day or month first" if parsed else "are not all dates of one format"
        raise HeadframeError(
            f"An expectation compares the dates in {name!r}, such as {example!r}, but they {fault}. Export them "
            "as 2027-01-31, or check their text with expect_column_values_to_match_strftime_format."
        )
    return pa.array(parsed[0]).take(pc.index_in(texts, distinct))

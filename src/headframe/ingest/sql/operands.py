"""A column's values in the type that an expression takes them in. They mean what they would mean in a feature."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import decoded
from headframe.ingest.convert import count_values, read_numbers, strays
from headframe.ingest.counts import ValueCounts
from headframe.ingest.spec import ColumnSpec
from headframe.ingest.sql.expression import NUMBERS, Operand
from headframe.ingest.times import timestamps
from headframe.ingest.values import ValueFormat, as_text, positions

ARROW_TYPES = {
    "DOUBLE": pa.float64(),
    "BIGINT": pa.int64(),
    "BOOLEAN": pa.bool_(),
    "DATE": pa.date32(),
    "TIMESTAMP": pa.timestamp("us"),
    "VARCHAR": pa.string(),
}
IN_WORDS = {
    "DOUBLE": "a finite number",
    "BIGINT": "a whole number",
    "BOOLEAN": "true or false",
    "DATE": "a date",
    "TIMESTAMP": "a time",
}

_NONE = np.empty(0, np.int64)


def read_operand(
    values: pa.Array, operand: Operand, form: ValueFormat, counts: ValueCounts | None
) -> tuple[pa.Array, np.ndarray]:
    """The values, and the positions of those that are not of the type. What they hold is added to `counts`."""
    is_date = operand.type in ("DATE", "TIMESTAMP")
    if operand.type in NUMBERS:
        numbers, stray, _ = read_numbers(values, ColumnSpec(operand.column, "ignored", "numeric"), form, counts)
        if operand.type == "DOUBLE":
            return numbers, stray
        whole = _whole(numbers, values, form)
        return whole, np.union1d(stray, positions(pc.and_(numbers.is_valid(), whole.is_null())))
    if counts is not None:
        count_values(values, ColumnSpec(operand.column, "ignored", "date" if is_date else "categorical"), form, counts)
    if operand.type == "ANY":
        return values, _NONE
    if operand.type == "VARCHAR":
        if pa.types.is_dictionary(values.type):
            return form.text(values.dictionary).take(values.indices), _NONE
        return form.text(values), _NONE
    if is_date:
        read = timestamps(values, form, next(iter(operand.date_formats), None))
    else:
        read = form.finite(form.numbers(decoded(values), "boolean"))
    return read.cast(ARROW_TYPES[operand.type], safe=False), strays(values, read, form)


def operand_table(operands: dict[str, pa.Array], rows: int) -> pa.Table:
    """A constant has no operands, but still a value for each row."""
    return pa.table(operands or {"row": pa.nulls(rows, pa.bool_())})


def null_row(operands: Iterable[Operand], types: Mapping[str, pa.DataType]) -> pa.Table:
    """To try an expression on. `types` holds those of the columns that are taken as they are."""
    kinds = {each.name: ARROW_TYPES.get(each.type) or types.get(each.column, pa.null()) for each in operands}
    return operand_table({name: pa.nulls(1, kind) for name, kind in kinds.items()}, 1)


def _whole(numbers: pa.Array, values: pa.Array, form: ValueFormat) -> pa.Array:
    sizes = pc.abs(numbers)
    fits = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(sizes, 2.0**63))
    if (pc.max(sizes).as_py() or 0) < 2**53:
        return pc.if_else(fits, numbers, None).cast(pa.int64())
    # float64 has rounded some, so they are read again from their digits.
    digits = pc.if_else(fits, as_text(form.digits(values, only_long=False)), None)
    return digits.cast(pa.decimal256(76, 38)).cast(pa.int64(), safe=False)

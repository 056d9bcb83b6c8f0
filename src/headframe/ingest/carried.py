"""The input's own columns, as scoring writes them out: with every value as it came, and in one type for all files.

Text has no types, so a column of it becomes numbers only if that loses nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import decoded
from headframe.core.dataset import ITEMS
from headframe.infra.mapreduce import Place
from headframe.ingest.account import Account
from headframe.ingest.convert import refuse_unclear_numbers, with_decimal
from headframe.ingest.parts import Batch, Readable
from headframe.ingest.scoring import numeric_columns
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.ingest.table import Table, settle, with_columns
from headframe.ingest.types import TEXT, Types, wider
from headframe.ingest.values import as_text, is_list, parsed

_EXPONENT = r"^-?\d(\.\d+)?e[-+]\d+$"


@dataclass(frozen=True)
class CarryingPart:
    part: Readable
    types: Types
    trained: dict[str, ColumnSpec]
    """What the columns held in training, by their names here."""

    @property
    def place(self) -> Place | None:
        return getattr(self.part, "place", None)

    def batches(self, account: Account) -> Iterator[Batch]:
        """It stops giving batches at a value that needs a wider type, and reads on only to find all such types."""
        account.needed.widen(types := self.types.by_name)
        for batch in self.part.batches(account):
            came = _as_came(batch, account.needed.by_name, self.trained)
            account.needed.widen({name: values.type for name, values in came.items() if name in types})
            if ITEMS in batch.values.schema.names and not (ITEMS in came and is_list(came[ITEMS].type)):
                # Plain strings, which every Parquet reader takes, in place of a dictionary.
                came[ITEMS] = batch.values[ITEMS].cast(pa.list_(pa.string()))
            if account.needed.by_name == types:
                yield batch._replace(came=pa.record_batch(came))


def read_carrying(table: Table, trained: ReadSpec, read: Callable[[Sequence[Readable]], Account]) -> Account:
    """Have `read` go through the parts, and again if the later rows call for other types or another decimal mark."""
    counted = numeric_columns(table.spec)
    known = {found: column for column in trained.columns for found in table.spec.find([column.name])}

    def read_by(spec: ReadSpec) -> Account:
        return read([CarryingPart(part, spec.types, known) for part in table.parts(spec, counted, spec.names)])

    def called_for(spec: ReadSpec, account: Account) -> ReadSpec:
        stated = account.declared.by_name
        account.needed.widen({name: _or_text(kind) for name, kind in stated.items() if name not in spec.types.by_name})
        spec = replace(with_columns(spec, list(stated)), values=trained.values, types=account.needed)
        return with_decimal(spec, account.counts | account.sql.of_numbers(spec))

    spec, account = settle(_first_guess(table, trained, known), read_by, called_for)
    refuse_unclear_numbers(spec, account.counts | account.sql.of_numbers(spec))
    return account


def _first_guess(table: Table, trained: ReadSpec, known: dict[str, ColumnSpec]) -> ReadSpec:
    spec, stated = replace(table.spec, values=trained.values, types=Types()), table.declared.by_name
    if spec.layout.dialect and numeric_columns(spec):
        counts = table.head_account().counts
        spec = with_decimal(spec, {name: counts[name] for name in numeric_columns(spec)})
    if (first := table.first_batch(spec)) is None:
        spec.types.widen({name: _or_text(stated.get(name, pa.null())) for name in spec.names})
    else:
        came = _as_came(first, {} if spec.layout.dialect else stated, known)
        spec.types.widen({name: values.type for name, values in came.items()})
    return spec


def _as_came(batch: Batch, types: dict[str, pa.DataType], trained: dict[str, ColumnSpec]) -> dict[str, pa.Array]:
    """Each column in the given type, or in a wider one if it must be."""
    columns = {}
    for name, values in zip(batch.came.schema.names, batch.came.columns, strict=True):
        kind, typed = types.get(name, pa.null()), values
        if name in batch.untyped and kind not in TEXT:
            typed = _typed(decoded(values), kind, batch.plain.get(name), trained.get(name))
        columns[name] = _widened(typed, wider(kind, typed.type), values)
    return columns


def _typed(texts: pa.Array, kind: pa.DataType, plain: pa.Array | None, trained: ColumnSpec | None) -> pa.Array:
    """`plain` holds the numbers that the model reads from the texts."""
    source_type = trained.source_type if trained else None
    if plain is not None and source_type == "integer" and kind != pa.float64():
        with suppress(pa.ArrowInvalid):
            return plain.cast(pa.int64())
    if plain is not None and not (source_type == "integer" and (pc.max(pc.abs(plain)).as_py() or 0) > 2**53):
        return plain
    if texts.null_count == len(texts):
        return pa.nulls(len(texts), _or_text(kind))
    if trained and trained.kind in ("categorical", "id", "text") and source_type == "text":
        return texts
    if source_type == "boolean" and not pc.match_substring_regex(texts, "(?i)^(true|false)$").false_count:
        return texts.cast(pa.bool_())
    for number_type in [pa.int64(), pa.float64()][kind == pa.float64() :]:
        if (numbers := parsed(texts, number_type)) is not None and _prints_as(numbers, texts):
            return numbers
    return texts


def _prints_as(numbers: pa.Array, texts: pa.Array) -> bool:
    printed = as_text(numbers).fill_null("")
    odd = pc.indices_nonzero(pc.not_equal(texts, printed))
    # Python prints whole numbers and exponents otherwise than Arrow does.
    is_whole = pc.equal(texts.take(odd), pc.binary_join_element_wise(printed.take(odd), ".0", ""))
    return not pc.or_(is_whole, pc.match_substring_regex(texts.take(odd), _EXPONENT)).false_count


def _widened(values: pa.Array, kind: pa.DataType, came: pa.Array) -> pa.Array:
    if kind not in TEXT or values.type == kind:
        with suppress(pa.ArrowException):
            return values.cast(kind)
    return as_text(came).cast(kind if kind in TEXT else pa.string())


def _or_text(kind: pa.DataType) -> pa.DataType:
    return pa.string() if kind == pa.null() else kind

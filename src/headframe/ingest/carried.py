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
from headframe.ingest.convert import refuse_unclear_numbers, with_decimal
from headframe.ingest.parts import Account, Batch, Readable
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
            came = self.came(batch, account.needed.by_name)
            account.needed.widen({name: values.type for name, values in came.items() if name in types})
            if ITEMS in batch.values.schema.names and not (ITEMS in came and is_list(came[ITEMS].type)):
                # Plain strings, which every Parquet reader takes, in place of a dictionary.
                came[ITEMS] = batch.values[ITEMS].cast(pa.list_(pa.string()))
            if account.needed.by_name == types:
                yield batch._replace(came=pa.record_batch(came))

    def came(self, batch: Batch, types: dict[str, pa.DataType]) -> dict[str, pa.Array]:
        columns = {}
        for name, values in zip(batch.came.schema.names, batch.came.columns, strict=True):
            kind, typed = types.get(name, pa.null()), values
            if name in batch.untyped and kind not in TEXT:
                typed = _typed(decoded(values), kind, batch.plain.get(name), self.trained.get(name))
            columns[name] = _widened(typed, wider(kind, typed.type), values)
        return columns


def read_carrying(table: Table, trained: ReadSpec, read: Callable[[Sequence[Readable]], Account]) -> Account:
    """Have `read` go through the parts, and again if the later rows call for other types or another decimal mark."""
    account, counted = Account(), numeric_columns(table.spec)
    known = {found: column for column in trained.columns for found in table.spec.find([column.name])}

    def read_all(spec: ReadSpec) -> ReadSpec:
        nonlocal account
        account = read([CarryingPart(part, spec.types, known) for part in table.parts(spec, counted, spec.names)])
        spec = with_columns(spec, list(stated := account.declared.by_name))
        account.needed.widen({name: _or_text(kind) for name, kind in stated.items() if name not in spec.types.by_name})
        return replace(with_decimal(replace(spec, values=trained.values), account.counts), types=account.needed)

    guess, types, stated = replace(table.spec, values=trained.values), Types(), table.declared.by_name
    if counted and guess.layout.dialect:
        counts = table.head_account().counts
        guess = with_decimal(guess, {name: counts[name] for name in counted})
    if (first := table.first_batch(guess)) is None:
        types.widen({name: _or_text(stated.get(name, pa.null())) for name in guess.names})
    else:
        came = CarryingPart(table.start(guess), types, known).came(first, {} if guess.layout.dialect else stated)
        types.widen({name: values.type for name, values in came.items()})
    spec = settle(replace(guess, types=types), read_all)
    refuse_unclear_numbers(spec, account.counts)
    return account


def _typed(texts: pa.Array, kind: pa.DataType, plain: pa.Array | None, trained: ColumnSpec | None) -> pa.Array:
    """`plain` holds the numbers that the model reads from the texts."""
    is_used = trained is not None and trained.role != "ignored"
    source_type = trained.source_type if trained else None
    if is_used and source_type == "text" and plain is None:
        return texts
    if texts.null_count == len(texts) and plain is None:
        return pa.nulls(len(texts), _or_text(kind))
    with suppress(pa.ArrowInvalid):
        if (
            source_type == "boolean"
            and pc.all(pc.is_in(pc.ascii_lower(texts.drop_null()), pa.array(["true", "false"]))).as_py()
        ):
            return texts.cast(pa.bool_())
        if plain is not None and source_type == "integer" and kind != pa.float64():
            return plain.cast(pa.int64())
    if plain is not None and not (source_type == "integer" and pc.max(pc.abs(plain)).as_py() > 2**53):
        return plain
    for number_type in [pa.int64(), pa.float64()][kind == pa.float64() :]:
        if (numbers := parsed(texts, number_type)) is not None:
            written = as_text(numbers).fill_null("")
            odd = pc.indices_nonzero(pc.not_equal(texts, written))
            # Python writes whole numbers and exponents otherwise than Arrow does.
            is_whole = pc.equal(texts.take(odd), pc.binary_join_element_wise(written.take(odd), ".0", ""))
            if not pc.or_(is_whole, pc.match_substring_regex(texts.take(odd), _EXPONENT)).false_count:
                return numbers
    return texts


def _widened(values: pa.Array, kind: pa.DataType, came: pa.Array) -> pa.Array:
    if kind not in TEXT or values.type == kind:
        with suppress(pa.ArrowException):
            return values.cast(kind)
    return as_text(came).cast(kind if kind in TEXT else pa.string())


def _or_text(kind: pa.DataType) -> pa.DataType:
    return pa.string() if kind == pa.null() else kind

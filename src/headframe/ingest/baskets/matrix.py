"""Tables with a basket a row and a column for each item."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.arrays import numbers
from headframe.core.dataset import ITEMS
from headframe.core.lists import list_array
from headframe.ingest.account import Account
from headframe.ingest.baskets.layout import FLAGS
from headframe.ingest.parts import Batch, Readable
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.ingest.table import Table


@dataclass(frozen=True)
class MatrixPart:
    items: list[str]
    part: Readable

    def batches(self, account: Account) -> Iterator[Batch]:
        for batch in self.part.batches(account):
            held = np.column_stack([numbers(batch.values[item]) > 0 for item in self.items])
            items = pa.DictionaryArray.from_arrays(np.nonzero(held)[1].astype(np.int32), self.items)
            baskets = list_array(np.append(0, held.sum(axis=1).cumsum()), items)
            yield batch._replace(values=batch.values.drop_columns(self.items).append_column(ITEMS, baskets))


@dataclass(frozen=True)
class Matrix(Table):
    others: list[str]
    """The columns that are no items."""

    @classmethod
    def of(cls, table: Table) -> "Matrix | None":
        """None unless most columns hold flags."""
        names, flags = table.spec.names, pa.array(FLAGS)
        others = [
            name
            for name in names
            if name in table.spec.find([*table.spec.source.ignore, *table.spec.partition, *table.spec.derived])
            or not pc.all(
                pc.is_in(pc.ascii_lower(table.spec.values.text(table.head[name])).fill_null(""), flags)
            ).as_py()
        ]
        is_matrix = len(names) - len(others) >= max(len(others), 2) and not table.lists
        return cls(table.files, table.spec, table.declared, others) if is_matrix else None

    def parts(self, spec: ReadSpec, counted: Sequence[str] = (), carried: Sequence[str] = ()) -> Sequence[Readable]:
        taken = [*self.others, *(column.name for column in spec.extras.values())]
        flags = {name: ColumnSpec(name, "feature", "numeric", "boolean") for name in spec.names if name not in taken}
        parts = super().parts(replace(spec, extras=spec.extras | flags), counted, carried)
        return [MatrixPart(list(flags), part) for part in parts]

"""One type for a column that files hold in several."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

TEXT = (pa.string(), pa.large_string())


@dataclass
class Types:
    """A type for each column, in the order in which they were met."""

    empty: pa.Table = field(default_factory=lambda: pa.table({}))
    """A table without rows, since that is how types pass between tasks."""

    @property
    def by_name(self) -> dict[str, pa.DataType]:
        return dict(zip(self.empty.schema.names, self.empty.schema.types, strict=True))

    def widen(self, types: Mapping[str, pa.DataType]) -> None:
        known = self.by_name
        widest = known | {name: wider(known.get(name, kind), kind) for name, kind in types.items()}
        if widest != known:
            self.empty = pa.Table.from_batches([], pa.schema(widest.items()))


def wider(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """The narrowest type that holds the values of both: text, if no other does."""
    if first == second or pa.null() in (first, second):
        return second if first == pa.null() else first
    kinds = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in (first, second)]
    if any(map(pa.types.is_timestamp, kinds)):
        kinds = [kind for kind in kinds if not pa.types.is_date(kind)]
    try:
        return pa.unify_schemas([pa.schema({"": kind}) for kind in kinds], promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string() if pa.large_string() in kinds else pa.string()

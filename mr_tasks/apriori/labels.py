"""Items under their readable names, from `source.item_label`. The items themselves stay the model's keys."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.dataset import ITEMS
from headframe.core.lists import list_array, offsets_of

ADDED = {
    "itemsets": {ITEMS: "labels"},
    "rules": {"antecedent": "antecedent_labels", "consequent": "consequent_labels"},
    "pairs": {"item": "item_label", "partner": "partner_label"},
    "items": {"item": "label"},
}
"""By table, the column of labels that goes with each column of items."""
TEXT = "text"


@dataclass(frozen=True)
class ItemLabels:
    items: pa.Array
    labels: pa.Array

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        return cls(table["item"].combine_chunks(), table["label"].combine_chunks())

    def of_items(self, items: pa.Array) -> pa.Array:
        """Of items, or of lists of them. An item without a label stands for itself."""
        if pa.types.is_list(items.type):
            return list_array(offsets_of(items), self.of_items(items.flatten()))
        return pc.coalesce(self.labels.take(pc.index_in(items, self.items)), items)

    def added_to(self, tables: dict[str, pa.Table]) -> dict[str, pa.Table]:
        tables = dict(tables)
        for name, columns in ADDED.items():
            for items, labels in columns.items():
                tables[name] = tables[name].append_column(labels, self.of_items(tables[name][items].combine_chunks()))
        sides = (pc.binary_join(tables["rules"][side], ", ") for side in ADDED["rules"].values())
        return tables | {"rules": tables["rules"].append_column(TEXT, pc.binary_join_element_wise(*sides, " => "))}


def without_labels(name: str, table: pa.Table) -> pa.Table:
    return table.drop_columns([column for column in [*ADDED[name].values(), TEXT] if column in table.column_names])

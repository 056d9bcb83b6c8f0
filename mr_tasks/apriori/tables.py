"""From the tree of frequent itemsets to the tables that people read."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.dataset import ITEMS
from headframe.core.lists import list_array
from headframe.mr_tasks.apriori.itemsets import Itemsets
from headframe.mr_tasks.apriori.rules import MEASURES, Rules


class TableBuilder:
    """Itemsets by length, then count, then names, so that every method gives the same table."""

    def __init__(self, frequent: Itemsets, names: pa.Array) -> None:
        self._count, self._length = frequent.count, frequent.length
        singles = frequent.item[frequent.level(1)]
        by_name = singles[np.asarray(pc.sort_indices(names.take(singles)))]
        self.names = names.take(by_name)
        code = np.empty(len(names), np.int32)
        code[by_name] = np.arange(len(by_name))

        nodes, codes = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
        for length in range(1, frequent.length.max() + 1):
            level, members = frequent.level(length), np.sort(code[frequent.members(length)])
            order = np.lexsort([*members.T[::-1], -frequent.count[level]])
            nodes.append(level[order])
            codes.append(members[order].ravel())
        self._nodes = np.concatenate(nodes)
        self._row = np.zeros(len(frequent.item), np.int64)
        self._row[self._nodes] = np.arange(len(self._nodes))
        offsets = np.concatenate([[0], np.cumsum(frequent.length[self._nodes], dtype=np.int64)])
        self._items = list_array(offsets, np.concatenate(codes))

    def itemsets(self, keep: np.ndarray) -> pa.Table:
        count = self._count[self._nodes]
        length = self._length[self._nodes].astype(np.int32)
        table = pa.table({ITEMS: self._items, "length": length, "count": count, "support": count / self._count[0]})
        return table.filter(keep[self._nodes])

    def rules(self, rules: Rules, tested: np.ndarray) -> pa.Table:
        """Best first: by confidence, then count, then the shorter. `tested` counts each node in held-out baskets."""
        whole, left, right = rules.nodes.T
        shorter = self._row[left] * len(self._row) + self._row[right]
        rules = rules.take(np.lexsort([shorter, -self._count[whole], -rules.measures[:, 0]]))
        whole, left, right = rules.nodes.T
        return pa.table(
            {
                "rule": np.arange(len(whole), dtype=np.int32),
                "antecedent": self._items.take(self._row[left]),
                "consequent": self._items.take(self._row[right]),
                "count": self._count[whole],
                "support": self._count[whole] / self._count[0],
                **dict(zip(MEASURES, rules.measures.T, strict=True)),
                "test_support": _share(tested[whole], np.full(len(whole), tested[0])),
                "test_confidence": _share(tested[whole], tested[left]),
            }
        )


def _share(part: np.ndarray, whole: np.ndarray) -> pa.Array:
    return pa.array(part / np.maximum(whole, 1), mask=whole == 0)

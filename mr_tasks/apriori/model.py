"""The published model: frequent itemsets, and rules that recommend items."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.dataset import ITEMS, Column
from headframe.core.lists import NOTHING, Lists, decode, encode, list_array
from headframe.core.model import Model, TableReader, Tally
from headframe.mr_tasks.apriori.recommending import RuleIndex, index_rules, recommend
from headframe.schemas.metrics import Metric


@dataclass(frozen=True)
class RuleModel(Model):
    names: pa.Array
    """The frequent items in order of name. Lists in the tables hold positions in it."""
    itemsets: pa.Table
    rules: pa.Table
    """Best first."""
    baskets: int
    min_count: int
    recommendations: int
    bestsellers: pa.Array
    """The commonest items of the training baskets, frequent or not, for the baseline."""

    @property
    def inputs(self) -> list[Column]:
        return [Column(ITEMS, "items")]

    def known_items(self) -> list[str]:
        return self.names.to_pylist()

    def predict(self, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        found = recommend(self._index, encode(rows.column(ITEMS), self.names), self.recommendations)
        given = found.items != NOTHING
        offsets = np.concatenate([[0], np.cumsum(given.sum(axis=1))])
        behind = pa.array(found.rules[given]).dictionary_encode()
        rules = self.rules.take(behind.dictionary)
        sides = (pc.binary_join(decode(rules[side], self.names), ", ") for side in ("antecedent", "consequent"))
        reasons = {
            "rule": rules["rule"].combine_chunks(),
            "rule_text": pc.binary_join_element_wise(*sides, " => "),
            "confidence": rules["confidence"].combine_chunks(),
            "lift": rules["lift"].combine_chunks(),
        }
        return {
            "prediction": list_array(offsets, self.names.take(found.items[given])),
            **{name: list_array(offsets, values.take(behind.indices)) for name, values in reasons.items()},
        }

    def tally(self, rows: pa.RecordBatch) -> Tally:
        """Check the rules on whole baskets. Then hide an item of each, and see if the rest get it recommended."""
        baskets = encode(rows.column(ITEMS), self.names)
        whole = recommend(self._index, baskets, 1)

        lengths = np.diff(baskets.offsets)
        tried = np.flatnonzero(lengths > 1)
        # Seeded and independent of the model, so that a champion and its challenger have the same items hidden.
        hidden = baskets.offsets[tried] + np.random.default_rng(0).integers(lengths[tried])
        rest = baskets.codes.copy()
        rest[hidden] = NOTHING
        guesses = recommend(self._index, Lists(baskets.offsets, rest), self.recommendations).items[tried]
        given = guesses != NOTHING
        return {
            "tried": len(tried),
            "covered": np.count_nonzero(given[:, 0]),
            "hits": np.count_nonzero(given & (guesses == baskets.codes[hidden, None])),
            "baseline_hits": self._bestseller_hits(encode(rows.column(ITEMS), self.bestsellers), tried, hidden),
            "offered": whole.offered,
            "held": whole.held,
            "promised": whole.promised,
        }

    def _bestseller_hits(self, ranks: Lists, tried: np.ndarray, hidden: np.ndarray) -> int:
        """How many hidden items are among the best-selling items that the rest of their basket lacks."""
        wanted = np.full(len(ranks.offsets) - 1, NOTHING)
        wanted[tried] = ranks.codes[hidden]
        ahead = (ranks.codes != NOTHING) & (ranks.codes < np.repeat(wanted, np.diff(ranks.offsets)))
        held_ahead = np.diff(np.append(0, ahead.cumsum())[ranks.offsets])
        return int(np.count_nonzero((wanted != NOTHING) & (wanted - held_ahead < self.recommendations)))

    def metrics(self, tally: Tally) -> list[Metric]:
        tried, offered = tally["tried"], tally["offered"]
        metrics = [
            Metric("hit_rate", tally["hits"] / max(tried, 1)),
            Metric("baseline_hit_rate", tally["baseline_hits"] / max(tried, 1)),
            Metric("coverage", tally["covered"] / max(tried, 1)),
            Metric("rows", tried),
        ]
        if offered:
            metrics.append(Metric("confidence", tally["held"] / offered))
            metrics.append(Metric("expected_confidence", tally["promised"] / offered))
        return metrics

    def summary(self) -> list[Metric]:
        by_length = np.bincount(self.itemsets["length"].to_numpy(), minlength=1)
        return [
            Metric("baskets", self.baskets),
            Metric("min_count", self.min_count),
            Metric("itemsets", len(self.itemsets)),
            Metric("longest_itemset", len(by_length) - 1),
            Metric("rules", len(self.rules)),
            *(Metric("itemsets", count, str(length)) for length, count in enumerate(by_length.tolist()) if count),
        ]

    def to_tables(self) -> dict[str, pa.Table]:
        def named(table: pa.Table) -> pa.Table:
            return _change_lists(table, lambda lists: decode(lists, self.names))

        settings = {name: pa.array([getattr(self, name)]) for name in ("baskets", "min_count", "recommendations")}
        settings["bestsellers"] = list_array(np.array([0, len(self.bestsellers)]), self.bestsellers)
        return {"itemsets": named(self.itemsets), "rules": named(self.rules), "settings": pa.table(settings)}

    @classmethod
    def from_tables(cls, read: TableReader) -> Self:
        itemsets, rules, settings = read("itemsets"), read("rules"), read("settings").to_pylist()[0]
        # Every frequent item is in some closed itemset, and in some maximal one.
        names = pc.unique(pc.list_flatten(itemsets[ITEMS])).sort()

        def coded(table: pa.Table) -> pa.Table:
            return _change_lists(table, lambda lists: list_array(*encode(lists.combine_chunks(), names)))

        return cls(
            names,
            coded(itemsets),
            coded(rules),
            settings["baskets"],
            settings["min_count"],
            settings["recommendations"],
            pa.array(settings["bestsellers"], pa.string()) if "bestsellers" in settings else _commonest(itemsets),
        )

    @cached_property
    def _index(self) -> RuleIndex:
        antecedents, consequents = (
            Lists.of(self.rules[side].combine_chunks()) for side in ("antecedent", "consequent")
        )
        return index_rules(antecedents, consequents, self.rules["confidence"].to_numpy(), len(self.names))


def _commonest(itemsets: pa.Table) -> pa.Array:
    """Items by their commonest itemset. Before format 3, the bestsellers were not stored."""
    return pc.unique(pc.list_flatten(itemsets.sort_by([("count", "descending")])[ITEMS]))


def _change_lists(table: pa.Table, change: Callable[[pa.ChunkedArray], pa.Array]) -> pa.Table:
    columns = [change(column) if pa.types.is_list(column.type) else column for column in table.columns]
    return pa.table(columns, table.column_names)

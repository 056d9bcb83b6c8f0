"""The published model: frequent itemsets, and rules that recommend items."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.dataset import ITEMS, Column
from headframe.core.lists import NOTHING, Lists, decode, encode, list_array
from headframe.core.model import Model, TableReader, Tally
from headframe.mr_tasks.apriori.firing import RuleIndex, index_rules, recommend
from headframe.mr_tasks.apriori.labels import ItemLabels, without_labels
from headframe.mr_tasks.apriori.recommender import Learnt, Offers, Recommender
from headframe.mr_tasks.apriori.sampling import basket_keys, copies_of, is_sampled
from headframe.mr_tasks.apriori.stored import (
    STORED_SETTINGS,
    Trials,
    pair_measures,
    read_recommender,
    write_recommender,
)
from headframe.schemas.metrics import Metric

SPARE_OFFERS = 5
"""Rules vote for this many items beyond a list's length, since pairs may lift those into it."""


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
    recommender: Recommender
    trials: Trials = field(default_factory=list)
    labels: ItemLabels | None = None

    @property
    def inputs(self) -> list[Column]:
        return [Column(ITEMS, "items")]

    def known_items(self) -> list[str]:
        return self.recommender.items.to_pylist()

    def predict(self, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        baskets = encode(rows.column(ITEMS), self.recommender.items)
        offers = self.offers(baskets)
        items = self.recommender.recommend(baskets, offers, self.recommendations)
        given = items != NOTHING
        offsets = np.concatenate([[0], np.cumsum(given.sum(axis=1))])
        rules, pairs = (causes[given] for causes in self._causes(baskets, offers, items))
        columns = {
            "prediction": self.recommender.items.take(items[given]),
            **({"prediction_labels": self._item_labels.take(items[given])} if self.labels else {}),
            **self._reasons(rules, pairs),
            "bestseller": (rules == NOTHING) & (pairs == NOTHING),
        }
        return {name: list_array(offsets, values) for name, values in columns.items()}

    def offers(self, baskets: Lists) -> Offers:
        """What the rules offer to baskets of the recommender's items."""
        most = self.recommendations + SPARE_OFFERS
        found = recommend(self._index, self._frequent(baskets), most)
        count, antecedent_count = self._rule_counts[:, found.rules]
        return Offers(self._item_of_frequent[found.items], found.rules, count, antecedent_count)

    def _causes(self, baskets: Lists, offers: Offers, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each recommended item its best rule; failing that, its strongest pair. Either may be `NOTHING`."""
        rules = np.full(items.shape, NOTHING)
        for offered, rule in zip(offers.items.T, offers.rules.T, strict=True):
            np.copyto(rules, rule[:, None], where=items == offered[:, None])
        return rules, self.recommender.strongest_pairs(baskets, np.where(rules == NOTHING, items, NOTHING))

    def _reasons(self, rules: np.ndarray, pairs: np.ndarray) -> dict[str, pa.Array]:
        """Each distinct rule or pair is put into words once. An item with neither gets nulls."""
        cited_rules, cited_pairs = (pa.array(each, mask=each == NOTHING).dictionary_encode() for each in (rules, pairs))
        table, recommender = self.rules.take(cited_rules.dictionary), self.recommender
        shown = self._item_labels.take(self._item_of_frequent[:-1]) if self.labels else self.names
        rule_sides = (pc.binary_join(decode(table[side], shown), ", ") for side in ("antecedent", "consequent"))
        of_rules = {name: table[name].combine_chunks() for name in ("confidence", "lift")}
        of_rules["rule_text"] = pc.binary_join_element_wise(*rule_sides, " => ")

        rows = cited_pairs.dictionary.to_numpy()
        pair_sides = (
            self._item_labels.take(side[rows]) for side in (recommender.pairs.item, recommender.pairs.partner)
        )
        of_pairs = {name: pa.array(values) for name, values in pair_measures(recommender, rows).items()}
        of_pairs["rule_text"] = pc.binary_join_element_wise(*pair_sides, " => ")

        places = pc.coalesce(cited_rules.indices, pc.add(cited_pairs.indices, len(table)))
        names = ("rule_text", "confidence", "lift")
        return {
            "rule": table["rule"].combine_chunks().take(cited_rules.indices),
            **{name: pa.concat_arrays([of_rules[name], of_pairs[name]]).take(places) for name in names},
        }

    def tally(self, rows: pa.RecordBatch) -> Tally:
        return self._tally(rows, keys=None)

    def tally_left_out(self, rows: pa.RecordBatch) -> Tally:
        """For training baskets, with `DRAW`. Rare pairs remember them, so each is taken out of the counts first."""
        return self._tally(rows, basket_keys(rows))

    def _tally(self, rows: pa.RecordBatch, keys: np.ndarray | None) -> Tally:
        """Check the rules on whole baskets. Then hide an item of each, and see if the rest get it recommended."""
        baskets = encode(rows.column(ITEMS), self.recommender.items)
        whole = recommend(self._index, self._frequent(baskets), 1)

        lengths = np.diff(baskets.offsets)
        tried = np.flatnonzero(lengths > 1)
        # Seeded and independent of the model, so that a champion and its challenger have the same items hidden.
        hidden = baskets.offsets[tried] + np.random.default_rng(0).integers(lengths[tried])
        rest, wanted = Lists(baskets.offsets, baskets.codes.copy()), np.full(len(lengths), NOTHING)
        rest.codes[hidden], wanted[tried] = NOTHING, baskets.codes[hidden]
        learnt = None
        if keys is not None:
            copies = copies_of(keys, lengths, self.recommender.deliveries)
            learnt = Learnt(wanted, copies, copies * is_sampled(keys, self.recommender.sample_share))
        offers = self.offers(rest)
        guesses = self.recommender.recommend(rest, offers, self.recommendations, learnt)
        backed = (np.maximum(*self._causes(rest, offers, guesses)) != NOTHING)[tried]
        given = guesses[tried] != NOTHING
        return {
            "tried": len(tried),
            "covered": np.count_nonzero(backed.any(axis=1)),
            "given": np.count_nonzero(given),
            "filled": np.count_nonzero(given & ~backed),
            "hits": np.count_nonzero(given & (guesses == wanted[:, None])[tried]),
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
            Metric("bestseller_share", tally["filled"] / max(tally["given"], 1)),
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
            Metric("pairs", len(self.recommender.pairs.item)),
            *(Metric("itemsets", count, str(length)) for length, count in enumerate(by_length.tolist()) if count),
        ]

    def to_tables(self) -> dict[str, pa.Table]:
        def named(table: pa.Table) -> pa.Table:
            return _change_lists(table, lambda lists: decode(lists, self.names))

        settings = {name: pa.array([getattr(self, name)]) for name in ("baskets", "min_count", "recommendations")}
        settings["bestsellers"] = list_array(np.array([0, len(self.bestsellers)]), self.bestsellers)
        settings |= {name: pa.array([getattr(self.recommender, name)]) for name in STORED_SETTINGS}
        tables = {"itemsets": named(self.itemsets), "rules": named(self.rules), "settings": pa.table(settings)}
        tables |= write_recommender(self.recommender, self.trials)
        return self.labels.added_to(tables) if self.labels else tables

    @classmethod
    def from_tables(cls, read: TableReader) -> Self:
        itemsets, rules, settings = read("itemsets"), read("rules"), read("settings").to_pylist()[0]
        labels = ItemLabels.of(read("items")) if "labels" in itemsets.column_names else None
        itemsets, rules = without_labels("itemsets", itemsets), without_labels("rules", rules)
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
            *read_recommender(read, settings, names),
            labels,
        )

    def _frequent(self, baskets: Lists) -> Lists:
        """From the recommender's items to positions in `names`."""
        return Lists(baskets.offsets, self._frequent_of_item[baskets.codes])

    @cached_property
    def _item_labels(self) -> pa.Array:
        return self.labels.of_items(self.recommender.items) if self.labels else self.recommender.items

    @cached_property
    def _frequent_of_item(self) -> np.ndarray:
        return _positions(self.recommender.items, self.names)

    @cached_property
    def _item_of_frequent(self) -> np.ndarray:
        return _positions(self.names, self.recommender.items)

    @cached_property
    def _rule_counts(self) -> np.ndarray:
        """The baskets that hold each rule, and its antecedent. The last column is for `NOTHING`."""
        count = self.rules["count"].to_numpy()
        return np.pad([count, np.rint(count / self.rules["confidence"].to_numpy())], ((0, 0), (0, 1)))

    @cached_property
    def _index(self) -> RuleIndex:
        antecedents, consequents = (
            Lists.of(self.rules[side].combine_chunks()) for side in ("antecedent", "consequent")
        )
        return index_rules(antecedents, consequents, self.rules["confidence"].to_numpy(), len(self.names))


def _positions(names: pa.Array, among: pa.Array) -> np.ndarray:
    """With one more entry, so that `NOTHING` as an index gives `NOTHING`."""
    return np.append(pc.index_in(names, among).fill_null(NOTHING).to_numpy(), np.int32(NOTHING))


def _commonest(itemsets: pa.Table) -> pa.Array:
    """Items by their commonest itemset. Before format 3, the bestsellers were not stored."""
    return pc.unique(pc.list_flatten(itemsets.sort_by([("count", "descending")])[ITEMS]))


def _change_lists(table: pa.Table, change: Callable[[pa.ChunkedArray], pa.Array]) -> pa.Table:
    columns = [change(column) if pa.types.is_list(column.type) else column for column in table.columns]
    return pa.table(columns, table.column_names)

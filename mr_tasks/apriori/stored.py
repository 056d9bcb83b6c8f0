"""The tables that hold a recommender: `items`, `pairs` and `rankings`. docs/outputs.md describes each column."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.model import TableReader
from headframe.mr_tasks.apriori.pairs import Pairs
from headframe.mr_tasks.apriori.recommender import Recommender
from headframe.mr_tasks.apriori.voting import Ranking

Trials = list[tuple[Ranking, float]]
"""The rankings that were compared, each with its hit rate on the validation baskets."""

STORED_SETTINGS = ("fill", "sample_share", "deliveries")
"""The recommender's columns of the table `settings`."""
RANKINGS = pa.schema(
    {"method": pa.string()}
    | dict.fromkeys([*Ranking._fields[1:], "validation_hit_rate"], pa.float64())
    | {"chosen": pa.bool_()}
)


def pair_measures(recommender: Recommender, rows: np.ndarray | slice) -> dict[str, np.ndarray]:
    pairs = recommender.pairs
    confidence = pairs.count[rows] / pairs.holders[pairs.item[rows]]
    return {"confidence": confidence, "lift": confidence / recommender.support[pairs.partner[rows]]}


def write_recommender(recommender: Recommender, trials: Trials) -> dict[str, pa.Table]:
    items, pairs = recommender.items, recommender.pairs
    rates: list[tuple[Ranking, float | None]] = [*trials] or [(recommender.ranking, None)]
    rankings = [
        {**ranking._asdict(), "validation_hit_rate": hit_rate, "chosen": ranking == recommender.ranking}
        for ranking, hit_rate in rates
    ]
    sides = {"item": items.take(pairs.item), "partner": items.take(pairs.partner)}
    return {
        "items": pa.table({"item": items, "count": recommender.counts, "sampled": pairs.holders}),
        "pairs": pa.table({**sides, "count": pairs.count, **pair_measures(recommender, slice(None))}),
        "rankings": pa.Table.from_pylist(rankings, RANKINGS),
    }


def read_recommender(read: TableReader, settings: dict[str, Any], names: pa.Array) -> tuple[Recommender, Trials]:
    """`names` are the frequent items."""
    sizes = settings["baskets"], settings["min_count"]
    if "fill" not in settings:
        # Formats 1 and 2 recommend by their rules alone, which takes no counts.
        counts = np.zeros(len(names), np.int64)
        return Recommender(names, counts, *sizes, Pairs.none(len(names)), 0.0, Ranking("confidence"), False), []
    items, table, rows = read("items"), read("pairs"), read("rankings").to_pylist()
    names = items["item"].combine_chunks()
    item, partner = (pc.index_in(table[side], names).to_numpy() for side in ("item", "partner"))
    pairs = Pairs(item, partner, table["count"].to_numpy(), items["sampled"].to_numpy())
    rankings = [Ranking(*(row[name] for name in Ranking._fields)) for row in rows]
    [chosen] = (ranking for ranking, row in zip(rankings, rows, strict=True) if row["chosen"])
    rates = zip(rankings, (row["validation_hit_rate"] for row in rows), strict=True)
    counts = items["count"].to_numpy()
    recommender = Recommender(
        names, counts, *sizes, pairs, ranking=chosen, **{name: settings[name] for name in STORED_SETTINGS}
    )
    return recommender, [(ranking, rate) for ranking, rate in rates if rate is not None]
